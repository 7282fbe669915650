//! `belljar store`.

use std::path::PathBuf;

use bytesize::ByteSize;
use wasmtime::Result;

use crate::sandbox::{Error, users_data_folder};
use crate::store::{BlobStore, Damage, Verification};

#[derive(clap::Args)]
pub(super) struct DataFolder {
    /// Where sandboxes, checkpoints and artifacts are saved [default: ~/.local/share/belljar/data]
    #[arg(long, global = true, env = "BELLJAR_DATA", value_name = "DIR")]
    pub data: Option<PathBuf>,
}

impl DataFolder {
    pub fn path(&self) -> PathBuf {
        self.data.clone().unwrap_or_else(|| users_data_folder().join("data"))
    }
}

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    data: DataFolder,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Read everything, and name what is damaged. Exits with 1 if anything is
    Verify,
    /// Free the disk that deleted and expired things took
    Collect,
}

/// It opens only the store, so no sandbox expires or is paused meanwhile.
pub(super) fn run(Args { action, data }: Args) -> Result<u8> {
    let folder = data.path();
    let store =
        BlobStore::open_existing(&folder).map_err(|cause| Error::Unopenable { folder, cause })?;
    match action {
        Action::Collect => println!("{} freed", ByteSize(store.collect().map_err(Error::from)?)),
        Action::Verify => {
            let Verification { records, blobs, damage } = store.verify().map_err(Error::from)?;
            for Damage { kind, id, cause } in &damage {
                println!("{kind} {id}: {cause}");
            }
            println!("{records} records and {blobs} blobs read, {} records damaged", damage.len());
            return Ok((!damage.is_empty()).into());
        }
    }
    Ok(0)
}
