//! Reads and writes, of files and devices.
//!
//! A large transfer goes a piece at a time, taking turns between pieces. It is not cut short as a
//! pipe's may be, because programs do not expect that of a file.

use std::ops::Range;

use bytes::Bytes;
use tokio::io::AsyncReadExt;
use wasmtime_wasi::p1::types::{Errno, Error, Fd};

use crate::guest::Event;
use crate::guest::process::Process;
use crate::vfs::{Device, Ino};

const PIECE: usize = 1 << 16;
const BYTES_PER_TURN: usize = 4 << 20;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Direction {
    Read,
    Write,
}

impl Process {
    /// Transfers at `position`, or else at the descriptor's own offset, which then moves.
    pub(super) async fn transfer(
        &mut self,
        direction: Direction,
        memory: &mut [u8],
        fd: Fd,
        buffers: Vec<Range<usize>>,
        position: Option<u64>,
    ) -> Result<u32, Error> {
        let writing = direction == Direction::Write;
        let file = self.descriptors.get(fd)?;
        if !(if writing { file.writable } else { file.readable }) {
            return Err(Errno::Badf.into());
        }
        let (ino, device, append) = (file.ino, file.device, writing && file.append);
        let mut offset = position.unwrap_or(file.offset);
        let mut done = 0;
        for piece in buffers.into_iter().flat_map(pieces) {
            let wanted = piece.len();
            let moved = match (device, direction) {
                (Some(device), Direction::Read) => self.read_device(device, memory, piece).await,
                (Some(device), Direction::Write) => self.write_device(device, memory, piece).await,
                (None, Direction::Read) => {
                    self.tree.lock().read(ino, offset, &mut memory[piece]).map_err(Error::from)
                }
                (None, Direction::Write) => {
                    self.write_file(ino, &mut offset, append, &memory[piece])
                }
            };
            let moved = match moved {
                // What has been moved is reported first. The error will come again.
                Err(error) if done > 0 && error.downcast_ref().is_some() => break,
                moved => moved?,
            };
            offset = offset.saturating_add(moved as u64);
            done += moved;
            // Waiting for more input would hold back what has arrived.
            if moved < wanted || device == Some(Device::Stdin) {
                break;
            }
            if done % BYTES_PER_TURN < moved {
                self.take_turns(memory).await.map_err(Error::trap)?;
            }
        }
        if position.is_none() {
            self.descriptors.get(fd)?.offset = offset;
        }
        Ok(u32::try_from(done)?)
    }

    fn write_file(
        &self,
        ino: Ino,
        offset: &mut u64,
        append: bool,
        data: &[u8],
    ) -> Result<usize, Error> {
        let mut tree = self.tree.lock();
        if append {
            *offset = tree.stat(ino).size;
        }
        tree.write(ino, *offset, data)?;
        Ok(data.len())
    }

    async fn read_device(
        &mut self,
        device: Device,
        memory: &mut [u8],
        span: Range<usize>,
    ) -> Result<usize, Error> {
        let len = span.len();
        match device {
            Device::Null => return Ok(0),
            Device::Stdin => return self.read_stdin(memory, span).await,
            Device::Zero => memory[span].fill(0),
            Device::Random => self.world.fill_random(&mut memory[span]).map_err(Error::trap)?,
            Device::Stdout | Device::Stderr => return Err(Errno::Badf.into()),
        }
        Ok(len)
    }

    async fn read_stdin(&mut self, memory: &mut [u8], span: Range<usize>) -> Result<usize, Error> {
        let Some(mut stdin) = self.call().stdin.take() else { return Ok(0) };
        let mut buffer = vec![0; span.len()];
        let read = self.wait(memory, stdin.read(&mut buffer)).await.map_err(Error::trap)?;
        self.call().stdin = Some(stdin);
        let len = read.ok_or(Errno::Intr)?.map_err(|_| Errno::Io)?;
        memory[span][..len].copy_from_slice(&buffer[..len]);
        Ok(len)
    }

    async fn write_device(
        &mut self,
        device: Device,
        memory: &mut [u8],
        span: Range<usize>,
    ) -> Result<usize, Error> {
        let (call, len) = (self.call(), span.len());
        let (capture, event): (_, fn(Bytes) -> Event) = match device {
            Device::Stdout => (&mut call.stdout, Event::Stdout),
            Device::Stderr => (&mut call.stderr, Event::Stderr),
            Device::Null | Device::Zero | Device::Random => return Ok(len),
            Device::Stdin => return Err(Errno::Badf.into()),
        };
        capture.push(&memory[span.clone()]);
        if call.events.is_some() {
            let event = event(Bytes::copy_from_slice(&memory[span]));
            self.emit(memory, event).await.map_err(Error::trap)?;
        }
        Ok(len)
    }

    /// This call cannot take turns, so it checks the deadline as it goes.
    pub(super) fn fill_random(
        &mut self,
        memory: &mut [u8],
        span: Range<usize>,
    ) -> wasmtime::Result<()> {
        pieces(span).try_for_each(|piece| {
            self.world.fill_random(&mut memory[piece])?;
            self.enforce_deadline(memory)
        })
    }
}

fn pieces(span: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    span.clone().step_by(PIECE).map(move |start| start..span.end.min(start + PIECE))
}
