//! Which build of each runtime a sandbox uses: the one that its saved contexts name, or else the
//! current one. A context's memory means nothing on another image, nor beside another's `/usr`.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;

use super::Error;
use super::node::Node;
use super::value::Value;
use crate::guest::{Executable, Image, Metering, Programs};
use crate::setup::{Loaded, Runtime, runtime_of};
use crate::store::Blob;

#[derive(Clone)]
pub(super) struct Editions {
    pub node: Arc<Node>,
    metering: Metering,
    saved: BTreeMap<Runtime, Blob>,
}

impl Editions {
    pub fn new(node: Arc<Node>, metering: Metering, value: Option<&Value>) -> Self {
        let variables = value.into_iter().flat_map(Value::variables);
        let saved: BTreeMap<_, _> =
            variables.map(|(runtime, it)| (runtime, it.runtime.clone())).collect();
        saved.values().for_each(Blob::mark_as_parcel);
        Self { node, metering, saved }
    }

    pub async fn load(&self, runtime: Runtime) -> Result<Arc<Loaded>, Error> {
        self.load_within(runtime, self.node.config.setup_patience).await
    }

    async fn load_within(
        &self,
        runtime: Runtime,
        patience: Option<Duration>,
    ) -> Result<Arc<Loaded>, Error> {
        let runtimes = &self.node.runtimes;
        let current = runtimes.load(runtime, self.metering, None, patience).await?;
        let id = image_in(&current, runtime).map(|image| image.id);
        match self.saved.get(&runtime).filter(|saved| Some(saved.hash()) != id) {
            Some(saved) => runtimes.load(runtime, self.metering, Some(saved), patience).await,
            None => Ok(current),
        }
    }

    /// Only the current Python is known to, and with a seed a rehearsal would change what follows.
    pub fn can_rehearse(&self, image: &Arc<Image>) -> bool {
        let current =
            self.node.runtimes.outcome(Runtime::Python, Metering::Off).and_then(Result::ok);
        let current = current.as_deref().and_then(|loaded| image_in(loaded, Runtime::Python));
        current.is_some_and(|current| std::ptr::eq(current, &**image))
    }

    /// The cache may be deleted, so a context is saved with its runtime. None if it has not been loaded.
    pub fn save(&self, runtime: Runtime) -> io::Result<Option<Blob>> {
        if let Some(saved) = self.saved.get(&runtime) {
            return Ok(Some(saved.clone()));
        }
        let loaded = self.node.runtimes.outcome(runtime, self.metering).and_then(Result::ok);
        let parcel =
            loaded.as_deref().and_then(|loaded| image_in(loaded, runtime)?.parcel.as_ref());
        parcel
            .map(|parcel| self.node.blobs.save_parcel(parcel).inspect(Blob::mark_as_parcel))
            .transpose()
    }
}

fn image_in(loaded: &Loaded, runtime: Runtime) -> Option<&Image> {
    match loaded.get(runtime.name())? {
        Executable::Interpreter(image) => Some(image),
        Executable::Program(_) => None,
    }
}

impl Programs for Editions {
    fn load(&self, name: &str) -> BoxFuture<'static, Result<Option<Executable>, String>> {
        let (editions, name) = (self.clone(), name.to_owned());
        Box::pin(async move {
            let Some(runtime) = runtime_of(&name) else { return Ok(None) };
            // What a seeded guest is told must not depend on how long set-up takes.
            let patience =
                editions.node.config.setup_patience.filter(|_| editions.metering == Metering::Off);
            let loaded = editions.load_within(runtime, patience).await;
            Ok(loaded.map_err(|error| error.for_caller())?.get(&*name).cloned())
        })
    }
}
