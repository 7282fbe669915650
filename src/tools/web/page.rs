//! Turns what a server sent into text for a model.

use encoding_rs::{Encoding, UTF_8};
use html5gum::{Token, Tokenizer};
use mime_guess::Mime;
use mime_guess::mime::CHARSET;
use reqwest::Url;

use super::markdown;

/// How far into a page browsers look for its `<meta charset>`.
const PRESCAN: usize = 1024;

pub struct Page {
    /// After any redirects.
    pub url: Url,
    pub title: Option<String>,
    pub text: String,
}

pub(super) struct Format {
    is_html: bool,
    encoding: Option<&'static Encoding>,
}

impl Format {
    pub fn new(content_type: &str) -> Result<Self, String> {
        let is_text = |mime: &Mime| {
            let syntax = mime.suffix().unwrap_or(mime.subtype());
            mime.type_() == "text"
                || ["json", "x-ndjson", "xml", "javascript", "yaml", "toml"]
                    .contains(&syntax.as_str())
        };
        let mime = content_type.parse().ok().filter(is_text);
        let mime = mime.ok_or_else(|| {
            format!("is {content_type:.100}, and only pages and text can be read")
        })?;
        Ok(Self {
            is_html: ["html", "xhtml"].contains(&mime.subtype().as_str()),
            encoding: charset(&mime),
        })
    }
}

impl Page {
    pub(super) fn new(url: Url, format: &Format, bytes: &[u8]) -> Result<Self, String> {
        let own =
            || format.is_html.then(|| declared_encoding(&bytes[..bytes.len().min(PRESCAN)]))?;
        let (text, ..) = format.encoding.or_else(own).unwrap_or(UTF_8).decode(bytes);
        if format.is_html {
            let (title, text) = markdown::convert(&text, &url)?;
            return Ok(Self { url, title, text });
        }
        if text.contains('\0') {
            return Err("is binary, and only pages and text can be read".into());
        }
        Ok(Self { url, title: None, text: text.into() })
    }
}

fn charset(mime: &Mime) -> Option<&'static Encoding> {
    Encoding::for_label(mime.get_param(CHARSET)?.as_str().as_bytes())
}

fn declared_encoding(html: &[u8]) -> Option<&'static Encoding> {
    let declared = Tokenizer::new(html).flatten().find_map(|token| match token {
        Token::StartTag(tag) if tag.name == b"meta" => match tag
            .attributes
            .get(b"charset".as_slice())
        {
            Some(label) => Encoding::for_label(label),
            None => charset(
                &str::from_utf8(tag.attributes.get(b"content".as_slice())?).ok()?.parse().ok()?,
            ),
        },
        _ => None,
    });
    // A tag that could be read as ASCII is not in UTF-16, whatever it says.
    declared.map(Encoding::output_encoding)
}
