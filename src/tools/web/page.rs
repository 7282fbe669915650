//! Turns what a server sent into text for a model.

use encoding_rs::{Encoding, UTF_8};
use reqwest::Url;

use super::markdown::{self, Token, tokens};

/// How far into a page browsers look for its `<meta charset>`.
const PRESCAN: usize = 1024;
const TEXT_SYNTAXES: [&str; 7] = ["json", "ndjson", "xml", "javascript", "yaml", "toml", "sh"];

pub struct Page {
    /// After any redirects.
    pub url: Url,
    pub title: Option<String>,
    pub text: String,
}

pub(super) struct Format {
    is_html: bool,
    is_xml: bool,
    encoding: Option<&'static Encoding>,
}

impl Format {
    /// As forgiving as browsers are, since servers send this header in many faulty forms.
    pub fn new(content_type: &str) -> Result<Self, String> {
        let essence =
            content_type.split([';', ',']).next().unwrap_or_default().trim().to_ascii_lowercase();
        let syntax = essence.rsplit(['/', '+']).next().unwrap_or_default().trim_start_matches("x-");
        if !essence.starts_with("text/") && !TEXT_SYNTAXES.contains(&syntax) {
            return Err(format!("is {essence:.100}, and only pages and text can be read"));
        }
        let is_html = ["text/html", "application/xhtml+xml"].contains(&&*essence);
        Ok(Self { is_html, is_xml: syntax == "xml", encoding: charset(content_type) })
    }
}

impl Page {
    pub(super) fn new(url: Url, format: &Format, bytes: &[u8]) -> Result<Self, String> {
        let own =
            || format.is_html.then(|| declared_encoding(&bytes[..bytes.len().min(PRESCAN)]))?;
        let (text, ..) = format.encoding.or_else(own).unwrap_or(UTF_8).decode(bytes);
        if format.is_html {
            let (title, text) = markdown::convert(&text, format.is_xml, &url)?;
            return Ok(Self { url, title, text });
        }
        if text.contains('\0') {
            return Err("is binary, and only pages and text can be read".into());
        }
        Ok(Self { url, title: None, text: text.into() })
    }
}

fn charset(content_type: &str) -> Option<&'static Encoding> {
    let mut parameters = content_type.split([';', ',']).filter_map(|it| it.split_once('='));
    let (_, label) = parameters.find(|(name, _)| name.trim().eq_ignore_ascii_case("charset"))?;
    Encoding::for_label(label.trim_matches([' ', '"', '\'']).as_bytes())
}

fn declared_encoding(html: &[u8]) -> Option<&'static Encoding> {
    let declared = tokens(&String::from_utf8_lossy(html), false).find_map(|token| match token {
        Token::Start(tag) if tag.name == "meta" => match tag.get("charset") {
            Some(label) => Encoding::for_label(label.as_bytes()),
            None => charset(tag.get("content")?),
        },
        _ => None,
    });
    // A tag that could be read as ASCII is not in UTF-16, whatever it says.
    declared.map(Encoding::output_encoding)
}
