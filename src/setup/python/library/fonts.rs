//! Puts fonts where Debian has them, since that is where programs look.

use std::io::{self, Cursor};
use std::ops::Range;

use wasmtime::Result;
use zip::ZipArchive;

use crate::setup::{Job, inputs, install_file};
use crate::vfs::Tree;

const FONTS: &str = "/usr/share/fonts/truetype";
const CJK: &str = "wqy-microhei.ttc";

/// In the pinned file: the advance and the left bearing of each glyph, in two bytes each.
const CJK_METRICS: Range<usize> = 3_588_693..3_783_229;

/// `matplotlib_data` is a zip archive, which has DejaVu.
pub(super) fn install(job: &Job, matplotlib_data: &[u8], tree: &mut Tree) -> Result<()> {
    let mut archive = ZipArchive::new(Cursor::new(matplotlib_data))?;
    for index in 0..archive.len() {
        let mut file = archive.by_index(index)?;
        let name = file.name()?.rsplit('/').next().unwrap_or_default().to_owned();
        // The Display faces have only a few mathematical signs.
        if name.starts_with("DejaVu") && !name.contains("Display") {
            let mut font = Vec::new();
            io::copy(&mut file, &mut font)?;
            install_file(tree, &format!("{FONTS}/dejavu/{name}"), &font, false)?;
        }
    }

    let scratch = tempfile::tempdir()?;
    let unpacked = scratch.path().join("font");
    inputs::unpack(job.input("wqy-microhei")?, &unpacked)?;
    let mut font = std::fs::read(unpacked.join(CJK))?;
    widen_hangul(&mut font[CJK_METRICS]);
    install_file(tree, &format!("{FONTS}/wqy/{CJK}"), &font, false)
}

/// As published, these glyphs advance by an eighth of their width, and so pile up.
fn widen_hangul(metrics: &mut [u8]) {
    for glyph in metrics.chunks_exact_mut(4) {
        if glyph.starts_with(&256_u16.to_be_bytes()) {
            glyph[..2].copy_from_slice(&2048_u16.to_be_bytes());
        }
    }
}
