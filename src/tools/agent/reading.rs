//! The tool that shows a model a file: some lines of text, or a picture.

use std::num::NonZeroU64;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use serde::Deserialize;
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::PAGE_BYTES;
use crate::sandbox::events::TextDecoder;
use crate::sandbox::{Download, Error, HomePath};
use crate::tools::arguments::lenient;
use crate::tools::definition::Tool;
use crate::tools::excerpt::IMAGE_BYTES;
use crate::tools::images::{check_image, is_image};
use crate::tools::{Answer, Call, Effect};
use crate::vfs::FsError;

/// As much as fits [`IMAGE_BYTES`] in base64.
const MAX_IMAGE: u64 = IMAGE_BYTES as u64 / 4 * 3;

#[derive(Deserialize, ToSchema)]
pub struct ReadFile {
    /// Absolute, or from /home/user.
    path: String,
    /// How many lines to skip. Default 0.
    #[serde(default, deserialize_with = "lenient")]
    #[schema(value_type = u32, required = false)]
    offset: Option<u64>,
    /// The most lines to give. By default, as many as fit 32,000 bytes.
    #[serde(default, deserialize_with = "lenient")]
    #[schema(value_type = u32, required = false, minimum = 1)]
    limit: Option<NonZeroU64>,
}

impl Tool for ReadFile {
    const NAME: &str = "read_file";
    const DESCRIPTION: &str = "Read lines of a text file under /home/user, or look at a PNG, JPEG, GIF or WebP image. If \
        there is more, next_offset is the offset to go on from. For spreadsheets, PDFs and large data, use python_context.";
    const EFFECT: Effect = Effect::Reads;

    async fn call(self, call: &Call) -> Result<Answer, Error> {
        let (path, (sandbox, _alive)) = (HomePath::new(&self.path)?, call.sandbox().await?);
        let Download { size, stream: mut pieces } = match sandbox.download(path.as_str()).await {
            Err(Error::File { cause: FsError::IsDirectory, .. }) => {
                return Err(Error::Invalid(format!("{path} is a folder; list it with filesystem")));
            }
            download => download?,
        };
        let first = pieces.try_next().await?.unwrap_or_default();
        let (is_image, is_pdf) = (is_image(&first), first.starts_with(b"%PDF-"));
        let line_end = if first.contains(&b'\r') && !first.contains(&b'\n') { '\r' } else { '\n' };
        let mut pieces = stream::iter([Ok(first)]).chain(pieces).boxed();
        let mut data = json!({ "path": path.as_str(), "size": size });

        if is_image {
            if size > MAX_IMAGE {
                return Err(Error::TooLarge(format!(
                    "{path} has {size} bytes, and an image may have {MAX_IMAGE}; make a smaller copy with Pillow"
                )));
            }
            let bytes = Download { size, stream: pieces }.into_bytes().await?;
            let mime =
                check_image(&bytes).map_err(|why| Error::Invalid(format!("{path} {why}")))?;
            data["results"] = json!([{ mime: BASE64_STANDARD.encode(bytes) }]);
            return Ok(data.into());
        }

        let offset = self.offset.unwrap_or(0);
        let mut page = Page {
            offset,
            line_end,
            limit: self.limit.map_or(u64::MAX, u64::from),
            ..Page::default()
        };
        let mut decoder = TextDecoder::for_file();
        while !page.is_full {
            let piece = pieces.try_next().await?;
            page.add(&decoder.decode(piece.as_ref().unwrap_or(&Bytes::new()), piece.is_none()));
            if piece.is_none() {
                break;
            }
        }
        if is_pdf || page.text.contains('\0') {
            return Err(Error::Invalid(format!(
                "{path} is a binary file of {size} bytes; open it in python_context, with a library for its format"
            )));
        }
        page.describe(&mut data);
        Ok(data.into())
    }
}

#[derive(Default)]
struct Page {
    offset: u64,
    limit: u64,
    line_end: char,
    text: String,
    /// How many lines have ended, skipped ones included.
    lines: u64,
    is_inside_line: bool,
    /// The file goes on.
    is_full: bool,
    is_line_cut: bool,
}

impl Page {
    fn add(&mut self, text: &str) {
        for part in text.split_inclusive(self.line_end) {
            if self.lines >= self.offset {
                self.is_full = self.lines - self.offset == self.limit || !self.try_to_fit(part);
                if self.is_full {
                    return;
                }
            }
            self.is_inside_line = !part.ends_with(self.line_end);
            self.lines += u64::from(!self.is_inside_line);
        }
    }

    /// Only a first line is ever given in part.
    fn try_to_fit(&mut self, part: &str) -> bool {
        let room = PAGE_BYTES - self.text.len();
        if part.len() <= room {
            self.text += part;
        } else if let Some(end) = self.text.rfind(self.line_end) {
            self.text.truncate(end + 1);
        } else {
            self.text += &part[..part.floor_char_boundary(room)];
            (self.is_line_cut, self.lines) = (true, self.lines + 1);
        }
        part.len() <= room
    }

    fn describe(self, data: &mut Value) {
        let (lines, is_damaged) =
            (self.lines + u64::from(self.is_inside_line), self.text.contains('\u{fffd}'));
        data["content"] = self.text.into();
        if self.is_full {
            data["next_offset"] = self.lines.into();
        } else {
            data["lines"] = lines.into();
        }
        if self.is_line_cut {
            let cut = format!(
                "line {} after {PAGE_BYTES} bytes. Read the rest of it with python_context.",
                self.lines
            );
            data["cut"] = cut.into();
        }
        if is_damaged {
            data["notice"] = "Bytes that are not UTF-8 are shown as \u{fffd}. The file may be in another encoding, such as \
                cp1252: give that to open() or pandas."
                .into();
        }
    }
}
