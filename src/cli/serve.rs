//! `belljar serve`.

use wasmtime::Result;

use super::server::{Args, Server, Site};
use crate::sandbox::Config;

pub(super) async fn serve(args: Args, config: Config) -> Result<()> {
    let folder = args.data.path();
    let site =
        Site { default_address: "127.0.0.1:7700", ledger: folder.clone(), folders: vec![folder] };
    let server = Server::start(args, site, config).await?;
    eprintln!("belljar is listening on http://{}", server.address);
    server.run_until(std::future::pending()).await
}
