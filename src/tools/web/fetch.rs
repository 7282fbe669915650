//! Fetches a page, checking each address that it is sent on to as it checked the first.

use std::time::{Duration, Instant};

use reqwest::header::{ACCEPT, CONTENT_TYPE, LOCATION};
use reqwest::redirect::Policy;
use reqwest::{Client, Url};
use tokio::sync::Semaphore;

use super::addresses::{NotPublic, is_public};
use super::hosts::host_of;
use super::page::Format;
use super::{AllowedHost, Page, Resolver, body};
use crate::packages::is_http;
use crate::sandbox::Error;

const MAX_REDIRECTS: usize = 5;
const MAX_URL: usize = 4096;
const MAX_HOSTS_NAMED: usize = 30;

/// Each takes a core, and several times its page in memory, and cannot be cancelled.
static CONVERSIONS: Semaphore = Semaphore::const_new(2);

pub struct Fetcher {
    client: Client,
    hosts: Vec<AllowedHost>,
    timeout: Duration,
    /// How long to wait for an approval, if fetches need one.
    approval: Option<Duration>,
}

enum Reply {
    Redirect(String),
    Body(Format, Vec<u8>),
}

impl Fetcher {
    pub fn new(
        hosts: Vec<AllowedHost>,
        resolver: Resolver,
        timeout: Duration,
        approval: Option<Duration>,
    ) -> reqwest::Result<Self> {
        // A proxy would do the lookup, and so get round the resolver.
        let client = body::client_builder()
            .no_proxy()
            .redirect(Policy::none())
            .dns_resolver(resolver)
            .pool_max_idle_per_host(0);
        Ok(Self { client: client.build()?, hosts, timeout, approval })
    }

    pub fn hosts(&self) -> &[AllowedHost] {
        &self.hosts
    }

    /// `ask` is awaited before each new host is looked up, since a lookup too can carry data out.
    pub async fn fetch<F: Future<Output = Result<(), Error>>>(
        &self,
        url: &str,
        ask: impl Fn(String, Duration) -> F,
    ) -> Result<Page, Error> {
        let mut url = self.check(url, None).map_err(Error::Invalid)?;
        let (mut approved_host, mut time_left) = (String::new(), self.timeout);
        for _ in 0..=MAX_REDIRECTS {
            if let Some(patience) = self.approval.filter(|_| host_of(&url) != approved_host) {
                ask(url.to_string(), patience).await?;
                approved_host = host_of(&url).into();
            }
            let started = Instant::now();
            let too_slow = |_| Err(format!("took more than {} s", self.timeout.as_secs()));
            let reply =
                tokio::time::timeout(time_left, self.get(&url)).await.unwrap_or_else(too_slow);
            time_left = time_left.saturating_sub(started.elapsed());
            let failed = |why| Error::Invalid(format!("{:.300} {why}", url.as_str()));
            match reply.map_err(failed)? {
                Reply::Redirect(location) => {
                    url = self
                        .check(&location, Some(&url))
                        .map_err(|why| failed(format!("redirects elsewhere, and {why}")))?;
                }
                Reply::Body(format, bytes) => {
                    let (address, turn) = (url.clone(), CONVERSIONS.acquire().await);
                    let page = tokio::task::spawn_blocking(move || {
                        let _turn = turn;
                        Page::new(address, &format, &bytes)
                    });
                    let page = page.await;
                    // Not the error, whose panic may quote the page.
                    let panicked = |_| Error::Host("reading a page panicked".into());
                    return page.map_err(panicked)?.map_err(failed);
                }
            }
        }
        Err(Error::Invalid(format!("the page was not reached in {MAX_REDIRECTS} redirects")))
    }

    fn check(&self, text: &str, base: Option<&Url>) -> Result<Url, String> {
        let too_long = || format!("the url is too long: it may have {MAX_URL} bytes");
        if text.len() > MAX_URL {
            return Err(too_long());
        }
        let url = Url::options().base_url(base).parse(text).ok().filter(is_http);
        let mut url = url.ok_or_else(|| {
            format!("\"{text:.300}\" is not a web address; one starts with https:// or http://")
        })?;
        url.set_fragment(None);
        if url.as_str().len() > MAX_URL {
            return Err(too_long());
        }
        if !url.username().is_empty() || url.password().is_some() {
            return Err("a url may not have a user name or a password".into());
        }
        if !self.hosts.iter().any(|host| host.allows(&url)) {
            let named: Vec<_> =
                self.hosts.iter().take(MAX_HOSTS_NAMED).map(ToString::to_string).collect();
            let rest = if self.hosts.len() > MAX_HOSTS_NAMED { " and others" } else { "" };
            return Err(format!(
                "{:.300} is not an allowed host. Those are {}{rest}. Only the operator can add one, to --fetch-hosts",
                url.authority(),
                named.join(", ")
            ));
        }
        // These never reach the resolver.
        if host_of(&url).trim_matches(['[', ']']).parse().is_ok_and(|address| !is_public(address)) {
            return Err(NotPublic(host_of(&url).into()).to_string());
        }
        Ok(url)
    }

    async fn get(&self, url: &Url) -> Result<Reply, String> {
        let request = self
            .client
            .get(url.clone())
            .header(ACCEPT, "text/markdown, text/html, text/*;q=0.9, */*;q=0.5");
        let response = request
            .send()
            .await
            .map_err(|error| format!("could not be reached: {}", body::cause(&error)))?;
        let header = |name| {
            response.headers().get(name).map(|value| String::from_utf8_lossy(value.as_bytes()))
        };
        match (response.status(), header(LOCATION)) {
            (status, Some(location)) if status.is_redirection() => {
                Ok(Reply::Redirect(location.into()))
            }
            (status, _) if !status.is_success() => Err(format!("answered {status}")),
            _ => {
                let format = Format::new(&header(CONTENT_TYPE).unwrap_or("text/plain".into()))?;
                Ok(Reply::Body(format, body::read(response).await?))
            }
        }
    }
}
