//! Changes a value and hashes it afresh, so that a fuzzer gets past the check of each blob.

use std::io;

use fastrand::Rng;
use serde::ser::{Serialize, SerializeTuple, Serializer};

use crate::store::{Batch, Blob, Links};

/// A payload that has been encoded already.
struct Verbatim(Vec<u8>);

impl Serialize for Verbatim {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut tuple = serializer.serialize_tuple(self.0.len())?;
        self.0.iter().try_for_each(|byte| tuple.serialize_element(byte))?;
        tuple.end()
    }
}

impl Blob {
    /// A copy in which one blob, at or under this one, has had its bytes or its links changed.
    pub fn forged(
        &self,
        batch: &mut Batch,
        random: &mut Rng,
        mutate: fn(&mut Vec<u8>, &mut Rng),
    ) -> io::Result<Self> {
        let mut bytes = self.read()?;
        if !self.digest().is_node {
            mutate(&mut bytes, random);
            return batch.leaf(&bytes);
        }
        let mut payload = self.digest().split(&bytes)?.1.to_vec();
        let ((), Links(mut links)) = self.open()?;
        let (count, mut any) = (links.len(), || random.usize(..links.len().max(1)));
        let (first, second) = (any(), any());
        let node = (0..count).map(|at| (first + at) % count).find(|at| links[*at].digest().is_node);
        match (random.u8(..16), node) {
            (0, _) if count > 0 => links.swap(first, second),
            (1, _) if count > 0 => links[first] = links[second].clone(),
            (2, _) if count > 0 => drop(links.remove(first)),
            (3, _) if count > 0 => links[first] = links[first].forged(batch, random, mutate)?,
            (4..10, Some(at)) => links[at] = links[at].forged(batch, random, mutate)?,
            _ => mutate(&mut payload, random),
        }
        batch.node(&Verbatim(payload), Links(links))
    }
}
