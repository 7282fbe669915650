//! Gives SQLite the host's file locks.
//!
//! On WASI it would lock a database by making a folder beside it. Then two readers shut each other
//! out, and a context that is trapped leaves its database locked for good.

use wasmtime::Result;

use super::interface::Strings;
use crate::setup::editor::Editor;

/// An open database's descriptor is at 12, and its lock at 16: 0 for none, then 1 for shared, 2 for
/// reserved and 4 for exclusive.
pub(super) fn apply(editor: &mut Editor, strings: &mut Strings) -> Result<()> {
    // Formats a request on the stack, and says whether the reply was `"done"`.
    editor.add(
        "host_grants",
        "PyArray_CanCastArrayTo",
        r#"(param $format i32) (param $file i32) (param $level i32) (result i32) (local $frame i32)
        (global.set 0 (local.tee $frame (i32.sub (global.get 0) (i32.const 144))))
        (i32.store offset=128 (local.get $frame) (i32.load offset=12 (local.get $file)))
        (i32.store offset=132 (local.get $frame) (local.get $level))
        (drop (call @host_door_call
            (local.get $frame)
            (call @snprintf (local.get $frame) (i32.const 128) (local.get $format) (i32.add (local.get $frame) (i32.const 128)))
            (local.get $frame)
            (i32.const 128)))
        (global.set 0 (i32.add (local.get $frame) (i32.const 144)))
        (i32.eq (i32.load8_u (local.get $frame)) (i32.const 34))"#,
    )?;

    let set_lock = strings.address_of(r#"{"set_lock":{"descriptor":%d,"level":%d}}"#);
    for (function, nothing_to_do) in [("dotlockLock", "le_u"), ("dotlockUnlock", "ge_u")] {
        // 5 is SQLITE_BUSY.
        let code = format!(
            "(param $file i32) (param $level i32) (result i32)
            (if (i32.{nothing_to_do} (local.get $level) (i32.load8_u offset=16 (local.get $file)))
                (then (return (i32.const 0))))
            (if (i32.eqz (call @host_grants (i32.const {set_lock}) (local.get $file) (local.get $level)))
                (then (return (i32.const 5))))
            (i32.store8 offset=16 (local.get $file) (local.get $level))
            (i32.const 0)"
        );
        editor.replace(function, &code)?;
    }

    let check = strings.address_of(r#"{"check_unreserved":%d}"#);
    let code = format!(
        "(param $file i32) (param $is_reserved i32) (result i32)
        (i32.store (local.get $is_reserved) (i32.or
            (i32.gt_u (i32.load8_u offset=16 (local.get $file)) (i32.const 1))
            (i32.eqz (call @host_grants (i32.const {check}) (local.get $file) (i32.const 0)))))
        (i32.const 0)"
    );
    editor.replace("dotlockCheckReservedLock", &code)
}
