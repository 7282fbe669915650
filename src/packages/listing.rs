//! What an index says of one package: Python's simple API, as JSON or HTML, and npm's metadata.

use std::collections::{BTreeMap, HashMap};

use base64::prelude::{BASE64_STANDARD, Engine};
use html5gum::{Token, Tokenizer};
use percent_encoding::percent_decode_str;
use reqwest::Url;
use serde::Deserialize;
use serde_json::Value;

use super::name::is_file_name;
use super::{Installer, Offer, is_http};

#[derive(Debug, Clone)]
pub(super) struct Listed {
    pub offer: Offer,
    pub url: Url,
    pub digest: Option<Digest>,
}

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Digest {
    Sha256(Vec<u8>),
    Sha512(Vec<u8>),
}

pub(super) fn accepted_types(installer: Installer) -> &'static str {
    match installer {
        Installer::Pip => "application/vnd.pypi.simple.v1+json, text/html;q=0.1",
        Installer::Npm => "application/vnd.npm.install-v1+json, application/json;q=0.8",
    }
}

/// `page` is where `body` came from, which its addresses may be relative to.
pub(super) fn parse(
    installer: Installer,
    page: &Url,
    content_type: &str,
    body: &[u8],
) -> serde_json::Result<Vec<Listed>> {
    let mut files = match installer {
        Installer::Npm => from_npm(page, serde_json::from_slice(body)?),
        Installer::Pip if content_type.contains("html") => from_html(page, body),
        Installer::Pip => from_json(page, serde_json::from_slice(body)?),
    };
    files.retain(|file| is_file_name(&file.offer.file) && is_http(&file.url));
    Ok(files)
}

#[derive(Deserialize)]
struct Project {
    files: Vec<ProjectFile>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct ProjectFile {
    filename: String,
    url: String,
    #[serde(default)]
    hashes: HashMap<String, String>,
    requires_python: Option<String>,
    #[serde(default)]
    yanked: Value,
}

fn from_json(page: &Url, project: Project) -> Vec<Listed> {
    let listed = |file: ProjectFile| {
        Some(Listed {
            url: page.join(&file.url).ok()?,
            digest: file.hashes.get("sha256").map(|hash| sha256(hash)),
            offer: Offer {
                file: file.filename,
                withdrawn: is_set(&file.yanked),
                requires_python: file.requires_python,
                ..Offer::default()
            },
        })
    };
    project.files.into_iter().filter_map(listed).collect()
}

fn from_html(page: &Url, body: &[u8]) -> Vec<Listed> {
    let listed = |token| {
        let Token::StartTag(tag) = token else { return None };
        let attribute = |name: &str| {
            tag.attributes.get(name.as_bytes()).map(|it| String::from_utf8_lossy(it).into_owned())
        };
        let url = page.join(&attribute("href").filter(|_| *tag.name == b"a")?).ok()?;
        let file = percent_decode_str(url.path_segments()?.next_back()?).decode_utf8_lossy().into();
        Some(Listed {
            digest: url.fragment().and_then(|hash| hash.strip_prefix("sha256=")).map(sha256),
            url,
            offer: Offer {
                file,
                withdrawn: attribute("data-yanked").is_some(),
                requires_python: attribute("data-requires-python"),
                ..Offer::default()
            },
        })
    };
    Tokenizer::new(body).flatten().filter_map(listed).collect()
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Packument {
    #[serde(default)]
    dist_tags: BTreeMap<String, String>,
    #[serde(default)]
    versions: BTreeMap<String, Version>,
}

#[derive(Deserialize)]
struct Version {
    dist: Tarball,
    #[serde(default)]
    deprecated: Value,
}

#[derive(Deserialize)]
struct Tarball {
    tarball: String,
    integrity: Option<String>,
}

fn from_npm(page: &Url, Packument { dist_tags, versions }: Packument) -> Vec<Listed> {
    let listed = |(version, Version { dist, deprecated }): (String, Version)| {
        let mut hashes = dist.integrity.as_deref().unwrap_or_default().split_whitespace();
        let hash = hashes.find_map(|hash| hash.strip_prefix("sha512-"));
        let tags = dist_tags.iter().filter(|(_, tagged)| **tagged == version);
        Some(Listed {
            url: page.join(&dist.tarball).ok()?,
            digest: hash.map(|it| Digest::Sha512(BASE64_STANDARD.decode(it).unwrap_or_default())),
            offer: Offer {
                tags: tags.map(|(tag, _)| tag.clone()).collect(),
                withdrawn: is_set(&deprecated),
                file: version,
                ..Offer::default()
            },
        })
    };
    versions.into_iter().filter_map(listed).collect()
}

/// A malformed hash matches no file.
fn sha256(hash: &str) -> Digest {
    Digest::Sha256(hex::decode(hash).unwrap_or_default())
}

/// Both kinds of index give either `true` or a reason.
fn is_set(flag: &Value) -> bool {
    flag == true || flag.as_str().is_some_and(|reason| !reason.is_empty())
}
