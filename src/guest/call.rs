//! One cell's input, output and deadline.

use std::pin::Pin;

use bytes::Bytes;
use tokio::io::AsyncRead;
use tokio::sync::mpsc;

use super::capture::{DisplayCapture, StreamCapture};
use super::messages::{Cell, Ending};
use super::{Deadline, MimeBundle};

/// What a cell reads as its standard input.
pub type Stdin = Pin<Box<dyn AsyncRead + Send>>;

/// Output as it happens. `limits.output` does not cut it.
#[derive(Debug, Clone)]
pub enum Event {
    /// May end inside a character.
    Stdout(Bytes),
    /// May end inside a character.
    Stderr(Bytes),
    /// A figure, or something passed to `display()`.
    Display(MimeBundle),
}

pub struct Call {
    /// Until the guest asks for it.
    pub(super) cell: Option<Cell>,
    pub(super) deadline: Deadline,
    pub(super) stdin: Option<Stdin>,
    pub(super) events: Option<mpsc::Sender<Event>>,
    pub(super) stdout: StreamCapture,
    pub(super) stderr: StreamCapture,
    pub(super) displays: DisplayCapture,
    pub(super) value: Option<MimeBundle>,
    pub(super) ending: Option<Ending>,
}

impl Call {
    pub fn new(
        cell: Cell,
        deadline: Deadline,
        stdin: Option<Stdin>,
        events: Option<mpsc::Sender<Event>>,
        output_limit: usize,
    ) -> Self {
        Self {
            cell: Some(cell),
            deadline,
            stdin,
            events,
            stdout: StreamCapture::new(output_limit),
            stderr: StreamCapture::new(output_limit),
            displays: DisplayCapture::new(output_limit),
            value: None,
            ending: None,
        }
    }
}
