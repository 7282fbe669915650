//! A sandbox's interpreters, by name.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::{Error, Language};
use crate::guest::Interpreter;

/// The lock is fair, so calls to one context run in the order they came.
type SharedContext = Arc<tokio::sync::Mutex<Context>>;

pub(super) struct Contexts {
    named: Mutex<HashMap<(Language, String), SharedContext>>,
    places: Arc<Semaphore>,
    limit: u64,
}

pub(super) struct Context {
    /// Started by the first call, and again after one has ended it.
    pub interpreter: Option<Interpreter>,
    /// Variables have been lost, and no caller has been told.
    pub lost: bool,
    place: Option<OwnedSemaphorePermit>,
}

impl Context {
    pub fn free(&mut self) {
        self.interpreter = None;
        self.place = None;
    }
}

impl Contexts {
    pub fn new(limit: u64) -> Self {
        let places = Arc::new(Semaphore::new((limit as usize).min(Semaphore::MAX_PERMITS)));
        Self { named: Mutex::default(), places, limit }
    }

    /// The context with this name, or a throwaway one.
    pub fn find_or_add(
        &self,
        language: Language,
        name: Option<String>,
    ) -> Result<SharedContext, Error> {
        let Some(name) = name else { return self.add() };
        let (mut named, key) = (self.named.lock(), (language, name));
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

    pub fn clear(&self) {
        self.named.lock().clear();
    }

    fn add(&self) -> Result<SharedContext, Error> {
        let place = self.places.clone().try_acquire_owned().map_err(|_| {
            Error::QuotaExceeded(format!(
                "the sandbox has {} contexts, which is its limits.processes; use or delete one of them",
                self.limit
            ))
        })?;
        Ok(Arc::new(tokio::sync::Mutex::new(Context {
            interpreter: None,
            lost: false,
            place: Some(place),
        })))
    }
}
