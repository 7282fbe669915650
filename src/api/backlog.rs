//! Counts the bytes of replies that are waiting for their callers to read them.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll};

use axum::body::{Body, HttpBody};
use bytes::Bytes;
use http_body::{Frame, SizeHint};

/// hyper queues only a few pieces for each connection, so the limit on those bounds smaller ones.
const UNCOUNTED: usize = 4 << 10;

#[derive(Clone, Default)]
pub(super) struct Backlog(Arc<AtomicUsize>);

/// hyper drops a body once it has taken the pieces, and those once it has sent them.
struct Piece(Bytes, Backlog);

struct Counted(Body, Backlog);

impl Backlog {
    pub fn bytes(&self) -> usize {
        self.0.load(Relaxed)
    }

    pub fn counting(&self, reply: Body) -> Body {
        Body::new(Counted(reply, self.clone()))
    }

    fn count(&self, piece: Bytes) -> Bytes {
        if piece.len() <= UNCOUNTED {
            return piece;
        }
        self.0.fetch_add(piece.len(), Relaxed);
        Bytes::from_owner(Piece(piece, self.clone()))
    }
}

impl AsRef<[u8]> for Piece {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Drop for Piece {
    fn drop(&mut self) {
        self.1.0.fetch_sub(self.0.len(), Relaxed);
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
        let polled = Pin::new(&mut self.0).poll_frame(context);
        polled.map_ok(|frame| frame.map_data(|piece| self.1.count(piece)))
    }

    fn is_end_stream(&self) -> bool {
        self.0.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.0.size_hint()
    }
}
