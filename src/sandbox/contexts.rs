//! A sandbox's interpreters, by name.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::Error;
use crate::guest::{Interpreter, Place, System};
use crate::setup::Runtime;

/// The lock is fair, so calls to one context run in the order they came.
type SharedContext = Arc<tokio::sync::Mutex<Context>>;

pub(super) struct Contexts {
    named: Mutex<HashMap<(Runtime, String), SharedContext>>,
    system: Arc<System>,
}

pub(super) struct Context {
    /// Started by the first call, and again after one has ended it.
    pub interpreter: Option<Interpreter>,
    /// Variables have been lost, and no caller has been told.
    pub lost: bool,
    place: Option<Place>,
}

impl Context {
    pub fn free_if_killed(&mut self) {
        self.lost |= self.interpreter.take_if(|interpreter| interpreter.was_killed()).is_some();
    }

    pub fn free(&mut self) {
        self.interpreter = None;
        self.place = None;
    }
}

impl Contexts {
    pub fn new(system: Arc<System>) -> Self {
        Self { named: Mutex::default(), system }
    }

    /// The context with this name, or a throwaway one.
    pub fn find_or_add(
        &self,
        runtime: Runtime,
        name: Option<String>,
    ) -> Result<SharedContext, Error> {
        let Some(name) = name else { return self.add() };
        let (mut named, key) = (self.named.lock(), (runtime, name));
        if let Some(context) = named.get(&key) {
            return Ok(context.clone());
        }
        let context = self.add()?;
        named.insert(key, context.clone());
        Ok(context)
    }

    /// Takes out the contexts with this name, in any language.
    pub fn remove(&self, name: &str) -> Vec<SharedContext> {
        self.named
            .lock()
            .extract_if(|(_, key), _| key == name)
            .map(|(_, context)| context)
            .collect()
    }

    /// An idle context that another process has killed cannot free itself.
    pub fn free_killed(&self) {
        for mut context in self.named.lock().values().filter_map(|context| context.try_lock().ok())
        {
            context.free_if_killed();
        }
    }

    pub fn clear(&self) {
        self.named.lock().clear();
    }

    fn add(&self) -> Result<SharedContext, Error> {
        let place = self.system.take_place().ok_or_else(|| Error::no_place(&self.system))?;
        Ok(Arc::new(tokio::sync::Mutex::new(Context {
            interpreter: None,
            lost: false,
            place: Some(place),
        })))
    }
}
