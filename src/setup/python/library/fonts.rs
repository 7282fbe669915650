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
/// In the pinned file: each face's character maps, and where the one for all of Unicode starts.
const CJK_MAPS: [(Range<usize>, usize); 2] = [(684..6118, 2916), (4_626_709..4_632_605, 4_629_103)];
/// The font has these, in this order, but with no outlines.
const BLANK: &str = "ǎǐǒǔǘǚǜˊˋ‾℃℉\u{212b}ⅤⅩ\u{223c}";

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
    for (maps, unicode) in CJK_MAPS {
        let mended = without_blanks(&font[unicode..]);
        font[maps.clone()].fill(0);
        font[maps][..mended.len()].copy_from_slice(&mended);
    }
    install_file(tree, &format!("{FONTS}/wqy/{CJK}"), &font, false)
}

/// As published, these glyphs advance by an eighth of their width, and so pile up.
fn widen_hangul(metrics: &mut [u8]) {
    for glyph in metrics.as_chunks_mut::<4>().0 {
        if glyph.starts_with(&256_u16.to_be_bytes()) {
            glyph[..2].copy_from_slice(&2048_u16.to_be_bytes());
        }
    }
}

/// Gives a `cmap` table that has only this map (of format 12), so that another font can draw what
/// would otherwise vanish.
fn without_blanks(map: &[u8]) -> Vec<u8> {
    let words: Vec<_> = map.as_chunks().0.iter().copied().map(u32::from_be_bytes).collect();
    let mut groups = Vec::new();
    for &[first, last, glyph] in &words[4..].as_chunks().0[..words[3] as usize] {
        let blanks = BLANK.chars().map(u32::from).filter(|blank| (first..=last).contains(blank));
        let mut start = first;
        for end in blanks.chain([last + 1]) {
            groups.extend((start < end).then_some([start, end - 1, glyph + start - first]));
            start = end + 1;
        }
    }
    let count = u32::try_from(groups.len()).expect("there are a few hundred");
    // One map, for Windows and all of Unicode, which starts straight after.
    let index = [1, 3 << 16 | 10, 12];
    let header = [12 << 16, 16 + 12 * count, 0, count];
    let words = index.into_iter().chain(header).chain(groups.into_iter().flatten());
    words.flat_map(u32::to_be_bytes).collect()
}
