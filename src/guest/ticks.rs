//! Enters a guest, and breaks in on it: every time slice or, with a seed, every slice of fuel.

use std::time::Duration;

use wasmtime::error::Context;
use wasmtime::{
    AsContextMut, Instance, InstancePre, Memory, Result, Store, TypedFunc, UpdateDeadline,
};

use super::End;
use super::process::Process;
use super::schedule::Schedule;
use super::system::System;
use super::threads::TIME_SLICE;

/// Tells a guest with threads that the running one has had its turn.
const TURN_BIT: u8 = 1 << 6;

/// A third of a millisecond of work, or so. Changing it changes what seeded sandboxes do.
const FUEL_SLICE: u64 = 1_000_000;

const UNLIMITED: u64 = 1 << 62;

/// Makes an instance that yields, and checks its limits, at every tick.
pub(super) async fn instantiate(
    module: &InstancePre<Process>,
    process: Process,
) -> Result<(Store<Process>, Instance, Memory)> {
    let mut store = Store::new(module.module().engine(), process);
    store.limiter_async(|process| process);
    store.set_epoch_deadline(UNLIMITED);
    if store.data().schedule().is_some() {
        store.set_fuel(UNLIMITED)?;
    }
    let instance = module.instantiate_async(&mut store).await?;
    let memory = instance.get_memory(&mut store, "memory").context("no memory is exported")?;
    let turn_flag = instance.get_global(&mut store, "turn_flag");
    store.epoch_deadline_callback(move |mut store| {
        if store.data().schedule().is_some_and(|schedule| !schedule.take_tick()) {
            return Ok(UpdateDeadline::Continue(1));
        }
        count_fuel(&mut store)?;
        let address = turn_flag.and_then(|flag| flag.get(&mut store).i32()).filter(|it| *it != 0);
        let (bytes, process) = memory.data_and_store_mut(&mut store);
        let (is_slice_over, next) = process.on_tick(bytes)?;
        let address = address.filter(|_| is_slice_over);
        if let Some(byte) = address.and_then(|at| bytes.get_mut(at.cast_unsigned() as usize)) {
            *byte |= TURN_BIT;
        }
        Ok(next)
    });
    Ok((store, instance, memory))
}

/// Calls an export, which is first broken in on after so many `ticks` of the wall clock.
pub(super) async fn enter(
    store: &mut Store<Process>,
    export: &TypedFunc<(), ()>,
    ticks: u64,
) -> Result<()> {
    let Some(schedule) = store.data().schedule() else {
        store.set_epoch_deadline(ticks);
        return export.call_async(store, ()).await;
    };
    schedule.take_tick();
    // Only a call's first process is sure to end with it. The others are checked between turns.
    let limit = schedule.fuel_left().filter(|_| store.data().generation == 0);
    let fuel = limit.map_or(UNLIMITED, |left| left.saturating_add(1).min(UNLIMITED));
    store.set_fuel(fuel)?;
    store.fuel_async_yield_interval(Some(FUEL_SLICE))?;
    store.set_epoch_deadline(1);
    let process = store.data_mut();
    (process.fuel, process.slice_began) = (fuel, process.member.cpu.seen());
    let called = export.call_async(&mut *store, ()).await;
    count_fuel(store).and(called)
}

/// Moves a seeded sandbox's clock on by what this guest has burnt since it was last counted.
pub(super) fn count_fuel(mut store: impl AsContextMut<Data = Process>) -> Result<()> {
    let mut store = store.as_context_mut();
    if store.data().schedule().is_some() {
        let left = store.get_fuel()?;
        let burnt = std::mem::replace(&mut store.data_mut().fuel, left).saturating_sub(left);
        store.data().member.cpu.add_fuel(burnt);
        store.data().schedule().inspect(|schedule| schedule.burn(burnt));
    }
    Ok(())
}

/// Runs a call's first process, unless the call runs out of fuel.
pub(super) async fn within_fuel(system: &System, first: impl Future<Output = End>) -> End {
    let Some(schedule) = system.world.schedule() else { return first.await };
    let end = tokio::select! {
        biased;
        () = schedule.out_of_fuel() => End::OutOfFuel,
        end = first => end,
    };
    if schedule.is_overdrawn() { End::OutOfFuel } else { end }
}

impl Process {
    /// Says whether its threads are to change places, and what it is to do next.
    fn on_tick(&mut self, memory: &mut [u8]) -> Result<(bool, UpdateDeadline)> {
        self.enforce_deadline(memory)?;
        self.enforce_memory_limit()?;
        let Some(is_overdrawn) = self.schedule().map(Schedule::is_overdrawn) else {
            // One that has mostly been waiting just goes on.
            if !self.has_used(TIME_SLICE / 2) {
                return Ok((true, UpdateDeadline::Continue(1)));
            }
            let others = Box::pin(self.member.system.clone().stand_aside());
            return Ok((true, UpdateDeadline::YieldCustom(1, others)));
        };
        if is_overdrawn {
            return Ok((false, UpdateDeadline::YieldCustom(1, Box::pin(Schedule::give_way()))));
        }
        Ok((self.has_used(TIME_SLICE), UpdateDeadline::Continue(1)))
    }

    /// If so, its next slice begins.
    fn has_used(&mut self, slice: Duration) -> bool {
        let cpu_time = self.member.cpu.seen();
        let has_used = cpu_time >= self.slice_began + slice;
        if has_used {
            self.slice_began = cpu_time;
        }
        has_used
    }
}
