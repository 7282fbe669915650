//! Answers a guest that asks for memory: first by its sandbox's limit, and then by its node's budget.

use std::sync::atomic::Ordering::Relaxed;

use wasmtime::{ResourceLimiterAsync, Result};

use super::capacity::{Claim, Need};
use super::process::{Process, alarm};

const SMALL_PROCESS: u64 = 4 << 20;

#[async_trait::async_trait]
impl ResourceLimiterAsync for Process {
    async fn memory_growing(
        &mut self,
        current: usize,
        desired: usize,
        _maximum: Option<usize>,
    ) -> Result<bool> {
        if !self.memory.is_limited() {
            return Ok(true);
        }
        if !self.memory.may_grow(current, desired) {
            return Ok(false);
        }
        let room = self.room_on_node((desired - current) as u64).await;
        // Another of the sandbox's processes may have grown meanwhile.
        Ok(room.is_some_and(|_held| self.memory.grow_if_it_may(current, desired)))
    }

    async fn table_growing(&mut self, _: usize, _: usize, _: Option<usize>) -> Result<bool> {
        Ok(!self.memory.is_limited())
    }
}

impl Process {
    pub(super) async fn room_on_node(&mut self, bytes: u64) -> Option<Claim> {
        let (system, deadline) = (&self.member.system, &self.driver.deadline);
        let capacity = system.memory.capacity();
        let is_of_small_process = self.member.memory.load(Relaxed) + bytes <= SMALL_PROCESS;
        let need =
            Need::Growth { bytes, footprint: system.memory.load().bytes, is_of_small_process };
        if let Some(room) = capacity.try_take(need) {
            return Some(room);
        }
        let waiting = async {
            tokio::select! {
                biased;
                room = capacity.take(need) => room,
                () = alarm(deadline.as_ref()) => None,
            }
        };
        let room = system.world.wait_outside(waiting).await;
        if room.is_none() {
            system.note_refusal();
        }
        room
    }
}
