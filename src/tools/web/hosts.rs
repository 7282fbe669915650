//! The allow-list.

use std::fmt;
use std::str::FromStr;

use reqwest::Url;

/// `example.com`, or `*.example.com` for every name under it. Without a port, only 80 and 443.
#[derive(Clone)]
pub struct AllowedHost {
    is_wildcard: bool,
    /// As URLs normalise it.
    host: String,
    port: Option<u16>,
}

impl FromStr for AllowedHost {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const ADVICE: &str = "use a name such as example.com, *.example.com or example.com:8443, with no scheme or path";
        let text = text.trim();
        let name = text.strip_prefix("*.").unwrap_or(text);
        let parse = |scheme| Url::parse(&format!("{scheme}://{name}")).map_err(|_| ADVICE);
        // Each scheme hides its own default port.
        let (url, other) = (parse("http")?, parse("https")?);
        let is_wildcard = name != text;
        let is_label = |label: &str| {
            !label.is_empty()
                && label.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_".contains(&it))
        };
        let is_name = url.domain().map_or(!is_wildcard, |_| host_of(&url).split('.').all(is_label));
        if !is_name || name.contains(['/', '\\', '?', '#', '@']) {
            return Err(ADVICE);
        }
        Ok(Self { is_wildcard, host: host_of(&url).into(), port: url.port().or(other.port()) })
    }
}

impl AllowedHost {
    /// Unless it has a wildcard or a port.
    pub(super) fn into_plain_name(self) -> Option<String> {
        (!self.is_wildcard && self.port.is_none()).then_some(self.host)
    }

    pub(super) fn allows(&self, url: &Url) -> bool {
        let is_named = match host_of(url).strip_suffix(&self.host) {
            Some(rest) if self.is_wildcard => rest.len() > 1 && rest.ends_with('.'),
            rest => rest == Some(""),
        };
        is_named
            && self
                .port
                .map_or(url.port().is_none(), |port| url.port_or_known_default() == Some(port))
    }
}

impl fmt::Display for AllowedHost {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}{}", if self.is_wildcard { "*." } else { "" }, self.host)?;
        self.port.map_or(Ok(()), |port| write!(formatter, ":{port}"))
    }
}

pub(super) fn host_of(url: &Url) -> &str {
    let host = url.host_str().unwrap_or_default();
    host.strip_suffix('.').unwrap_or(host)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_allows_its_own_name_and_port_and_no_lookalike() {
        for (entry, allowed, refused) in [
            (
                "Docs.test",
                "https://docs.test/ http://DOCS.test./a http://docs.test:80/",
                "https://adocs.test/ https://a.docs.test/ https://docs.test.evil/ http://docs.test:81/ http://evil/docs.test",
            ),
            (
                "*.docs.test",
                "https://a.docs.test/ https://a.b.docs.test/",
                "https://docs.test/ https://adocs.test/ https://.docs.test/",
            ),
            ("docs.test:443", "https://docs.test/", "http://docs.test/"),
            ("docs.test:8443", "https://docs.test:8443/", "https://docs.test/"),
            ("bücher.test", "https://xn--bcher-kva.test/", "https://bucher.test/"),
        ] {
            let host: AllowedHost = entry.parse().unwrap();
            for (urls, expected) in [(allowed, true), (refused, false)] {
                for url in urls.split(' ') {
                    assert_eq!(host.allows(&url.parse().unwrap()), expected, "{entry} {url}");
                }
            }
        }
        for entry in [
            "",
            "*",
            "*.",
            "a.*.test",
            "https://docs.test",
            "docs.test/path",
            "a b",
            ".docs.test",
            "a.test;b.test",
            "u@docs.test",
            "*.1.0.0.0",
        ] {
            assert!(entry.parse::<AllowedHost>().is_err(), "{entry}");
        }
    }
}
