//! Blobs that link to others. A node is its links and a payload, both encoded with postcard, so the
//! store can walk a value without knowing what it is.

#[cfg(test)]
mod forgery;

use std::fmt;
use std::io;

use blake3::Hash;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Batch, Blob, damaged};

/// Nodes are hashed apart from leaves, whose bytes guests choose.
const NODE_CONTEXT: &str = "belljar store 1: node";

/// A longer list is cut into nodes, each for one run of keys, so that a change rewrites only one.
const SHORT_LIST: usize = 16;
const KEYS_IN_GROUP: u64 = 256;

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Digest {
    pub bytes: [u8; 32],
    pub is_node: bool,
}

/// The blobs that one node links to.
#[derive(Default)]
pub struct Links(pub(super) Vec<Blob>);

/// One of a node's links, as its payload names it.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Link(u32);

/// Blobs under ascending keys, as part of a payload.
#[derive(Serialize, Deserialize)]
pub enum List {
    Short(Vec<(u64, Link)>),
    /// Nodes whose payloads are the keys of their links.
    Grouped(Vec<Link>),
}

impl Digest {
    pub fn of_leaf(bytes: &[u8]) -> Self {
        Self { bytes: blake3::hash(bytes).into(), is_node: false }
    }

    pub fn of_node(bytes: &[u8]) -> Self {
        Self { bytes: blake3::derive_key(NODE_CONTEXT, bytes), is_node: true }
    }

    pub fn hash(self) -> Hash {
        self.bytes.into()
    }

    pub fn check(self, bytes: Vec<u8>) -> io::Result<Vec<u8>> {
        let found = if self.is_node { Self::of_node(&bytes) } else { Self::of_leaf(&bytes) };
        if found == self { Ok(bytes) } else { Err(self.damaged()) }
    }

    pub fn damaged(self) -> io::Error {
        damaged(format!("{self} is damaged"))
    }

    pub fn missing(self) -> io::Error {
        damaged(format!("{self} is missing"))
    }

    /// The links of the node with these bytes, and its payload.
    pub fn split(self, bytes: &[u8]) -> io::Result<(Vec<Self>, &[u8])> {
        postcard::take_from_bytes(bytes).map_err(|_| self.damaged())
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "blob {}", &self.hash().to_hex()[..16])
    }
}

pub(super) fn encode(links: &[Digest], payload: &impl Serialize) -> Vec<u8> {
    postcard::to_stdvec(&(links, payload)).expect("our own types serialise")
}

impl Links {
    pub fn add(&mut self, blob: Blob) -> Link {
        self.0.push(blob);
        Link(self.0.len() as u32 - 1)
    }

    pub fn get(&self, Link(position): Link) -> io::Result<Blob> {
        self.0.get(position as usize).cloned().ok_or_else(|| damaged("a link leads nowhere"))
    }

    pub fn add_list(&mut self, batch: &mut Batch, entries: &[(u64, Blob)]) -> io::Result<List> {
        if entries.len() <= SHORT_LIST {
            let linked = entries.iter().map(|(key, blob)| (*key, self.add(blob.clone())));
            return Ok(List::Short(linked.collect()));
        }
        let groups = entries.chunk_by(|a, b| a.0 / KEYS_IN_GROUP == b.0 / KEYS_IN_GROUP);
        let linked = groups.map(|group| {
            let (keys, blobs): (Vec<u64>, _) = group.iter().cloned().unzip();
            Ok(self.add(batch.node(&keys, Self(blobs))?))
        });
        linked.collect::<io::Result<_>>().map(List::Grouped)
    }

    /// Keys must ascend, so a list cannot be made huge by naming one group many times.
    pub fn list(&self, list: &List) -> io::Result<Vec<(u64, Blob)>> {
        let mut entries: Vec<(u64, Blob)> = Vec::new();
        let mut add = |key, blob| {
            if entries.last().is_some_and(|last| last.0 >= key) {
                return Err(damaged("a list is out of order"));
            }
            entries.push((key, blob));
            Ok(())
        };
        match list {
            List::Short(short) => short.iter().try_for_each(|it| add(it.0, self.get(it.1)?))?,
            List::Grouped(groups) => {
                for &group in groups {
                    let (keys, Self(blobs)): (Vec<u64>, _) = self.get(group)?.open()?;
                    if keys.is_empty() || keys.len() != blobs.len() {
                        return Err(damaged("a list has the wrong shape"));
                    }
                    keys.into_iter().zip(blobs).try_for_each(|(key, blob)| add(key, blob))?;
                }
            }
        }
        Ok(entries)
    }
}

impl Blob {
    /// Reads a node.
    pub fn open<T: DeserializeOwned>(&self) -> io::Result<(T, Links)> {
        let (digest, bytes) = (self.digest(), self.read()?);
        let (links, payload) = digest.split(&bytes)?;
        let payload = postcard::from_bytes(payload).map_err(|_| digest.damaged())?;
        Ok((payload, Links(links.into_iter().map(|link| self.store().handle(link)).collect())))
    }
}

#[cfg(test)]
mod tests {
    use tokio_util::sync::CancellationToken;

    use super::*;
    use crate::store::{BlobStore, Durability, is_damage};

    #[test]
    fn a_list_that_repeats_itself_or_goes_backwards_is_damage() {
        let folder = tempfile::tempdir().unwrap();
        let store = BlobStore::temporary(folder.path().into());
        let group = store.save(Durability::Written, CancellationToken::new(), |batch| {
            let leaf = batch.leaf(b"")?;
            Ok((batch.node(&vec![7_u64], Links(vec![leaf]))?, Vec::new()))
        });
        let (links, link) = (Links(vec![group.unwrap()]), Link(0));
        assert_eq!(links.list(&List::Grouped(vec![link])).unwrap().len(), 1);
        for list in [List::Grouped(vec![link; 2]), List::Short(vec![(2, link), (1, link)])] {
            assert!(links.list(&list).is_err_and(|error| is_damage(&error)));
        }
    }
}
