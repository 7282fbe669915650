//! Turns a live sandbox into a value. This is the one save path, which checkpoints, pauses and the
//! background share.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::contexts::{Context, ContextGuard};
use super::live::Live;
use super::value::{Environment, SavedContext, Value, Variables};
use crate::guest::SavedInterpreter;
use crate::setup::Runtime;
use crate::store::{Batch, Blob, Durability, Edit};
use crate::vfs::SavedTree;

pub(super) struct Saving<'a> {
    pub with_contexts: bool,
    pub durability: Durability,
    pub cancelled: CancellationToken,
    /// A context that the saver has locked.
    pub held: Option<&'a mut ContextGuard>,
}

impl Saving<'_> {
    pub fn whole(durability: Durability) -> Self {
        Self { with_contexts: true, durability, cancelled: CancellationToken::new(), held: None }
    }
}

impl Live {
    /// `name` gives the records that are committed with the value. It blocks, and one sandbox's
    /// saves must not overlap.
    pub fn save<T>(
        &self,
        env: &Environment,
        Saving { with_contexts, durability, cancelled, mut held }: Saving<'_>,
        name: impl FnOnce(&mut Batch, Value, &SavedTree) -> io::Result<(T, Vec<Edit>)>,
    ) -> io::Result<T> {
        let slots = if with_contexts { self.contexts.all() } else { Vec::new() };
        // Before any context is locked, since the first copy of a runtime takes a while.
        let runtimes = slots.iter().map(|((runtime, _), _)| self.editions.save(*runtime));
        let runtimes = runtimes.collect::<io::Result<Vec<_>>>()?;

        let node = &self.editions.node;
        let (result, tree, contexts, interpreters) =
            node.blobs.save(durability, cancelled, |batch| {
                let (mut contexts, mut interpreters) = (BTreeMap::new(), Vec::new());
                for ((key, slot), runtime) in slots.iter().zip(runtimes) {
                    let own = held
                        .as_mut()
                        .filter(|it| Arc::ptr_eq(ContextGuard::mutex(it), &slot.context));
                    let saved = match (own, slot.context.try_lock().as_deref_mut()) {
                        (Some(context), _) => {
                            Some(context.save(runtime, batch, &mut interpreters)?)
                        }
                        (None, Ok(context)) => {
                            Some(context.save(runtime, batch, &mut interpreters)?)
                        }
                        (None, Err(_)) => slot.last_saved.lock().clone(),
                    };
                    contexts.extend(saved.map(|saved| (key.clone(), saved)));
                }
                let (frozen, mounted) = {
                    let tree = self.system.tree.lock();
                    let is_mounted = |it: &Runtime| {
                        tree.has_layer(it.layer_number()) || self.mounted.contains(it)
                    };
                    (tree.freeze(), Runtime::ALL.into_iter().filter(is_mounted).collect())
                };
                let system = self.system.saved();
                let notebooks =
                    slots.iter().filter_map(|(_, slot)| slot.notebook.lock().clone()).collect();
                // A call cancels before it changes anything, so past here the parts are of one moment.
                batch.check_cancelled()?;

                let last = self.saved_tree.lock().clone();
                let tree = frozen.save(last.as_deref(), batch)?;
                let files = tree.root.clone();
                let (env, contexts_now) = (env.clone(), contexts.clone());
                let value =
                    Value { files, system, env, mounted, contexts: contexts_now, notebooks };
                let (result, edits) = name(batch, value, &tree)?;
                Ok(((result, tree, contexts, interpreters), edits))
            })?;

        *self.saved_tree.lock() = Some(node.trees.share(tree));
        interpreters.into_iter().for_each(SavedInterpreter::confirm);
        for (key, slot) in slots {
            *slot.last_saved.lock() = contexts.get(&key).cloned();
        }
        Ok(result)
    }

    /// Only makes forks faster, so a failure is let pass.
    pub fn prepare_forks(&self) {
        for (_, slot) in self.contexts.all() {
            if let Ok(Context { interpreter: Some(interpreter), .. }) =
                slot.context.try_lock().as_deref()
            {
                let _ = interpreter.prepare_forks(&self.editions.node.segments, &self.ancestor);
            }
        }
    }
}

impl Context {
    fn save(
        &mut self,
        runtime: Option<Blob>,
        batch: &mut Batch,
        to_confirm: &mut Vec<SavedInterpreter>,
    ) -> io::Result<SavedContext> {
        self.free_if_killed();
        let mut variables = self.dormant.as_ref().map(|(variables, _)| variables.clone());
        if let Some(interpreter) = &mut self.interpreter {
            let runtime = runtime.ok_or_else(|| io::Error::other("a context has no runtime"))?;
            let saved = interpreter.save(batch)?;
            let (interpreter, growth, open_inodes) =
                (saved.root.clone(), saved.growth, saved.open_inodes.clone());
            variables =
                Some(Variables { interpreter, runtime, growth, open_inodes, replacement: None });
            to_confirm.push(saved);
        }
        Ok(SavedContext { variables, notices: self.notices.clone() })
    }
}
