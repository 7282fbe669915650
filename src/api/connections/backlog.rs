//! Holds replies that are yet to be read to a budget, by hanging up on those that have waited longest.
//!
//! Their calls have run, so they cannot be refused. To refuse others would let one slow reader stop the server.

use std::collections::BTreeMap;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use axum::body::{Body, HttpBody};
use bytes::Bytes;
use http_body::{Frame, SizeHint};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

/// hyper queues only a few pieces for each connection, so the limit on those bounds smaller ones.
const UNCOUNTED: usize = 4 << 10;

#[derive(Clone)]
pub(super) struct Backlog {
    budget: usize,
    queue: Arc<Mutex<Queue>>,
}

#[derive(Default)]
struct Queue {
    /// By number: what each piece counts for, and what ends its connection.
    pieces: BTreeMap<u64, (usize, CancellationToken)>,
    last_number: u64,
    bytes: usize,
}

/// hyper drops a body once it has taken the pieces, and those once it has sent them.
struct Piece {
    bytes: Bytes,
    number: u64,
    queue: Arc<Mutex<Queue>>,
}

struct Counted {
    reply: Body,
    backlog: Backlog,
    hang_up: CancellationToken,
}

impl Backlog {
    pub fn new(budget: usize) -> Self {
        Self { budget, queue: Arc::default() }
    }

    pub fn bytes(&self) -> usize {
        self.queue.lock().bytes
    }

    pub fn counting(&self, reply: Body, hang_up: CancellationToken) -> Body {
        Body::new(Counted { reply, backlog: self.clone(), hang_up })
    }

    fn count(&self, bytes: Bytes, hang_up: &CancellationToken) -> Bytes {
        if bytes.len() <= UNCOUNTED {
            return bytes;
        }
        // So one that is larger than the budget can still be sent, and others beside it.
        let (weight, mut queue) = (bytes.len().min(self.budget / 2), self.queue.lock());
        while queue.bytes + weight > self.budget
            && let Some((_, (weight, hang_up))) = queue.pieces.pop_first()
        {
            queue.bytes -= weight;
            hang_up.cancel();
        }
        let number = queue.last_number + 1;
        (queue.last_number, queue.bytes) = (number, queue.bytes + weight);
        queue.pieces.insert(number, (weight, hang_up.clone()));
        Bytes::from_owner(Piece { bytes, number, queue: self.queue.clone() })
    }
}

impl AsRef<[u8]> for Piece {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Drop for Piece {
    fn drop(&mut self) {
        let mut queue = self.queue.lock();
        queue.bytes -= queue.pieces.remove(&self.number).map_or(0, |(weight, _)| weight);
    }
}

/// `map_frame` would lose the length, which is sent as a header.
impl HttpBody for Counted {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        let polled = Pin::new(&mut self.reply).poll_frame(context);
        polled.map_ok(|frame| frame.map_data(|piece| self.backlog.count(piece, &self.hang_up)))
    }

    fn is_end_stream(&self) -> bool {
        self.reply.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.reply.size_hint()
    }
}
