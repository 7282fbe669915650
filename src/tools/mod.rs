//! Tools for agents. Each is defined once, as typed arguments and a call, for every interface.

mod arguments;
mod code_interpreter;
mod excerpt;

use futures_util::future::BoxFuture;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use utoipa::{PartialSchema, ToSchema};

pub use self::arguments::{decode_base64, parse_json};
use crate::sandbox::{Belljar, Error};

/// A tool's arguments.
trait Tool: DeserializeOwned + PartialSchema + Send + 'static {
    const NAME: &str;
    const DESCRIPTION: &str;

    fn call(self, belljar: Belljar) -> impl Future<Output = Result<Answer, Error>> + Send;
}

/// What a tool found. There is data even when the code that it ran has failed.
struct Answer {
    data: Value,
    error: Option<String>,
}

impl From<Value> for Answer {
    fn from(data: Value) -> Self {
        Self { data, error: None }
    }
}

/// What every tool returns.
#[derive(Debug, Serialize, ToSchema)]
pub struct Envelope {
    /// A JSON object, as text.
    pub data: String,
    /// Why it was not successful.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    pub successful: bool,
}

type Answering = BoxFuture<'static, Result<Answer, Error>>;

pub struct Definition {
    pub name: &'static str,
    pub description: &'static str,
    schema: fn() -> Value,
    call: fn(Belljar, &[u8]) -> Answering,
}

pub const TOOLS: [Definition; 5] = [
    Definition::of::<code_interpreter::CreateSandbox>(),
    Definition::of::<code_interpreter::ExecuteCode>(),
    Definition::of::<code_interpreter::RunTerminalCommand>(),
    Definition::of::<code_interpreter::GetFile>(),
    Definition::of::<code_interpreter::UploadFile>(),
];

impl Definition {
    const fn of<T: Tool>() -> Self {
        Self {
            name: T::NAME,
            description: T::DESCRIPTION,
            schema: || json!(T::schema()),
            call: |belljar, arguments| {
                let arguments = parse_json::<T>(arguments);
                Box::pin(async move { arguments?.call(belljar).await })
            },
        }
    }

    /// The JSON Schema of its arguments.
    pub fn input_schema(&self) -> Value {
        (self.schema)()
    }

    /// `arguments` is a JSON object. What goes wrong is in the envelope, for the model to read.
    pub async fn call(&self, belljar: Belljar, arguments: &[u8]) -> Envelope {
        let answer = (self.call)(belljar, arguments).await;
        let Answer { data, error } = answer
            .unwrap_or_else(|error| Answer { data: json!({}), error: Some(error.for_caller()) });
        Envelope { data: data.to_string(), successful: error.is_none(), error }
    }
}
