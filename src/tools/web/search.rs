//! Asks the operator's search provider, once the search has been counted.

use std::sync::Arc;
use std::time::Duration;

use reqwest::header::{ACCEPT, HeaderValue};
use reqwest::redirect::Policy;
use reqwest::{Client, RequestBuilder, StatusCode, Url};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::body;
use super::markdown::{Token, on_one_line, tokens};
use crate::sandbox::{Error, blocking, now};
use crate::store::{Charge, Ledger, Refusal};

const MAX_RESULTS: usize = 8;
const MAX_URL: usize = 2000;
/// Brave's limits, which hold for both so that a query is as good with either.
const MAX_CHARACTERS: usize = 400;
const MAX_WORDS: usize = 50;

pub enum Provider {
    Searxng { base: Url },
    Brave { base: Url, key: HeaderValue },
}

pub struct Searcher {
    provider: Provider,
    client: Client,
    ledger: Arc<Ledger>,
    timeout: Duration,
}

/// One that no provider would refuse, so that none is counted in vain.
pub struct Query<'a>(Vec<&'a str>);

#[derive(Serialize)]
pub struct Found {
    title: String,
    url: String,
    snippet: String,
}

#[derive(Deserialize)]
struct Listed {
    title: Option<String>,
    url: Option<String>,
    /// SearXNG's snippet.
    content: Option<String>,
    /// Brave's.
    description: Option<String>,
}

#[derive(Deserialize)]
struct Results {
    results: Vec<Listed>,
    #[serde(default)]
    unresponsive_engines: Vec<IgnoredAny>,
}

#[derive(Deserialize)]
struct BraveReply {
    #[serde(rename = "type")]
    kind: String,
    /// Absent when nothing was found.
    web: Option<Results>,
}

impl<'a> Query<'a> {
    pub fn new(text: &'a str) -> Result<Self, Error> {
        let words: Vec<_> = text.split_whitespace().take(MAX_WORDS + 1).collect();
        if !(1..=MAX_WORDS).contains(&words.len()) || text.trim().chars().count() > MAX_CHARACTERS {
            return Err(Error::Invalid(format!(
                "query must have 1 to {MAX_WORDS} words, and at most {MAX_CHARACTERS} characters"
            )));
        }
        Ok(Self(words))
    }
}

impl Searcher {
    pub fn new(provider: Provider, ledger: Ledger, timeout: Duration) -> reqwest::Result<Self> {
        // A redirect would take the key along, and a retry would be a search that was not counted.
        let client = body::client_builder()
            .redirect(Policy::none())
            .retry(reqwest::retry::never())
            .build()?;
        Ok(Self { provider, client, ledger: ledger.into(), timeout })
    }

    pub async fn search(
        &self,
        query: &Query<'_>,
        charge: Charge,
    ) -> Result<Result<Vec<Found>, Refusal>, Error> {
        let ledger = self.ledger.clone();
        if let Err(refusal) = blocking(move || ledger.charge(&charge, now())).await?? {
            return Ok(Err(refusal));
        }
        let too_slow = |_| Err(format!("took more than {} s", self.timeout.as_secs()));
        let found =
            tokio::time::timeout(self.timeout, self.ask(query)).await.unwrap_or_else(too_slow);
        found.map(Ok).map_err(|why| {
            tracing::warn!("the search provider {why}");
            Error::Invalid(format!(
                "the search provider {why}. The search has been counted, so go on without it"
            ))
        })
    }

    /// How many searches the account has made in each of these last periods.
    pub async fn used(&self, account: String, periods: Vec<Duration>) -> Result<Vec<u32>, Error> {
        let ledger = self.ledger.clone();
        let count = move |period| Ok(ledger.count_since(&account, now() - period)?);
        blocking(move || periods.into_iter().map(count).collect()).await?
    }

    async fn ask(&self, query: &Query<'_>) -> Result<Vec<Found>, String> {
        let request = self.provider.request(&self.client, query).header(ACCEPT, "application/json");
        let response = request.send().await.map_err(|error| {
            // The cause can name the operator's own hosts.
            tracing::warn!("the search provider could not be reached: {}", body::cause(&error));
            "could not be reached"
        })?;
        match (response.status(), &self.provider) {
            (StatusCode::OK, provider) => provider.parse(&body::read(response).await?),
            (StatusCode::FORBIDDEN, Provider::Searxng { .. }) => {
                Err("answered 403 Forbidden, as SearXNG does unless its settings.yml has json in search.formats".into())
            }
            (status, _) => Err(format!("answered {status}")),
        }
    }
}

impl Provider {
    fn request(&self, client: &Client, Query(words): &Query<'_>) -> RequestBuilder {
        let at = |base: &Url, path: &[&str], parameters: &[(&str, &str)]| {
            // The operator may have given the endpoint itself.
            let (mut url, endpoint) = (base.clone(), format!("/{}", path.join("/")));
            url.set_path(base.path().trim_end_matches('/').trim_end_matches(&endpoint));
            url.path_segments_mut()
                .expect("an HTTP address has a path")
                .pop_if_empty()
                .extend(path);
            url.query_pairs_mut().extend_pairs(parameters);
            client.get(url)
        };
        match self {
            Self::Searxng { base } => {
                // SearXNG takes these for orders: to use another engine, language or timeout, or to redirect.
                let as_text = |word: &&str| match word.starts_with(['!', ':', '<']) {
                    true => format!("\"{word}\""),
                    false => (*word).into(),
                };
                let query = words.iter().map(as_text).collect::<Vec<_>>().join(" ");
                at(base, &["search"], &[("q", &query), ("format", "json")])
            }
            Self::Brave { base, key } => {
                let (query, count) = (words.join(" "), MAX_RESULTS.to_string());
                let parameters = [
                    ("q", &*query),
                    ("count", &count),
                    ("result_filter", "web"),
                    ("text_decorations", "false"),
                ];
                at(base, &["res", "v1", "web", "search"], &parameters)
                    .header("X-Subscription-Token", key)
            }
        }
    }

    fn parse(&self, json: &[u8]) -> Result<Vec<Found>, String> {
        let malformed = || "sent something other than search results";
        let (listed, plain): (_, fn(&str) -> String) = match self {
            Self::Searxng { .. } => {
                let reply: Results = serde_json::from_slice(json).map_err(|_| malformed())?;
                // It answers 200 even then, and "nothing was found" would be false.
                if reply.results.is_empty() && !reply.unresponsive_engines.is_empty() {
                    return Err("found nothing, but not all its engines answered".into());
                }
                (reply.results, str::to_owned)
            }
            Self::Brave { .. } => {
                let reply =
                    serde_json::from_slice(json).ok().filter(|it: &BraveReply| it.kind == "search");
                (
                    reply.ok_or_else(malformed)?.web.map(|web| web.results).unwrap_or_default(),
                    unescaped,
                )
            }
        };
        let line = |text: Option<String>, most: usize| {
            let text = on_one_line(&plain(&text.unwrap_or_default()));
            if text.chars().count() > most { format!("{text:.most$}…") } else { text }
        };
        let found = |Listed { title, url, content, description }| {
            let is_web = |url: &String| {
                url.len() <= MAX_URL && (url.starts_with("https://") || url.starts_with("http://"))
            };
            Some(Found {
                url: url.filter(is_web)?,
                title: line(title, 200),
                snippet: line(content.or(description), 500),
            })
        };
        Ok(listed.into_iter().filter_map(found).take(MAX_RESULTS).collect())
    }
}

/// Turns references such as `&#x27;` into their characters.
fn unescaped(html: &str) -> String {
    let without_tags = html.replace('<', "&lt;");
    let text = |token| if let Token::Text(text) = token { Some(text) } else { None };
    tokens(&without_tags, false).filter_map(text).collect()
}
