//! Finds the sandbox for a tool call that names none.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::sync::Mutex;

use crate::sandbox::{Belljar, Error, Kept, Sandbox, SandboxOptions};

#[derive(Clone)]
pub enum DefaultSandbox {
    /// Each call must name one.
    None,
    /// The one with this id, which is someone else's to make and to keep alive.
    Given(String),
    Own(Arc<Conversation>),
}

/// Has a sandbox from its first need of one, which does not expire while it lasts.
pub struct Conversation {
    client: String,
    /// It ends with its first call, since the protocol cannot tell that the next belongs to it.
    is_fleeting: bool,
    sandbox: Mutex<Option<(Sandbox, Kept)>>,
}

impl Conversation {
    pub fn new(client: &str, is_fleeting: bool) -> Arc<Self> {
        Arc::new(Self { client: format!("{client:.100}"), is_fleeting, sandbox: Mutex::default() })
    }
}

impl DefaultSandbox {
    /// Makes one if need be, and then also gives what the model must be told.
    pub(super) async fn find_or_make(
        &self,
        belljar: &Belljar,
    ) -> Result<(Sandbox, Option<String>), Error> {
        let conversation = match self {
            Self::None => {
                return Err(Error::Invalid(
                    "sandbox_id is missing; give the id of a sandbox from POST /v1/sandboxes or \
                     CODEINTERPRETER_CREATE_SANDBOX"
                        .into(),
                ));
            }
            Self::Given(id) => {
                return belljar.get(id).map(|sandbox| (sandbox, None)).map_err(|error| match error {
                    Error::NoSandbox(id) => Error::Invalid(format!(
                        "the sandbox {id:.64} that this connection is for has been deleted or has expired. No tool can \
                         work until the user connects to another, so tell them"
                    )),
                    other => other,
                });
            }
            Self::Own(conversation) => conversation,
        };
        let mut own = conversation.sandbox.lock().await;
        match own.as_ref().map(|(sandbox, _)| belljar.get(sandbox.id())) {
            None | Some(Err(Error::NoSandbox(_))) => {}
            Some(found) => return Ok((found?, None)),
        }
        let metadata = Some(BTreeMap::from([("mcp_client".into(), conversation.client.clone())]));
        let sandbox =
            belljar.create(SandboxOptions { metadata, ..SandboxOptions::default() }).await?;
        let notice = match own.replace((sandbox.clone(), sandbox.keep()?)) {
            Some(_) => Some(
                "This conversation's sandbox was deleted, so its files and variables are gone. The call ran in a new one.".into(),
            ),
            None if conversation.is_fleeting => Some(format!(
                "The call ran in a new sandbox. To keep its files and variables, pass sandbox_id {} to every later call.",
                sandbox.id()
            )),
            None => None,
        };
        Ok((sandbox, notice))
    }

    pub(super) async fn find(&self, belljar: &Belljar) -> Option<Sandbox> {
        match self {
            Self::None => None,
            Self::Given(id) => belljar.get(id).ok(),
            Self::Own(it) => belljar.get(it.sandbox.lock().await.as_ref()?.0.id()).ok(),
        }
    }
}
