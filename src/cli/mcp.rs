//! `belljar mcp`. It is a whole server, since the console and artifacts need one.

use wasmtime::{Error, Result};

use super::server::{Args, Server, Site};
use crate::api::serve_stdio;
use crate::sandbox::{Config, new_id, users_data_folder};

/// Each client starts a process of its own, and a folder serves one at a time.
const MOST_AT_ONCE: usize = 100;

pub(super) async fn run(mut args: Args, config: Config) -> Result<()> {
    let (ledger, folders) = match &args.data.data {
        Some(folder) => (folder.clone(), vec![folder.clone()]),
        None => {
            let shared = users_data_folder().join("mcp");
            (
                shared.clone(),
                (1..=MOST_AT_ONCE).map(|number| shared.join(number.to_string())).collect(),
            )
        }
    };
    // Nobody asked for a port, so other users of this machine must not find one open.
    let mut fragment = String::new();
    if args.accounts.api_keys.is_empty() {
        let key = new_id()?;
        fragment = format!("#key={key}");
        args.accounts.api_keys.push(key);
    }
    let public_url = args.public_url.clone();
    let server =
        Server::start(args, Site { default_address: "127.0.0.1:0", ledger, folders }, config)
            .await?;
    let public_url = public_url
        .map_or_else(|| format!("http://{}", server.address).parse(), Ok)
        .map_err(Error::msg)?;
    eprintln!("belljar's console is at {}/{fragment}", public_url.as_str());
    let conversation = serve_stdio(server.default_account.clone(), public_url);
    server.run_until(conversation).await
}
