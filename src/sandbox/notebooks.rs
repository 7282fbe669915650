//! Contexts as Jupyter has them: each with a language, a folder and a count of its cells, and able
//! to be listed and restarted. Here bash has variables that last, too.

use std::sync::Arc;

use super::admission::Intent;
use super::contexts::Slot;
use super::files::blocking;
use super::handle::new_id;
use super::live::Live;
use super::options::check_env;
use super::running::Task;
use super::value::{ContextKey, Environment};
use super::{Error, GuestPath, Language, Run, Running, Sandbox};
use crate::guest::ShellState;
use crate::vfs::HOME;

#[derive(Clone)]
pub(crate) struct Notebook {
    /// For the one that each language always has, the language's name.
    pub id: String,
    pub language: Language,
    /// Where it starts. That need not exist until its first cell.
    pub folder: String,
    /// Orders them by when they were made. Each language's own has 0.
    pub(super) position: u64,
    pub(super) cells: u64,
    pub(super) shell: ShellState,
}

impl Notebook {
    fn new(id: String, language: Language, folder: String, position: u64) -> Self {
        Self { id, language, folder, position, cells: 0, shell: ShellState::default() }
    }

    fn own_of(language: Language) -> Self {
        Self::new(language.name().into(), language, HOME.into(), 0)
    }

    /// A language's own is the context that other callers get by default.
    pub(super) fn key(&self) -> ContextKey {
        let is_default = self.position == 0 && self.language != Language::Typescript;
        (self.language.runtime(), if is_default { "default".into() } else { self.id.clone() })
    }
}

/// Fail with [`Error::NoContext`] for an id that is no notebook's.
impl Sandbox {
    pub(crate) async fn add_notebook(
        &self,
        language: Language,
        folder: GuestPath,
    ) -> Result<Notebook, Error> {
        let call = self.begin(Intent::Change).await?;
        let last = call.live.notebooks().last().map_or(0, |it| it.position);
        let notebook = Notebook::new(new_id()?, language, folder.as_str().into(), last + 1);
        call.live.contexts.find_or_add_notebook(notebook.clone())?;
        call.finish(None).await.saved.map(|()| notebook)
    }

    pub(crate) async fn notebooks(&self) -> Result<Vec<Notebook>, Error> {
        Ok(self.begin(Intent::Read).await?.live.notebooks())
    }

    pub(crate) async fn notebook(&self, id: &str) -> Result<Notebook, Error> {
        self.begin(Intent::Read).await?.live.notebook(id)
    }

    /// [`Self::submit`] in the notebook's language, with `env` for this cell alone. Output comes
    /// only as events, and Python's values have a form as data.
    pub(crate) async fn submit_to_notebook(
        &self,
        id: &str,
        run: Run,
        env: Environment,
    ) -> Result<Running, Error> {
        check_env(&env)?;
        let call = self.begin(Intent::Run).await?;
        let notebook = call.live.notebook(id)?;
        let run = Run { language: notebook.language, ..run };
        run.check(self.0.profile.seed.is_some())?;
        let slot = call.live.contexts.find_or_add_notebook(notebook)?;
        self.queue(call, Task { env, is_streamed: true, ..self.task(run) }, Some(slot)).await
    }

    /// Interrupts its cells, and forgets its variables.
    pub(crate) async fn restart_notebook(&self, id: &str) -> Result<(), Error> {
        let call = self.begin(Intent::Change).await?;
        let slot = call.live.contexts.find_or_add_notebook(call.live.notebook(id)?)?;
        std::mem::take(&mut *slot.restart.lock()).cancel();
        empty(slot).await?;
        call.finish(None).await.saved
    }

    /// A language's own is only restarted.
    pub(crate) async fn remove_notebook(&self, id: &str) -> Result<(), Error> {
        let call = self.begin(Intent::Change).await?;
        if let Some(slot) = call.live.contexts.take(&call.live.notebook(id)?.key()) {
            slot.restart.lock().cancel();
            empty(slot).await?;
        }
        call.finish(None).await.saved
    }
}

async fn empty(slot: Arc<Slot>) -> Result<(), Error> {
    let mut context = slot.context.clone().lock_owned().await;
    blocking(move || {
        context.start_again();
        *slot.last_saved.lock() = None;
        if let Some(notebook) = &mut *slot.notebook.lock() {
            (notebook.cells, notebook.shell) = Default::default();
        }
    })
    .await
}

impl Live {
    /// In order of when they were made.
    fn notebooks(&self) -> Vec<Notebook> {
        let added = self.contexts.notebooks().into_iter().filter(|it| it.position > 0);
        let mut all: Vec<_> =
            Language::ALL.map(Notebook::own_of).into_iter().chain(added).collect();
        all.sort_by_key(|notebook| notebook.position);
        all
    }

    fn notebook(&self, id: &str) -> Result<Notebook, Error> {
        self.notebooks()
            .into_iter()
            .find(|it| it.id == id)
            .ok_or_else(|| Error::NoContext(id.into()))
    }
}
