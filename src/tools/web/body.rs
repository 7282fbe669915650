//! Reads a reply from a server that cannot be trusted to end it.

use std::error::Error;

use reqwest::Response;
use reqwest::header::CONTENT_ENCODING;

/// Once decompressed.
const MAX_BODY: usize = 5 << 20;

/// An error is worded to follow the name of whoever sent the reply.
pub(super) async fn read(mut response: Response) -> Result<Vec<u8>, String> {
    let too_large = || format!("sent more than {MAX_BODY} bytes, which is the most that is read");
    // The client takes the header off when it undoes the encoding.
    let encoding = response.headers().get(CONTENT_ENCODING);
    if let Some(encoding) = encoding.filter(|name| !name.is_empty() && *name != "identity") {
        let name = String::from_utf8_lossy(encoding.as_bytes());
        return Err(format!("sent its reply in the encoding {name:.40}, which was not asked for"));
    }
    if response.content_length().is_some_and(|length| length > MAX_BODY as u64) {
        return Err(too_large());
    }
    let mut body = Vec::new();
    while let Some(chunk) =
        response.chunk().await.map_err(|error| format!("broke off its reply: {}", cause(&error)))?
    {
        body.extend(chunk);
        if body.len() > MAX_BODY {
            return Err(too_large());
        }
    }
    Ok(body)
}

/// The innermost one, which names no address.
pub(super) fn cause(error: &reqwest::Error) -> &(dyn Error + 'static) {
    let causes = std::iter::successors(Some(error as &dyn Error), |error| (*error).source());
    causes.last().unwrap_or(error)
}
