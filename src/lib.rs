//! A code sandbox for AI agents: real Python, JavaScript and GNU bash inside WebAssembly, around a
//! private `/home/user`.
//!
//! ```
//! use belljar::{Belljar, Config, Run, SandboxOptions};
//!
//! # #[tokio::main]
//! # async fn main() -> Result<(), belljar::Error> {
//! let belljar = Belljar::new(Config::default());
//! let sandbox = belljar.create(SandboxOptions::default()).await?;
//! sandbox.write_file("sales.csv", "shop,total\na,3\nb,4\na,5\n").await?;
//! sandbox.run(Run::python("import pandas as pd; sales = pd.read_csv('sales.csv')")).await?;
//!
//! let execution = sandbox.run(Run::python("sales.groupby('shop').total.sum().to_dict()")).await?;
//! assert_eq!(execution.result.unwrap().get("text/plain"), Some("{'a': 8, 'b': 4}"));
//! sandbox.delete().await?;
//! # Ok(())
//! # }
//! ```

mod api;
#[doc(hidden)]
pub mod cli;
mod guest;
mod packages;
mod sandbox;
mod setup;
mod store;
mod tools;
mod vfs;

pub use guest::{Event, MimeBundle, MimeData, Observer, Stdin};
pub use packages::IndexUrl;
pub use sandbox::*;
pub use setup::{Runtime, SetupError, SetupHelper};
pub use store::{Damage, Verification};
pub use vfs::FsError;
