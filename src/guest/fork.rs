//! Copies an interpreter into a new process. Its call stack cannot be copied, so the child starts
//! from an export of its own.

use std::ops::Range;

use wasmtime_wasi::p1::types::Errno;

use super::Interpreter;
use super::life::Start;
use super::messages::Reply;
use super::process::Process;
use super::system::Pid;

const PAGES_PER_TURN: usize = 1024;

impl Process {
    pub(super) async fn fork_interpreter(&mut self, memory: &[u8]) -> Result<Pid, Errno> {
        let image = self.driver.image.clone().ok_or(Errno::Nosys)?;
        let mut process = self.child(self.descriptors.clone())?;
        process.driver.work = Some(Reply::Done);
        let pid = process.member.pid;
        let copy = async {
            let mut child = Interpreter::new(&image, process, memory.len()).await.ok()?;
            let pages = self.memory.pages_unlike_image(memory);
            copy_pages(memory, &pages, &mut child).await.then_some(child)
        };
        let Some(child) = copy.await else {
            let _ = self.member.reap(pid.cast_signed());
            return Err(Errno::Nomem);
        };
        Start::Copied(child).detach();
        Ok(pid)
    }
}

/// Says whether they fit the memory limit. Pages that are left alone stay shared with the image.
async fn copy_pages(memory: &[u8], pages: &[Range<usize>], child: &mut Interpreter) -> bool {
    for pages in pages.chunks(PAGES_PER_TURN) {
        let (copy, process) = child.memory_and_process();
        let differs =
            |page: &&Range<usize>| copy[page.start..page.end] != memory[page.start..page.end];
        let pages: Vec<_> = pages.iter().filter(differs).cloned().collect();
        let bytes = pages.iter().map(|page| page.len() as u64).sum();
        let room = process.room_on_node(bytes).await;
        if !room.is_some_and(|_held| process.memory.add_copied(bytes)) {
            return false;
        }
        pages.into_iter().for_each(|page| copy[page.clone()].copy_from_slice(&memory[page]));
        // How many pages there are to look at is the kernel's affair.
        process.member.system.world.wait_outside(tokio::task::yield_now()).await;
    }
    true
}
