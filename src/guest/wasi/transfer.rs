//! Reads and writes, of files, devices and pipes.
//!
//! A large transfer goes a piece at a time, taking turns between pieces. It is not cut short as a
//! pipe's may be, because programs do not expect that of a file.

use std::future::poll_fn;
use std::ops::Range;
use std::task::{Context, Poll};

use wasmtime_wasi::p1::types::{Errno, Error, Fd};

use crate::guest::console::Stream;
use crate::guest::files::{Kind, OpenFile};
use crate::guest::process::Process;
use crate::guest::system::{PipeEnd, Signal};

const PIECE: usize = 1 << 16;
const BYTES_PER_TURN: usize = 4 << 20;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Direction {
    Read,
    Write,
}

impl Process {
    /// Transfers at `position`, or else at the file's own offset, which then moves.
    pub(super) async fn transfer(
        &mut self,
        direction: Direction,
        memory: &mut [u8],
        fd: Fd,
        buffers: Vec<Range<usize>>,
        mut position: Option<u64>,
    ) -> Result<u32, Error> {
        let file = self.descriptors.get(fd)?.clone();
        if !(if direction == Direction::Write { file.writable } else { file.readable }) {
            return Err(Errno::Badf.into());
        }
        let total: usize = buffers.iter().map(Range::len).sum();
        // Buffers may overlap, and so come to more than the result could say.
        u32::try_from(total).map_err(|_| Errno::Inval)?;
        if !file.is_seekable() && total > 0 {
            position.map_or(Ok(()), |_| Err(Errno::Spipe))?;
            if direction == Direction::Read {
                self.await_input(memory, &file).await?;
                self.until(memory, &file, |context| file.poll_readable(context)).await??;
            }
        }
        let mut done = 0;
        for piece in buffers.into_iter().flat_map(pieces) {
            let wanted = piece.len();
            let mut offset = position.unwrap_or_else(|| file.state.lock().offset);
            let moved = match direction {
                Direction::Read => self.read_piece(&file, offset, &mut memory[piece]),
                Direction::Write => {
                    self.write_piece(&file, &mut offset, memory, piece, total - done).await
                }
            };
            let moved = match moved {
                // What has been moved is reported first. The error will come again.
                Err(error) if done > 0 && error.downcast_ref().is_some() => break,
                moved => moved?,
            };
            offset = offset.saturating_add(moved as u64);
            match &mut position {
                Some(position) => *position = offset,
                None => file.state.lock().offset = offset,
            }
            done += moved;
            if moved < wanted {
                break;
            }
            if done % BYTES_PER_TURN < moved {
                self.take_turns(memory).await.map_err(Error::trap)?;
            }
        }
        Ok(u32::try_from(done)?)
    }

    /// With a seed, what a read gets must not depend on how the caller's input happens to arrive.
    pub(super) async fn await_input(
        &mut self,
        memory: &mut [u8],
        file: &OpenFile,
    ) -> Result<(), Error> {
        if let (Kind::Stream(console, Stream::Input, _), Some(_)) = (&file.kind, self.schedule()) {
            let block = poll_fn(|context| console.poll_whole_block(context));
            let arrived = self.wait_outside(memory, block).await.map_err(Error::trap)?;
            arrived.ok_or(Errno::Intr)?.map_err(|_| Errno::Io)?;
        }
        Ok(())
    }

    /// Waits until `poll` is ready, unless the file is set not to wait.
    pub(super) async fn until<T>(
        &mut self,
        memory: &mut [u8],
        file: &OpenFile,
        mut poll: impl FnMut(&mut Context<'_>) -> Poll<T>,
    ) -> Result<T, Error> {
        if let Poll::Ready(value) = poll_fn(|context| Poll::Ready(poll(context))).await {
            return Ok(value);
        }
        if file.state.lock().nonblocking {
            return Err(Errno::Again.into());
        }
        Ok(self.wait(memory, poll_fn(poll)).await.map_err(Error::trap)?.ok_or(Errno::Intr)?)
    }

    fn read_piece(
        &mut self,
        file: &OpenFile,
        offset: u64,
        buffer: &mut [u8],
    ) -> Result<usize, Error> {
        match &file.kind {
            Kind::Stored => return Ok(self.tree().read(file.node()?.ino, offset, buffer)?),
            Kind::Pipe(end) => return Ok(end.read(buffer)),
            Kind::Stream(console, ..) => return Ok(console.read(buffer)),
            Kind::Null => return Ok(0),
            Kind::Text(text) => {
                let mut rest = text.get(usize::try_from(offset)?..).unwrap_or_default();
                return Ok(std::io::Read::read(&mut rest, buffer).unwrap_or(0));
            }
            Kind::Zero => buffer.fill(0),
            Kind::Stale => return Err(Errno::Stale.into()),
            Kind::Random => self.member.system.world.fill_random(buffer).map_err(Error::trap)?,
        }
        Ok(buffer.len())
    }

    /// `left` is how much of the whole write is still to come, with this piece.
    async fn write_piece(
        &mut self,
        file: &OpenFile,
        offset: &mut u64,
        memory: &mut [u8],
        piece: Range<usize>,
        left: usize,
    ) -> Result<usize, Error> {
        let len = piece.len();
        match &file.kind {
            Kind::Stored => {
                let (ino, mut tree) = (file.node()?.ino, self.tree());
                if file.state.lock().append {
                    *offset = tree.stat(ino).size;
                }
                tree.write(ino, *offset, &memory[piece])?;
            }
            Kind::Pipe(end) => return self.write_pipe(file, end, memory, piece, left).await,
            Kind::Stream(console, stream, _) => {
                if let Some(event) =
                    console.with(|streams| streams.write(*stream, &memory[piece])).flatten()
                {
                    self.emit(memory, event).await.map_err(Error::trap)?;
                }
            }
            Kind::Text(_) => return Err(Errno::Acces.into()),
            Kind::Stale => return Err(Errno::Stale.into()),
            Kind::Null | Kind::Zero | Kind::Random => {}
        }
        Ok(len)
    }

    async fn write_pipe(
        &mut self,
        file: &OpenFile,
        end: &PipeEnd,
        memory: &mut [u8],
        piece: Range<usize>,
        left: usize,
    ) -> Result<usize, Error> {
        let mut done = 0;
        while done < piece.len() {
            let ready =
                self.until(memory, file, |context| file.poll_writable(context, left - done));
            let ready = match ready.await {
                Err(error) if done > 0 && error.downcast_ref().is_some() => break,
                ready => ready?,
            };
            if ready.hung_up {
                self.member.signals().raise(Signal::PIPE);
                self.member.heed_signals().await;
                return Err(Errno::Pipe.into());
            }
            done += end.write(&memory[piece.start + done..piece.end]);
        }
        Ok(done)
    }

    /// This call cannot take turns, so it checks the deadline as it goes.
    pub(super) fn fill_random(
        &mut self,
        memory: &mut [u8],
        span: Range<usize>,
    ) -> wasmtime::Result<()> {
        pieces(span).try_for_each(|piece| {
            self.member.system.world.fill_random(&mut memory[piece])?;
            self.enforce_deadline(memory)
        })
    }
}

fn pieces(span: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    span.clone().step_by(PIECE).map(move |start| start..span.end.min(start + PIECE))
}
