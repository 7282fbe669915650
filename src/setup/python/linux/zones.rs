//! Gives libc a local time zone. Its own code knows only UTC.

use wasmtime::Result;

use super::ZONE;
use crate::setup::editor::Editor;

/// The calendar repeats every 400 years, and so does a zone's last rule.
const CYCLE: u64 = 146_097 * 86_400;

/// `_belljar/linux/zones.py` makes the table, and describes it.
pub(super) fn apply(editor: &mut Editor) -> Result<()> {
    let answers = [("is_summer", 16), ("offset", 20), ("other_offset", 24), ("name", 28)]
        .map(|(answer, field)| {
            format!(
                "(if (local.get ${answer}) (then
                    (i32.store (local.get ${answer}) (i32.load offset={field} (local.get $period)))))"
            )
        })
        .concat();
    let code = format!(
        "(param $time i64) (param $is_local i32)
        (param $is_summer i32) (param $offset i32) (param $other_offset i32) (param $name i32)
        (local $table i32) (local $period i32) (local $count i32) (local $half i32) (local $middle i32) (local $past i64)
        (if (i32.eqz (local.tee $table (i32.load (i32.const {ZONE})))) (then (return
            (call @original___secs_to_zone (local.get $time) (local.get $is_local)
                (local.get $is_summer) (local.get $offset) (local.get $other_offset) (local.get $name)))))
        (local.set $past (i64.sub (local.get $time) (i64.load (local.get $table))))
        (if (i64.gt_s (local.get $past) (i64.const 0)) (then (local.set $time
            (i64.add (i64.load (local.get $table)) (i64.rem_u (local.get $past) (i64.const {CYCLE}))))))
        (local.set $count (i32.load offset=8 (local.get $table)))
        (local.set $period (i32.add (local.get $table) (i32.const 16)))
        (block $found (loop $halve
            (br_if $found (i32.eqz (local.tee $half (i32.shr_u (local.get $count) (i32.const 1)))))
            (local.set $middle (i32.add (local.get $period) (i32.mul (local.get $half) (i32.const 32))))
            (if (i64.ge_s (local.get $time)
                    (i64.load (i32.add (local.get $middle) (i32.mul (local.get $is_local) (i32.const 8)))))
                (then (local.set $period (local.get $middle))))
            (local.set $count (i32.sub (local.get $count) (local.get $half)))
            (br $halve)))
        {answers}"
    );
    editor.replace("__secs_to_zone", &code)
}
