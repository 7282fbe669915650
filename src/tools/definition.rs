//! What a tool is: a name, words for a model, a schema and a call.

use futures_util::future::BoxFuture;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};
use utoipa::{PartialSchema, ToSchema};

use super::{Account, Answer, Call, parse_json};
use crate::sandbox::Error;

/// A tool's arguments.
pub(super) trait Tool: DeserializeOwned + PartialSchema + Send + 'static {
    const NAME: &str;
    const DESCRIPTION: &str;
    const TOOLKIT: Toolkit = Toolkit::Agent;
    const EFFECT: Effect = Effect::Changes;

    /// How to turn it on, if it is off.
    fn why_off(_: &Account) -> Option<String> {
        None
    }

    fn call(self, call: &Call) -> impl Future<Output = Result<Answer, Error>> + Send;
}

#[derive(Clone, Copy, PartialEq, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Toolkit {
    /// Each of these takes a `sandbox_id` beside its own arguments.
    Agent,
    CodeInterpreter,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Effect {
    Reads,
    Adds,
    Changes,
    ReadsTheWeb,
}

type Answering<'a> = BoxFuture<'a, Result<Answer, Error>>;

pub struct Definition {
    pub name: &'static str,
    pub description: &'static str,
    pub toolkit: Toolkit,
    pub effect: Effect,
    schema: fn() -> Value,
    pub(super) why_off: fn(&Account) -> Option<String>,
    pub(super) call: for<'a> fn(&'a Call, &[u8]) -> Answering<'a>,
}

impl Definition {
    pub(super) const fn of<T: Tool>() -> Self {
        Self {
            name: T::NAME,
            description: T::DESCRIPTION,
            toolkit: T::TOOLKIT,
            effect: T::EFFECT,
            schema: || json!(T::schema()),
            why_off: T::why_off,
            call: |call, arguments| {
                let arguments = parse_json::<T>(arguments);
                Box::pin(async move { arguments?.call(call).await })
            },
        }
    }

    pub fn is_on(&self, account: &Account) -> bool {
        (self.why_off)(account).is_none()
    }

    /// The JSON Schema of its arguments.
    pub fn input_schema(&self, has_default_sandbox: bool) -> Map<String, Value> {
        let mut schema = (self.schema)();
        if self.toolkit == Toolkit::Agent {
            let description = match has_default_sandbox {
                true => "Leave it out, unless you have been told to use a certain sandbox.",
                false => "The sandbox to use.",
            };
            schema["properties"]["sandbox_id"] =
                json!({ "type": "string", "description": description });
            let mut required = schema["required"].as_array().cloned().unwrap_or_default();
            required.extend((!has_default_sandbox).then(|| "sandbox_id".into()));
            schema["required"] = required.into();
        }
        serde_json::from_value(schema).expect("a schema is an object")
    }
}
