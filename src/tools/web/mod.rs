//! Searching and fetching, as the operator has allowed them.

mod addresses;
mod body;
mod fetch;
mod hosts;
mod markdown;
mod page;
mod search;

pub use addresses::{Pin, Resolver};
pub use fetch::Fetcher;
pub use hosts::AllowedHost;
pub use page::Page;
pub use search::{Provider, Query, Searcher};

/// Each is None while it is off.
pub struct Web {
    pub searcher: Option<Searcher>,
    pub fetcher: Option<Fetcher>,
}
