//! Keeps reading the body of a request that was refused before its end.
//!
//! Many clients send all of a body before they look for a reply. Closing on them would show them
//! a broken pipe, and never the error that says why.

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::extract::Request;
use axum::http::header::EXPECT;
use bytes::Bytes;
use http_body::{Frame, SizeHint};
use http_body_util::BodyExt;

const PATIENCE: Duration = Duration::from_secs(10);

pub(super) fn linger(request: Request) -> Request {
    // Such a client sends nothing until we first read.
    let is_sending = !request.headers().contains_key(EXPECT);
    request.map(|body| Body::new(Lingering { body, is_sending }))
}

struct Lingering {
    body: Body,
    is_sending: bool,
}

impl HttpBody for Lingering {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        let frame = ready!(Pin::new(&mut self.body).poll_frame(context));
        self.is_sending = matches!(frame, Some(Ok(_)));
        Poll::Ready(frame)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

impl Drop for Lingering {
    fn drop(&mut self) {
        if self.is_sending && !self.body.is_end_stream() {
            let mut body = std::mem::take(&mut self.body);
            let discard = async move { while let Some(Ok(_)) = body.frame().await {} };
            tokio::spawn(tokio::time::timeout(PATIENCE, discard));
        }
    }
}
