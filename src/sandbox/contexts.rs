//! A sandbox's interpreters, by name.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::Error;
use super::hold::Hold;
use super::notebooks::Notebook;
use super::value::{ContextKey, Notices, SavedContext, Variables};
use crate::guest::{Interpreter, OpenInodes, Place, System};
use crate::setup::Runtime;
use crate::store::Blob;
use crate::vfs::Ino;

/// The lock is fair, so calls to one context run in the order they came.
pub(super) type SharedContext = Arc<tokio::sync::Mutex<Context>>;
pub(super) type ContextGuard = tokio::sync::OwnedMutexGuard<Context>;

pub(super) struct Contexts {
    named: Mutex<BTreeMap<ContextKey, Arc<Slot>>>,
    system: Arc<System>,
}

pub(super) struct Slot {
    pub context: SharedContext,
    /// Stands in for it in a save that is made while it is running a cell.
    pub last_saved: Mutex<Option<SavedContext>>,
    pub notebook: Mutex<Option<Notebook>>,
    /// Interrupts the cells that are running or queued now.
    pub restart: Mutex<CancellationToken>,
}

pub(super) struct Context {
    /// Started by the first call, and again after one has ended it.
    pub interpreter: Option<Interpreter>,
    /// Its interpreter, until the sandbox first runs code after being loaded, and its open files.
    pub dormant: Option<(Variables<Blob>, Vec<Hold>)>,
    pub notices: Notices,
    place: Option<Place>,
}

impl Context {
    pub fn free_if_killed(&mut self) {
        if self.interpreter.as_ref().is_some_and(Interpreter::was_killed) {
            self.lose_variables();
        }
    }

    pub fn lose_variables(&mut self) {
        self.interpreter = None;
        self.notices = Notices { lost: true, ..Notices::default() };
    }

    /// For one that is only to be saved now. Says whether there were any to go back to.
    pub fn fall_back_on(&mut self, saved: Option<SavedContext>) -> bool {
        let Some(SavedContext { variables: Some(variables), notices }) = saved else {
            return false;
        };
        (self.dormant, self.notices) = (Some((variables, Vec::new())), notices);
        true
    }

    pub fn start_again(&mut self) {
        (self.interpreter, self.dormant, self.notices) = Default::default();
    }

    pub fn free(&mut self) {
        (self.interpreter, self.dormant, self.place) = (None, None, None);
    }
}

impl Contexts {
    pub fn new(system: Arc<System>) -> Self {
        Self { named: Mutex::default(), system }
    }

    /// The context with this name, or a throwaway one.
    pub fn find_or_add(&self, runtime: Runtime, name: Option<String>) -> Result<Arc<Slot>, Error> {
        let Some(name) = name else { return Ok(self.new_slot(None)?.into()) };
        let (mut named, key) = (self.named.lock(), (runtime, name));
        if let Some(slot) = named.get(&key) {
            return Ok(slot.clone());
        }
        let slot = self.new_slot(None)?;
        Ok(named.entry(key).or_insert(slot.into()).clone())
    }

    pub fn find_or_add_notebook(&self, notebook: Notebook) -> Result<Arc<Slot>, Error> {
        let (runtime, name) = notebook.key();
        let slot = self.find_or_add(runtime, Some(name))?;
        slot.notebook.lock().get_or_insert(notebook);
        Ok(slot)
    }

    pub fn notebooks(&self) -> Vec<Notebook> {
        self.named.lock().values().filter_map(|slot| slot.notebook.lock().clone()).collect()
    }

    pub fn take(&self, key: &ContextKey) -> Option<Arc<Slot>> {
        self.named.lock().remove(key)
    }

    pub fn add_saved(&self, key: ContextKey, saved: SavedContext) -> Result<(), Error> {
        self.named.lock().insert(key, self.new_slot(Some(saved))?.into());
        Ok(())
    }

    pub fn all(&self) -> Vec<(ContextKey, Arc<Slot>)> {
        self.named.lock().clone().into_iter().collect()
    }

    /// Takes out the contexts with this name, in any language.
    pub fn remove(&self, name: &str) -> Vec<SharedContext> {
        let mut named = self.named.lock();
        named
            .extract_if(.., |(_, key), _| key == name)
            .map(|(_, slot)| slot.context.clone())
            .collect()
    }

    /// An idle context that another process has killed cannot free itself.
    pub fn free_killed(&self) {
        for mut context in self.named.lock().values().filter_map(|it| it.context.try_lock().ok()) {
            context.free_if_killed();
        }
    }

    pub fn clear(&self) {
        let named = std::mem::take(&mut *self.named.lock());
        drop(named);
    }

    fn new_slot(&self, saved: Option<SavedContext>) -> Result<Slot, Error> {
        let place = self.system.take_place().ok_or_else(|| Error::no_place(&self.system))?;
        let (dormant, notices) =
            saved.clone().map(|it| (it.variables, it.notices)).unwrap_or_default();
        let dormant = dormant.map(|variables| {
            let hold = |ino: &u64| {
                let tree = self.system.tree.clone();
                let ino = tree.lock().open_saved(Ino(*ino)).ok()?;
                Some(Hold { tree, ino })
            };
            let OpenInodes { files, folder } = &variables.open_inodes;
            let holds = files.iter().chain(folder).filter_map(hold).collect();
            (variables, holds)
        });
        let context = Context { interpreter: None, dormant, notices, place: Some(place) };
        let (notebook, restart) = Default::default();
        Ok(Slot { context: Arc::new(context.into()), last_saved: saved.into(), notebook, restart })
    }
}
