//! The tool that lets a model undo its own work.

use serde::Deserialize;
use serde_json::{Value, json};
use utoipa::ToSchema;

use crate::sandbox::{Belljar, Checkpoint, CheckpointOptions, Error, Sandbox};
use crate::tools::arguments::{lenient, spelled_anyhow};
use crate::tools::definition::Tool;
use crate::tools::{Answer, Call};

const MAX_LISTED: usize = 50;

#[derive(Deserialize, ToSchema)]
pub struct Checkpoints {
    #[serde(deserialize_with = "spelled_anyhow")]
    #[schema(inline)]
    action: Action,
    /// For create, a label. For restore and delete, it picks this sandbox's latest checkpoint of that name.
    #[serde(default, deserialize_with = "lenient")]
    #[schema(nullable = false)]
    name: Option<String>,
    /// For restore and delete, the checkpoint's id.
    #[serde(default, deserialize_with = "lenient")]
    #[schema(nullable = false)]
    id: Option<String>,
    /// For create: also save python_context's variables. Default false.
    #[serde(default, deserialize_with = "lenient")]
    #[schema(nullable = false)]
    memory: Option<bool>,
}

/// What to do.
#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
enum Action {
    Create,
    List,
    Restore,
    Delete,
}

impl Tool for Checkpoints {
    const NAME: &str = "checkpoint";
    const DESCRIPTION: &str = "Save the sandbox's files before a risky step, and go back to them if it goes wrong. Saving \
        takes milliseconds. Restoring undoes every change to files since then, and ends background jobs. Variables go \
        back too only if the checkpoint was created with memory: true.";

    async fn call(self, call: &Call) -> Result<Answer, Error> {
        let (belljar, (sandbox, _alive)) = (call.belljar(), call.sandbox().await?);
        let data = match self.action {
            Action::Create => {
                let options =
                    CheckpointOptions { name: self.name, memory: self.memory.or(Some(false)) };
                let checkpoint = sandbox.checkpoint(options).await?;
                let mut data = brief(&checkpoint);
                if checkpoint.jobs_left_out > 0 {
                    data["notice"] =
                        "Background jobs are still running, and are not part of the checkpoint."
                            .into();
                }
                data
            }
            Action::List => {
                let all = all_of(belljar, &sandbox).await?;
                let (older, latest) = all.split_at(all.len().saturating_sub(MAX_LISTED));
                let mut data =
                    json!({ "checkpoints": latest.iter().map(brief).collect::<Value>() });
                if !older.is_empty() {
                    data["cut"] = format!(
                        "the {} oldest. They can still be restored by name or id.",
                        older.len()
                    )
                    .into();
                }
                data
            }
            Action::Restore => {
                let checkpoint = self.choose(belljar, &sandbox).await?;
                sandbox.restore(&checkpoint.id).await?;
                let notice = match checkpoint.memory {
                    true => "Files and variables are as they were.",
                    false => {
                        "Files are as they were. Variables are unchanged: load again any that came from files."
                    }
                };
                json!({ "restored": brief(&checkpoint), "notice": notice })
            }
            Action::Delete => {
                let checkpoint = self.choose(belljar, &sandbox).await?;
                belljar.delete_checkpoint(&checkpoint.id).await?;
                json!({ "deleted": brief(&checkpoint) })
            }
        };
        Ok(data.into())
    }
}

impl Checkpoints {
    async fn choose(self, belljar: &Belljar, sandbox: &Sandbox) -> Result<Checkpoint, Error> {
        let unknown = |what| {
            Error::Invalid(format!("{what}; the action list shows the checkpoints that there are"))
        };
        if let Some(id) = &self.id {
            match belljar.checkpoint(id).await {
                Err(Error::NoCheckpoint(_)) => {}
                found => return found,
            }
        }
        // Models also give a name as the id.
        let name = match (self.id, self.name) {
            (Some(id), Some(name)) if id != name => {
                return Err(unknown(format!("no checkpoint has the id {id:.64}")));
            }
            (id, name) => {
                id.or(name).ok_or_else(|| unknown("give the checkpoint's id or its name".into()))?
            }
        };
        let found =
            all_of(belljar, sandbox).await?.into_iter().rfind(|it| it.name.as_ref() == Some(&name));
        found.ok_or_else(|| {
            unknown(format!(
                "there is no checkpoint with the id or, in this sandbox, the name \"{name:.256}\""
            ))
        })
    }
}

async fn all_of(belljar: &Belljar, sandbox: &Sandbox) -> Result<Vec<Checkpoint>, Error> {
    Ok(belljar.checkpoints(Some(sandbox.id()), None, usize::MAX).await?.items)
}

fn brief(Checkpoint { id, name, memory, created_at, .. }: &Checkpoint) -> Value {
    json!({ "id": id, "name": name, "memory": memory, "created_at": created_at })
}
