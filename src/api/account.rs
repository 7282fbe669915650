//! The route that tells a caller who they are.

use std::time::Duration;

use axum::Json;
use serde::Serialize;
use utoipa::ToSchema;

use super::client::Client;
use super::error::ApiError;
use crate::tools::Plan;

#[derive(Serialize, ToSchema)]
#[schema(as = Account)]
pub(super) struct AccountInfo {
    name: String,
    plan: Plan,
    /// How much of each of the plan's `searches` is in use. Null while there is no search provider.
    #[schema(required)]
    searches_used: Option<Vec<u32>>,
    /// How much of the plan's `max_stored_bytes` is in use. Null if it has none.
    #[schema(required)]
    stored_bytes: Option<u64>,
    /// Those that `web_fetch` may reach.
    fetch_hosts: Vec<String>,
}

/// Describe the key's account
#[utoipa::path(
    get, path = "/v1/account", operation_id = "get_account", tag = "account",
    responses((status = OK, body = AccountInfo, description = "The account")),
)]
pub(super) async fn get(client: Client) -> Result<Json<AccountInfo>, ApiError> {
    let (name, plan, web) =
        (client.account().to_owned(), client.account.plan.clone(), &client.account.web);
    let periods = plan.searches.iter().map(|it| Duration::from_secs(it.seconds)).collect();
    let searches_used = match &web.searcher {
        Some(searcher) => Some(searcher.used(name.clone(), periods).await?),
        None => None,
    };
    let fetch_hosts =
        web.fetcher.iter().flat_map(|it| it.hosts()).map(ToString::to_string).collect();
    let stored_bytes = client.stored_bytes().await?;
    Ok(Json(AccountInfo { name, plan, searches_used, stored_bytes, fetch_hosts }))
}
