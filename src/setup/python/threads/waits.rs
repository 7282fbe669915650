//! Sends the waits of locks, sleeps and transfers to the scheduler.

use wasmtime::Result;

use super::{IS_SHARING, LAST_SIGNALLED, POLL, SEMAPHORE};
use crate::setup::editor::Editor;

pub(super) fn apply(editor: &mut Editor) -> Result<()> {
    wait_for_semaphores(editor)?;
    wait_for_descriptors(editor)
}

/// Every lock, event and queue waits on a semaphore of the thread's own. One has its condition
/// variable at 24 and its count at 72.
fn wait_for_semaphores(editor: &mut Editor) -> Result<()> {
    // -2 is a timeout, and -3 an interruption.
    let code = format!(
        "(param $it i32) (param $timeout i64) (result i32) (local $answer i32)
        (block (br_if 0 (i32.load offset=72 (local.get $it)))
            (local.set $answer (call @wait_in_turn (i32.const {SEMAPHORE}) (local.get $it)
                (i32.wrap_i64 (local.get $timeout))
                (i32.wrap_i64 (i64.shr_u (local.get $timeout) (i64.const 32)))
                (i32.const 0)))
            (br_if 0 (i32.load offset=72 (local.get $it)))
            (return (select (i32.const -3) (i32.const -2) (local.get $answer))))
        (i32.store offset=72 (local.get $it) (i32.sub (i32.load offset=72 (local.get $it)) (i32.const 1)))
        (i32.const 0)"
    );
    editor.replace("_PySemaphore_Wait", &code)?;
    // A lock is handed straight to a thread that has waited this long. That may be one that cannot run
    // until the thread above it has had the lock, so it is left until the thread is being starved.
    editor.edit("_PyMutex_LockTimed", "[I64Const]; I64Add", "i64.const 500_000_000")?;
    // Lists the semaphore for the scheduler, with the link in its idle condition variable.
    let code = format!(
        "(param $condition i32) (result i32)
        (i32.store offset=44 (local.get $condition) (i32.load (i32.const {LAST_SIGNALLED})))
        (i32.store (i32.const {LAST_SIGNALLED}) (i32.sub (local.get $condition) (i32.const 24)))
        (i32.const 0)"
    );
    editor.add("list_signalled", "pthread_cond_signal", &code)?;
    ["_PySemaphore_Wakeup", "_PyParkingLot_Unpark", "_PyParkingLot_UnparkAll"].iter().try_for_each(
        |function| editor.edit(function, "[Call pthread_cond_signal]", "call @list_signalled"),
    )
}

/// With no other thread, sleeping, polling, reading and writing go straight to the host.
fn wait_for_descriptors(editor: &mut Editor) -> Result<()> {
    let arguments = "(local.get 0) (local.get 1) (local.get 2) (local.get 3)";
    let code = format!(
        "(param i32 i32 i32 i32) (result i32)
        (block (br_if 0 (i32.load (i32.const {IS_SHARING})))
            (return (call @original___wasi_poll_oneoff {arguments})))
        (call @wait_in_turn (i32.const {POLL}) {arguments})"
    );
    editor.replace("__wasi_poll_oneoff", &code)?;

    // True of a pipe or a stream that is set to block and has `$right`.
    let code = format!(
        "(param $fd i32) (param $right i32) (result i32) (local $frame i32)
        (if (i32.eqz (i32.load (i32.const {IS_SHARING}))) (then (return (i32.const 0))))
        (local.set $frame (i32.sub (global.get 0) (i32.const 32)))
        (if (call @__wasi_fd_fdstat_get (local.get $fd) (local.get $frame)) (then (return (i32.const 0))))
        (if (i32.load8_u (local.get $frame)) (then (return (i32.const 0))))
        (if (i32.and (i32.load8_u offset=2 (local.get $frame)) (i32.const 4)) (then (return (i32.const 0))))
        (i32.and (i32.load offset=8 (local.get $frame)) (local.get $right))"
    );
    editor.add("may_block", "__wasi_fd_fdstat_get", &code)?;

    // It first polls along with a clock that is due, so that a `print` is not split by a switch.
    let (events, count) = ("(i32.add (local.get $frame) (i32.const 96))", 160);
    let code = format!(
        "(param $fd i32) (param $event i32) (result i32) (local $frame i32) (local $count i32) (local $answer i32)
        (global.set 0 (local.tee $frame (i32.sub (global.get 0) (i32.const 176))))
        (local.set $count (i32.add (local.get $frame) (i32.const {count})))
        (memory.fill (local.get $frame) (i32.const 0) (i32.const 176))
        (i32.store offset=8 (local.get $frame) (local.get $event))
        (i32.store offset=16 (local.get $frame) (local.get $fd))
        (drop (call @original___wasi_poll_oneoff (local.get $frame) {events} (i32.const 2) (local.get $count)))
        (block (br_if 0 (i32.eq (i32.load (local.get $count)) (i32.const 2)))
            (local.set $answer
                (call @wait_in_turn (i32.const {POLL}) (local.get $frame) {events} (i32.const 1) (local.get $count))))
        (global.set 0 (i32.add (local.get $frame) (i32.const 176)))
        (local.get $answer)"
    );
    editor.add("wait_until_ready", "__wasi_fd_fdstat_get", &code)?;

    let code = format!(
        "(param i32 i32 i32 i32) (result i32) (local $answer i32)
        (block (br_if 0 (i32.eqz (call @may_block (local.get 0) (i32.const 2))))
            (br_if 0 (i32.eqz (i32.load offset=4 (local.get 1))))
            (br_if 0 (i32.eqz (local.tee $answer (call @wait_until_ready (local.get 0) (i32.const 1)))))
            (return (local.get $answer)))
        (call @__wasi_fd_read {arguments})"
    );
    editor.add("read_in_turn", "__wasi_fd_read", &code)?;
    editor.edit("read", "[Call __wasi_fd_read]", "call @read_in_turn")?;

    // A pipe that is ready has room for 4096 bytes. `write` passes one buffer, and does not look at it again.
    let code = format!(
        "(param $fd i32) (param $buffer i32) (param i32) (param $written i32) (result i32)
        (local $left i32) (local $done i32) (local $answer i32)
        (block (br_if 0 (call @may_block (local.get $fd) (i32.const 64)))
            (return (call @__wasi_fd_write {arguments})))
        (local.set $left (i32.load offset=4 (local.get $buffer)))
        (block $ended (loop $next
            (br_if $ended (i32.eqz (local.get $left)))
            (br_if $ended (local.tee $answer (call @wait_until_ready (local.get $fd) (i32.const 2))))
            (i32.store offset=4 (local.get $buffer)
                (select (local.get $left) (i32.const 4096) (i32.lt_u (local.get $left) (i32.const 4096))))
            (br_if $ended (local.tee $answer (call @__wasi_fd_write {arguments})))
            (i32.store (local.get $buffer) (i32.add (i32.load (local.get $buffer)) (i32.load (local.get $written))))
            (local.set $done (i32.add (local.get $done) (i32.load (local.get $written))))
            (local.set $left (i32.sub (local.get $left) (i32.load (local.get $written))))
            (br $next)))
        (i32.store (local.get $written) (local.get $done))
        (select (i32.const 0) (local.get $answer) (local.get $done))"
    );
    editor.add("write_in_turn", "__wasi_fd_write", &code)?;
    editor.edit("write", "[Call __wasi_fd_write]", "call @write_in_turn")
}
