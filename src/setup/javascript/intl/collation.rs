//! Takes the collation tables out of the Rust source that they are published in.
//!
//! Each record becomes `collation/KIND/NUMBER`: its numbers and byte strings in order, each as a
//! 32-bit length and then its bytes, padded to a multiple of four. `collation/KIND/index` is the
//! trie that gives a locale's record.

use wasmtime::error::Context;
use wasmtime::{Result, ensure};

use super::Files;
use crate::setup::Job;
use crate::setup::javascript::archives::{each_packed_file, read};

const RECORD: &str = "icu::collator::provider::Collation";
const NO_BYTES: &str = "ZeroVec::new()";

pub(super) fn lay_out(job: &Job) -> Result<Files> {
    let mut files = Files::new();
    each_packed_file(job.input("collation")?, |path, file| {
        let kind = path.strip_prefix("data/collation_");
        let Some(kind) = kind.and_then(|name| name.strip_suffix("_v1.rs.data")) else {
            return Ok(());
        };
        for line in String::from_utf8(read(file)?)?.lines().map(str::trim_start) {
            let Some((name, value)) = line.split_once(" = ") else { continue };
            if name.starts_with("const TRIE") {
                files.insert(format!("collation/{kind}/index"), fields(value)?);
            } else if name.starts_with("const VALUES") || name.contains("const SINGLETON") {
                for (number, record) in value.split(RECORD).skip(1).enumerate() {
                    files.insert(format!("collation/{kind}/{number}"), fields(record)?);
                }
            }
        }
        Ok(())
    })?;
    ensure!(files.contains_key("collation/root/0"), "the collation data has no root table");
    Ok(files)
}

/// Packs the byte strings of an expression, and the numbers that it gives to named fields.
fn fields(mut source: &str) -> Result<Vec<u8>> {
    let mut packed = Vec::new();
    while !source.is_empty() {
        let field;
        if let Some(rest) = source.strip_prefix("b\"") {
            (field, source) = byte_string(rest).context("a byte string is malformed")?;
        } else if let Some(rest) = source.strip_prefix(NO_BYTES) {
            (field, source) = (Vec::new(), rest);
        } else if let Some((digits, rest)) = source.strip_prefix(": ").and_then(leading_digits) {
            (field, source) = (digits.parse::<u32>()?.to_le_bytes().into(), rest);
        } else {
            source = &source[1..];
            continue;
        }
        packed.extend(u32::try_from(field.len())?.to_le_bytes());
        packed.extend(field);
        packed.resize(packed.len().next_multiple_of(4), 0);
    }
    Ok(packed)
}

fn leading_digits(source: &str) -> Option<(&str, &str)> {
    let end = source.find(|it: char| !it.is_ascii_digit())?;
    (end > 0).then(|| source.split_at(end))
}

/// Reads up to the closing quote, and also gives what follows it.
fn byte_string(source: &str) -> Option<(Vec<u8>, &str)> {
    let (mut bytes, mut rest) = (Vec::new(), source.as_bytes());
    loop {
        let (byte, length) = match rest {
            [b'"', after @ ..] => return Some((bytes, &source[source.len() - after.len()..])),
            [b'\\', b'x', high, low, ..] => (hex::decode([*high, *low]).ok()?[0], 4),
            [b'\\', b'0', ..] => (0, 2),
            [b'\\', b't', ..] => (b'\t', 2),
            [b'\\', b'n', ..] => (b'\n', 2),
            [b'\\', b'r', ..] => (b'\r', 2),
            [b'\\', byte, ..] => (*byte, 2),
            [byte, ..] => (*byte, 1),
            [] => return None,
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
}
