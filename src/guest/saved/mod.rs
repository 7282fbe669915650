//! A context between cells, as a value in the store. Its call stack is empty then, so its memory,
//! its entry in the process table and its open files are all of it.

mod memory;
mod segments;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::io;
use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use wasmtime::{Global, Val};

use self::memory::SavedMemory;
use self::segments::Segment;
pub use self::segments::Segments;
use super::console::Console;
use super::files::{OpenInodes, Reopening, Replacement, SavedDescriptors};
use super::pagemap::own_pages;
use super::process::Process;
use super::system::{Pipe, SavedProcesses};
use super::{Image, Interpreter, System, executor, mapping};
use crate::store::{Batch, Blob, Link, Links, damaged};

/// Part of the store's format.
#[derive(Serialize, Deserialize)]
struct Root {
    memory: Link,
    /// The only global that is not back at its first value between cells.
    turn_flag: Option<i32>,
    processes: SavedProcesses,
    descriptors: SavedDescriptors,
}

pub struct SavedInterpreter {
    pub root: Blob,
    /// What it will count against `limits.memory` as soon as it is loaded.
    pub growth: u64,
    pub open_inodes: OpenInodes,
    memory: Version,
    lineage: LastSaved,
}

/// A memory, and how many cells had run when it was saved.
type Version = (Arc<SavedMemory>, u64);
type LastSaved = Arc<Mutex<Option<Version>>>;

/// Ties an interpreter to its last saved memory, which the pages that are not its own still equal.
#[derive(Default)]
pub(super) struct Lineage {
    pub cells: u64,
    last: LastSaved,
    /// Those that it has mapped, which others can share for as long as they are held.
    _segments: Vec<Arc<Segment>>,
}

impl SavedInterpreter {
    /// Says that its batch has committed, so that later saves can build on it.
    pub fn confirm(self) {
        *self.lineage.lock() = Some(self.memory);
    }
}

/// Loads one sandbox's contexts. It blocks.
pub struct Loading<'a> {
    system: &'a Arc<System>,
    segments: &'a Segments,
    ancestor: &'a str,
    pipes: HashMap<u64, Arc<Pipe>>,
}

impl Interpreter {
    /// It blocks.
    pub fn save(&mut self, batch: &mut Batch) -> io::Result<SavedInterpreter> {
        let turn_flag = self.turn_flag().and_then(|flag| flag.get(&mut self.store).i32());
        let (process, bytes) = (self.store.data(), self.memory.data(&self.store));
        let (cells, last) = (self.lineage.cells, self.lineage.last.lock().clone());
        let memory = match last {
            Some((memory, saved_after)) if saved_after == cells => memory,
            last => {
                let last = last.as_ref().map(|(memory, _)| &**memory);
                let suspects = memory::suspects(own_pages(bytes), &process.memory.mapped);
                SavedMemory::save(bytes, self.image(), suspects, last, batch)?.into()
            }
        };
        let mut links = Links::default();
        let root = Root {
            memory: links.add(memory.root.clone()),
            turn_flag,
            processes: SavedProcesses::of(&process.member),
            descriptors: SavedDescriptors::of(&process.descriptors, batch, &mut links)?,
        };
        Ok(SavedInterpreter {
            root: batch.node(&root, links)?,
            growth: (memory.len - self.image().memory_len) as u64,
            open_inodes: root.descriptors.open_inodes(),
            memory: (memory, cells),
            lineage: self.lineage.last.clone(),
        })
    }

    /// Lays out the memory that has just been saved, so that even its first fork need only map it.
    pub fn prepare_forks(&self, segments: &Segments, ancestor: &str) -> io::Result<()> {
        let last = self.lineage.last.lock().clone();
        let Some((memory, _)) = last.filter(|last| last.1 == self.lineage.cells) else {
            return Ok(());
        };
        memory.parts(self.image()).filter(|part| part.is_worth_mapping()).try_for_each(|part| {
            let bytes = &self.memory.data(&self.store)[part.range.clone()];
            segments.find_or_add(ancestor, &part, || Ok(bytes)).map(drop)
        })
    }

    fn image(&self) -> &Image {
        self.store.data().driver.image.as_ref().expect("an interpreter has an image")
    }

    fn turn_flag(&mut self) -> Option<Global> {
        self.instance.get_global(&mut self.store, "turn_flag")
    }
}

impl<'a> Loading<'a> {
    pub fn new(system: &'a Arc<System>, segments: &'a Segments, ancestor: &'a str) -> Self {
        Self { system, segments, ancestor, pipes: HashMap::new() }
    }

    pub fn load(
        &mut self,
        root: &Blob,
        image: &Arc<Image>,
        replacement: Option<&Replacement>,
    ) -> io::Result<Interpreter> {
        let (Root { memory, turn_flag, processes, descriptors }, links) = root.open()?;
        let memory = Arc::new(SavedMemory::load(links.get(memory)?)?);
        if memory.len < image.memory_len {
            return Err(damaged("a saved memory is smaller than its image"));
        }
        let (system, console) = (self.system, Console::default());
        let membership = processes.restore(system);
        let (links, pipes) = (&links, &mut self.pipes);
        let descriptors = descriptors.reopen(Reopening {
            system,
            console: &console,
            links,
            pipes,
            replacement,
        })?;
        let process = Process::new(membership, Arc::default(), console, descriptors);
        let starting = Interpreter::new(image, process, memory.len);
        let mut interpreter = executor().handle().block_on(starting).map_err(io::Error::other)?;

        if let Some((flag, value)) = interpreter.turn_flag().zip(turn_flag) {
            flag.set(&mut interpreter.store, Val::I32(value)).map_err(io::Error::other)?;
        }
        let _segments = self.fill(&mut interpreter, &memory, image)?;
        interpreter.store.data_mut().memory.count_as_grown(image.memory_len);
        interpreter.lineage =
            Lineage { cells: 0, last: Arc::new(Some((memory, 0)).into()), _segments };
        Ok(interpreter)
    }

    /// Copies small differences from the image, and maps large ones.
    fn fill(
        &self,
        Interpreter { store, memory, .. }: &mut Interpreter,
        saved: &SavedMemory,
        image: &Image,
    ) -> io::Result<Vec<Arc<Segment>>> {
        let mut segments = Vec::new();
        for part in saved.parts(image) {
            // Mapping only saves memory, so without room on the disk a part is copied too.
            let segment = Some(&part).filter(|part| part.is_worth_mapping());
            let segment = segment.and_then(|part| {
                self.segments.find_or_add(self.ancestor, part, || part.whole()).ok()
            });
            if let Some(segment) = &segment {
                mapping::map_file(store, *memory, part.range.clone(), &segment.open()?)
                    .map_err(io::Error::other)?;
                store.data_mut().memory.mapped.push(part.range.clone());
            }
            let bytes = &mut memory.data_mut(&mut *store)[part.range.clone()];
            part.patch(bytes, segment.as_ref().map(|segment| &segment.outline))?;
            segments.extend(segment);
        }
        Ok(segments)
    }
}
