//! The addresses that artifacts are had from.

use std::str::FromStr;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, PercentEncode, utf8_percent_encode};
use serde::Serialize;
use utoipa::ToSchema;

use crate::packages::is_http;
use crate::sandbox::Artifact;

/// Where others reach this server, with no slash at its end.
#[derive(Clone)]
pub struct PublicUrl(String);

#[derive(Serialize, ToSchema)]
#[schema(as = Artifact)]
pub struct Published {
    #[serde(flatten)]
    artifact: Artifact,
    /// It needs no key.
    pub url: String,
}

impl FromStr for PublicUrl {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_plain =
            |url: &reqwest::Url| is_http(url) && url.query().is_none() && url.fragment().is_none();
        let url = text
            .parse()
            .ok()
            .filter(is_plain)
            .ok_or("use an address such as https://sandbox.example.com")?;
        Ok(Self(url.as_str().trim_end_matches('/').into()))
    }
}

impl PublicUrl {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn publishing(&self, artifact: Artifact) -> Published {
        Published {
            url: format!("{}/artifacts/{}/{}", self.0, artifact.id, encoded(&artifact.name)),
            artifact,
        }
    }
}

/// Safe in a header, and as one part of a URL's path.
pub fn encoded(name: &str) -> PercentEncode<'_> {
    const ENCODED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');
    utf8_percent_encode(name, ENCODED)
}
