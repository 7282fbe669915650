//! Reads a reply from a server that cannot be trusted to end it.

use std::error::Error;
use std::io::{self, Write};

use flate2::write::MultiGzDecoder;
use reqwest::header::{ACCEPT_ENCODING, CONTENT_ENCODING, HeaderValue};
use reqwest::{ClientBuilder, Response};

/// As it is sent, and again once decompressed.
const MAX_BODY: usize = 5 << 20;

struct Capped(Vec<u8>);

/// The client's own decompression counts nothing for empty blocks, and need never yield to a timeout.
pub(super) fn client_builder() -> ClientBuilder {
    let gzip = [(ACCEPT_ENCODING, HeaderValue::from_static("gzip"))];
    crate::packages::client_builder().no_gzip().default_headers(gzip.into_iter().collect())
}

/// An error is worded to follow the name of whoever sent the reply.
pub(super) async fn read(response: Response) -> Result<Vec<u8>, String> {
    let encoding = response
        .headers()
        .get(CONTENT_ENCODING)
        .map(|name| String::from_utf8_lossy(name.as_bytes()));
    let mut body = Capped(Vec::new());
    match &*encoding.unwrap_or_default().to_ascii_lowercase() {
        "" | "identity" => copy(response, &mut body).await?,
        "gzip" | "x-gzip" => {
            let mut decoder = MultiGzDecoder::new(&mut body);
            copy(response, &mut decoder).await?;
            decoder.finish().map_err(explain)?;
        }
        name => {
            return Err(format!(
                "sent its reply in the encoding {name:.40}, which was not asked for"
            ));
        }
    }
    Ok(body.0)
}

async fn copy(mut response: Response, to: &mut (impl Write + Send)) -> Result<(), String> {
    let (stated, mut sent) = (response.content_length().unwrap_or(0), 0);
    while let Some(chunk) =
        response.chunk().await.map_err(|error| format!("broke off its reply: {}", cause(&error)))?
    {
        sent += chunk.len() as u64;
        if sent.max(stated) > MAX_BODY as u64 {
            return Err(explain(io::ErrorKind::FileTooLarge.into()));
        }
        to.write_all(&chunk).map_err(explain)?;
    }
    Ok(())
}

fn explain(error: io::Error) -> String {
    match error.kind() {
        io::ErrorKind::FileTooLarge => {
            format!("sent more than {MAX_BODY} bytes, which is the most that is read")
        }
        _ => format!("sent a reply that cannot be decompressed: {error}"),
    }
}

impl Write for Capped {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.len() + bytes.len() > MAX_BODY {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The innermost one, which names no address.
pub(super) fn cause(error: &reqwest::Error) -> &(dyn Error + 'static) {
    let causes = std::iter::successors(Some(error as &dyn Error), |error| (*error).source());
    causes.last().unwrap_or(error)
}
