//! What one account's callers share.

use std::sync::Arc;

use super::approvals::Approvals;
use super::web::Web;
use super::{Definition, Plan, TOOLS};
use crate::sandbox::Belljar;

pub struct Account {
    /// It acts for this account.
    pub belljar: Belljar,
    pub plan: Plan,
    pub web: Arc<Web>,
    pub approvals: Approvals,
}

impl Account {
    pub fn new(node: &Belljar, name: &str, plan: Plan, web: Arc<Web>) -> Arc<Self> {
        let belljar = node.for_account(name);
        plan.max_sandboxes.inspect(|most| belljar.limit_sandboxes(*most));
        plan.max_stored_bytes.inspect(|most| belljar.limit_stored_bytes(*most));
        Arc::new(Self { belljar, plan, web, approvals: Approvals::default() })
    }

    /// Those that are on.
    pub fn tools(&self) -> impl Iterator<Item = &'static Definition> {
        TOOLS.iter().filter(|tool| tool.is_on(self))
    }
}
