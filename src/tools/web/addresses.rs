//! Looks hosts up, and lets only public addresses through.
//!
//! Invariant: the client connects to the very addresses that were checked, since it has no other
//! resolver. So a name that changes its answer gains nothing.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::str::FromStr;

use futures_util::future::BoxFuture;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};

use super::AllowedHost;

/// From IANA's registry of special-purpose addresses, with multicast, and a cloud's own endpoint.
const SPECIAL_V4: [([u8; 4], u32); 15] = [
    ([0, 0, 0, 0], 8),
    ([10, 0, 0, 0], 8),
    ([100, 64, 0, 0], 10),
    ([127, 0, 0, 0], 8),
    ([168, 63, 129, 16], 32),
    ([169, 254, 0, 0], 16),
    ([172, 16, 0, 0], 12),
    ([192, 0, 0, 0], 24),
    ([192, 0, 2, 0], 24),
    ([192, 88, 99, 0], 24),
    ([192, 168, 0, 0], 16),
    ([198, 18, 0, 0], 15),
    ([198, 51, 100, 0], 24),
    ([203, 0, 113, 0], 24),
    ([224, 0, 0, 0], 3),
];

/// Those inside global unicast. Teredo and 6to4 are among them, since they can lead anywhere.
const SPECIAL_V6: [([u16; 2], u32); 4] =
    [([0x2001, 0], 23), ([0x2001, 0xdb8], 32), ([0x2002, 0], 16), ([0x3fff, 0], 20)];

#[derive(Debug, thiserror::Error)]
#[error("{0} is not at a public address, so it cannot be fetched")]
pub(super) struct NotPublic(pub String);

/// The operator's word on where a host is. It need not be public.
#[derive(Clone)]
pub struct Pin {
    host: String,
    address: IpAddr,
}

pub struct Resolver {
    pins: Vec<Pin>,
    pub(super) look_up: fn(String) -> BoxFuture<'static, io::Result<Vec<IpAddr>>>,
}

impl FromStr for Pin {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (host, address) = text.split_once('=').unwrap_or_default();
        let host = host.parse().ok().and_then(AllowedHost::into_plain_name);
        let pin =
            host.zip(address.trim().parse().ok()).map(|(host, address)| Self { host, address });
        pin.ok_or("use HOST=ADDRESS with no port, such as wiki.example.com=10.0.0.7")
    }
}

impl Resolver {
    pub fn new(pins: Vec<Pin>) -> Self {
        let look_up = |host| {
            Box::pin(async move {
                Ok(tokio::net::lookup_host((host, 0)).await?.map(|it| it.ip()).collect())
            }) as _
        };
        Self { pins, look_up }
    }
}

impl Resolve for Resolver {
    fn resolve(&self, name: Name) -> Resolving {
        let (host, look_up) = (name.as_str().to_owned(), self.look_up);
        let pinned = self
            .pins
            .iter()
            .find(|pin| pin.host == host.trim_end_matches('.'))
            .map(|pin| vec![pin.address]);
        Box::pin(async move {
            let addresses = match pinned {
                Some(addresses) => addresses,
                None => Some(look_up(host.clone()).await?)
                    .filter(|found| found.iter().copied().all(is_public))
                    .ok_or(NotPublic(host))?,
            };
            Ok(Box::new(addresses.into_iter().map(|address| SocketAddr::new(address, 0))) as Addrs)
        })
    }
}

pub(super) fn is_public(address: IpAddr) -> bool {
    let shares = |a: u32, b: u32, bits: u32| (a ^ b).leading_zeros() >= bits;
    match address.to_canonical() {
        IpAddr::V4(v4) => !SPECIAL_V4
            .iter()
            .any(|(start, bits)| shares(v4.into(), u32::from_be_bytes(*start), *bits)),
        IpAddr::V6(v6) if is_nat64(v6) => is_public(Ipv4Addr::from(v6.to_bits() as u32).into()),
        IpAddr::V6(v6) => {
            let top = (v6.to_bits() >> 96) as u32;
            let is_in = |([high, low], bits): ([u16; 2], u32)| {
                shares(top, u32::from(high) << 16 | u32::from(low), bits)
            };
            is_in(([0x2000, 0], 3)) && !SPECIAL_V6.into_iter().any(is_in)
        }
    }
}

fn is_nat64(address: Ipv6Addr) -> bool {
    matches!(address.segments(), [0x64, 0xff9b, 0, 0, 0, 0, _, _])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_public_addresses_are_public_in_any_form() {
        let private = "0.0.0.0 0.255.255.255 10.255.0.1 100.64.0.0 100.127.255.255 127.0.0.1 127.9.9.9 168.63.129.16
            169.254.169.254 172.16.0.0 172.31.255.255 192.0.0.170 192.0.2.1 192.168.1.1 198.18.0.1 198.19.255.255
            198.51.100.1 203.0.113.1 224.0.0.1 240.0.0.1 255.255.255.255";
        let public = "1.0.0.0 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 172.15.255.255 172.32.0.0 192.0.1.0
            198.20.0.0 223.255.255.255";
        for (list, expected) in [(private, false), (public, true)] {
            for address in list.split_whitespace() {
                for prefix in ["", "::ffff:", "64:ff9b::"] {
                    let address = format!("{prefix}{address}");
                    assert_eq!(is_public(address.parse().unwrap()), expected, "{address}");
                }
            }
        }
        let private = ":: ::1 ::1.0.0.0 ::ffff:0:1.0.0.0 64:ff9b:1::1 100::1 2001::1 2001:1ff::1 2001:db8::1 2002:7f00:1::
            3fff::1 4000::1 fc00::1 fd00:ec2::254 fe80::1 fec0::1 ff02::1";
        for (list, expected) in [(private, false), ("2001:200::1 2003::1 2a00::1", true)] {
            for address in list.split_whitespace() {
                assert_eq!(is_public(address.parse().unwrap()), expected, "{address}");
            }
        }
    }

    #[tokio::test]
    async fn a_name_passes_only_if_all_its_addresses_are_public_or_it_is_pinned() {
        let mut resolver = Resolver::new(vec!["Pinned.test=10.0.0.7".parse().unwrap()]);
        resolver.look_up = |host| {
            let second = if host == "public.test" { "2a00::1" } else { "::ffff:10.0.0.1" };
            Box::pin(async move { Ok(["1.0.0.0", second].map(|it| it.parse().unwrap()).into()) })
        };
        let resolve = async |host: &str| {
            let found = resolver.resolve(host.parse().unwrap()).await.ok()?;
            Some(found.map(|it| it.ip().to_string()).collect::<Vec<_>>().join(" "))
        };
        assert_eq!(resolve("public.test").await.unwrap(), "1.0.0.0 2a00::1");
        assert_eq!(resolve("mixed.test").await, None);
        assert_eq!(resolve("pinned.test").await.unwrap(), "10.0.0.7");
    }
}
