//! Gathers a call's output into few events, and thins a flood of it to a trickle.

use std::collections::VecDeque;
use std::time::Duration;

use serde::Serialize;

use super::TextDecoder;

/// This much of a call's output is kept whole.
const ALLOWANCE: usize = 1 << 20;
/// After that, only the newest bytes of each second are.
const TRICKLE: usize = 16 << 10;
pub(super) const BATCH: usize = 32 << 10;
/// What one more event counts as, so that alternating streams cannot make a flood of them.
const OVERHEAD: usize = 128;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stream {
    Stdout,
    Stderr,
}

#[derive(Serialize)]
pub(super) struct Text {
    pub text: String,
    /// Bytes of either stream that were left out just before this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skipped: Option<usize>,
}

#[derive(Default)]
pub(super) struct Backlog {
    pieces: VecDeque<(Stream, Vec<u8>)>,
    weight: usize,
    spent: usize,
    skipped: Option<usize>,
    decoders: [TextDecoder; 2],
}

impl Backlog {
    /// Says whether it should now be taken, without waiting for [`Self::patience`].
    pub fn push(&mut self, stream: Stream, bytes: &[u8]) -> bool {
        match self.pieces.back_mut().filter(|(last, _)| *last == stream) {
            Some((_, piece)) => piece.extend_from_slice(bytes),
            None => {
                self.pieces.push_back((stream, bytes.into()));
                self.weight += OVERHEAD;
            }
        }
        self.weight += bytes.len();
        if self.is_flood() && self.weight > TRICKLE + BATCH {
            self.thin();
        }
        !self.is_flood() && self.weight >= BATCH
    }

    /// How long output waits for more.
    pub fn patience(&self) -> Duration {
        Duration::from_millis(if self.is_flood() { 1000 } else { 40 })
    }

    pub fn take(&mut self, is_last: bool) -> Vec<(Stream, Text)> {
        if self.is_flood() {
            self.thin();
        }
        self.spent += std::mem::take(&mut self.weight);
        let pieces = self.pieces.drain(..).map(|(stream, bytes)| (stream, bytes, false));
        let ends = [Stream::Stdout, Stream::Stderr].map(|stream| (stream, Vec::new(), true));
        let decode = |(stream, bytes, is_end): (Stream, Vec<u8>, bool)| {
            let text = self.decoders[stream as usize].decode(&bytes, is_end);
            (!text.is_empty()).then(|| (stream, Text { text, skipped: self.skipped.take() }))
        };
        pieces.chain(ends.into_iter().filter(|_| is_last)).filter_map(decode).collect()
    }

    pub fn is_flood(&self) -> bool {
        self.spent >= ALLOWANCE
    }

    fn thin(&mut self) {
        while self.weight > TRICKLE
            && let Some((stream, piece)) = self.pieces.front_mut()
        {
            let is_inside_character = |byte: &&u8| **byte & 0xC0 == 0x80;
            let mut len = piece.len().min(self.weight - TRICKLE);
            len += piece[len..].iter().take(3).take_while(is_inside_character).count();
            piece.drain(..len);
            self.decoders[*stream as usize] = TextDecoder::default();
            *self.skipped.get_or_insert(0) += len;
            self.weight -= len;
            if piece.is_empty() {
                self.pieces.pop_front();
                self.weight -= OVERHEAD;
            }
        }
    }
}
