//! A sandbox at rest. The hash of its root is the `state_hash`.

#[cfg(test)]
mod fuzz;

use std::collections::BTreeMap;
use std::io;

use serde::{Deserialize, Serialize};

use super::{Error, Language, Limits, Notebook};
use crate::guest::{OpenInodes, Replacement, SavedSystem, ShellState};
use crate::setup::Runtime;
use crate::store::{Batch, Blob, Link, Links, damaged};
use crate::vfs::{Ino, Quota, Tree};

/// Leads the root's payload, so that later formats can tell this one.
const FORMAT: u32 = 1;
/// The root is followed by its notebooks. A value that has none keeps the hash that it always had.
const FORMAT_WITH_NOTEBOOKS: u32 = 2;

pub(super) type Environment = BTreeMap<String, String>;
pub(super) type ContextKey = (Runtime, String);

#[derive(Clone)]
pub(super) struct Value {
    pub files: Blob,
    pub system: SavedSystem,
    pub env: Environment,
    /// Those whose folders have appeared under `/usr`.
    pub mounted: Vec<Runtime>,
    pub contexts: BTreeMap<ContextKey, SavedContext>,
    pub notebooks: Vec<Notebook>,
}

#[derive(Clone)]
pub(super) struct SavedContext {
    pub variables: Option<Variables<Blob>>,
    pub notices: Notices,
}

/// A saved interpreter, with blobs in memory and with links in the store.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Variables<B> {
    pub interpreter: B,
    /// The parcel of the runtime that it was saved with.
    pub runtime: B,
    pub growth: u64,
    /// Until it is loaded, these must be kept whatever becomes of their names.
    pub open_inodes: OpenInodes,
    pub replacement: Option<Replacement>,
}

/// What has happened to a context that its next cell has yet to act on.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Notices {
    /// Variables have been lost, and no caller has been told.
    pub lost: bool,
    pub must_reseed: bool,
    pub new_env: Environment,
}

/// Part of the store's format.
#[derive(Serialize, Deserialize)]
struct Root {
    format: u32,
    files: Link,
    system: SavedSystem,
    env: Environment,
    mounted: Vec<String>,
    /// Each has its runtime, and its name.
    contexts: Vec<(String, String, Option<Variables<Link>>, Notices)>,
}

/// Part of the store's format.
#[derive(Serialize, Deserialize)]
struct SavedNotebook {
    id: String,
    language: String,
    folder: String,
    position: u64,
    cells: u64,
    shell: Link,
}

impl SavedNotebook {
    fn of(notebook: Notebook, batch: &mut Batch, links: &mut Links) -> io::Result<Self> {
        let Notebook { id, language, folder, position, cells, shell } = notebook;
        let (language, shell) = (language.name().into(), links.add(batch.leaf(&shell.0)?));
        Ok(Self { id, language, folder, position, cells, shell })
    }

    fn load(self, links: &Links) -> io::Result<Notebook> {
        let Self { id, language, folder, position, cells, shell } = self;
        let language = Language::ALL.into_iter().find(|known| known.name() == language);
        let language = language.ok_or_else(|| damaged("a context has an unknown language"))?;
        let shell = ShellState(links.get(shell)?.read()?.into());
        Ok(Notebook { id, language, folder, position, cells, shell })
    }
}

impl<B> Variables<B> {
    fn convert<C, E>(self, mut convert: impl FnMut(B) -> Result<C, E>) -> Result<Variables<C>, E> {
        let Self { interpreter, runtime, growth, open_inodes, replacement } = self;
        let (interpreter, runtime) = (convert(interpreter)?, convert(runtime)?);
        Ok(Variables { interpreter, runtime, growth, open_inodes, replacement })
    }
}

impl Value {
    pub fn save(self, batch: &mut Batch) -> io::Result<Blob> {
        let mut links = Links::default();
        let files = links.add(self.files);
        let mut contexts = Vec::new();
        for ((runtime, name), SavedContext { variables, notices }) in self.contexts {
            let variables = variables.map(|it| it.convert(|blob| io::Result::Ok(links.add(blob))));
            contexts.push((runtime.name().into(), name, variables.transpose()?, notices));
        }
        let mounted = self.mounted.iter().map(|runtime| runtime.name().into()).collect();
        let Self { system, env, notebooks, .. } = self;
        let root = Root { format: FORMAT, files, system, env, mounted, contexts };
        if notebooks.is_empty() {
            return batch.node(&root, links);
        }
        let notebooks = notebooks.into_iter().map(|it| SavedNotebook::of(it, batch, &mut links));
        let notebooks = notebooks.collect::<io::Result<Vec<_>>>()?;
        batch.node(&(Root { format: FORMAT_WITH_NOTEBOOKS, ..root }, notebooks), links)
    }

    pub fn load(root: &Blob) -> io::Result<Self> {
        let (Root { format, files, system, env, mounted, contexts }, links) = root.open()?;
        let notebooks = match format {
            FORMAT => Vec::new(),
            FORMAT_WITH_NOTEBOOKS => root.open::<(Root, Vec<SavedNotebook>)>()?.0.1,
            _ => return Err(damaged("a saved sandbox has an unknown format")),
        };
        let runtime = |name: String| {
            let known = Runtime::ALL.into_iter().find(|runtime| runtime.name() == name);
            known.ok_or_else(|| damaged("a saved sandbox names an unknown runtime"))
        };
        let context = |(language, name, variables, notices): (_, _, Option<Variables<_>>, _)| {
            let variables = variables.map(|it| it.convert(|link| links.get(link))).transpose()?;
            Ok(((runtime(language)?, name), SavedContext { variables, notices }))
        };
        Ok(Self {
            files: links.get(files)?,
            system,
            env,
            mounted: mounted.into_iter().map(runtime).collect::<io::Result<_>>()?,
            contexts: contexts.into_iter().map(context).collect::<io::Result<_>>()?,
            notebooks: notebooks
                .into_iter()
                .map(|it| it.load(&links))
                .collect::<io::Result<_>>()?,
        })
    }

    /// Makes it the value of a sandbox that is not the one, or not the only one, to go on from it.
    pub fn make_copy(&mut self, seed: Option<u64>, env: &Environment) {
        let must_reseed = seed.is_none() || seed != self.system.world.seed();
        let new_env = env.iter().filter(|(name, value)| self.env.get(*name) != Some(value));
        let new_env: Environment =
            new_env.map(|(name, value)| (name.clone(), value.clone())).collect();
        self.notebooks.iter_mut().for_each(|notebook| notebook.shell.export(&new_env));
        for SavedContext { notices, .. } in
            self.contexts.values_mut().filter(|it| it.variables.is_some())
        {
            notices.must_reseed |= must_reseed;
            notices.new_env.extend(new_env.clone());
        }
    }

    /// Every copy of an unseeded value is reseeded, so a checkpoint need not say which are due to be.
    pub fn for_checkpoint(mut self) -> Self {
        if self.system.world.seed().is_none() {
            self.contexts.values_mut().for_each(|context| context.notices.must_reseed = false);
        }
        self
    }

    /// `old` is the tree that its contexts have been using.
    pub fn with_files(mut self, files: Blob, old: &Tree) -> Self {
        for variables in self.contexts.values_mut().filter_map(|it| it.variables.as_mut()) {
            let folder = std::mem::take(&mut variables.open_inodes).folder.map(Ino);
            let folder = folder.filter(|ino| old.has(*ino)).and_then(|ino| old.path_of(ino).ok());
            variables.replacement.get_or_insert(Replacement { folder });
        }
        Self { files, ..self }
    }

    pub fn variables(&self) -> impl Iterator<Item = (Runtime, &Variables<Blob>)> {
        self.contexts.iter().filter_map(|(key, context)| Some((key.0, context.variables.as_ref()?)))
    }

    pub fn check_fits(&self, used: Quota, limits: Limits) -> Result<(), Error> {
        let growth = self.variables().map(|(_, it)| it.growth).fold(0, u64::saturating_add);
        let needs = [
            ("disk", used.bytes, limits.disk),
            ("files", used.files, limits.files),
            ("memory", growth, limits.memory),
            ("processes", self.contexts.len() as u64, limits.processes),
        ];
        match needs.into_iter().find(|(_, needed, limit)| needed > limit) {
            Some((name, needed, limit)) => Err(Error::Invalid(format!(
                "the checkpoint needs a limits.{name} of at least {needed}, and the sandbox's is {limit}{}",
                if name == "memory" {
                    "; a context keeps the most memory that it has ever used"
                } else {
                    ""
                }
            ))),
            None => Ok(()),
        }
    }
}
