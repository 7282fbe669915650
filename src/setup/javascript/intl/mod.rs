//! Lays out the data that `Intl` reads.

mod collation;
mod tables;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufReader, BufWriter};

use wasmtime::Result;
use zip::ZipArchive;

use super::archives::{each_file, read};
use crate::setup::cache::Key;
use crate::setup::{Job, install_file};
use crate::vfs::Tree;

const MANIFEST: &str = "javascript/intl.toml";
const FOLDER: &str = "/usr/lib/intl";
const ARCHIVE: &str = "data.tar";

/// Part of the cache entry's key. Raise it when this module changes what it writes.
const LAYOUT: &str = "1";

/// Contents, by path.
type Files = BTreeMap<String, Vec<u8>>;

pub(super) fn install(job: &Job, tree: &mut Tree) -> Result<()> {
    let key = Key::new().text(LAYOUT).embedded(MANIFEST);
    let folder = job.cache.entry("intl-data", &key, &job.progress, |folder| {
        let mut archive = tar::Builder::new(BufWriter::new(File::create(folder.join(ARCHIVE))?));
        let parts = [tables::lay_out(job)?, collation::lay_out(job)?, time_zones(job)?];
        for (path, contents) in parts.into_iter().flatten() {
            let mut header = tar::Header::new_gnu();
            header.set_size(contents.len() as u64);
            archive.append_data(&mut header, path, &*contents)?;
        }
        archive.into_inner()?.into_inner()?;
        Ok(())
    })?;
    each_file(BufReader::new(File::open(folder.join(ARCHIVE))?), |path, file| {
        install_file(tree, &format!("{FOLDER}/{path}"), &read(file)?, false)
    })
}

fn time_zones(job: &Job) -> Result<Files> {
    let mut wheel = ZipArchive::new(BufReader::new(job.input("tzdata")?))?;
    let mut files = Files::new();
    for index in 0..wheel.len() {
        let mut file = wheel.by_index(index)?;
        let contents = read(&mut file)?;
        if contents.starts_with(b"TZif") {
            files.insert(file.name()?.trim_start_matches("tzdata/").into(), contents);
        }
    }
    Ok(files)
}
