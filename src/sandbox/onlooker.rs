//! Looks at a sandbox's files without its callers being able to tell.

use std::io;

use super::files::blocking;
use super::node::Node;
use super::transfer::copy_content;
use super::value::Value;
use super::{Download, Entry, Error, GuestPath, Sandbox};
use crate::store::Blob;
use crate::vfs::{Clock, FsError, FsResult, Quota, Tree};

/// Reading a sandbox's files, as its caller or as an onlooker.
pub(crate) trait Files {
    fn stat(&self, path: &str) -> impl Future<Output = Result<Entry, Error>> + Send;
    fn list(
        &self,
        path: &str,
        after: Option<String>,
        limit: usize,
    ) -> impl Future<Output = Result<Vec<Entry>, Error>> + Send;
    fn download(&self, path: &str) -> impl Future<Output = Result<Download, Error>> + Send;
}

/// Its reads are not calls: they wait for none, and neither resume the sandbox, put off its expiry,
/// nor use up its [`Error::RolledBack`]. Links into `/usr` may lead nowhere.
pub(crate) struct Onlooker(Sandbox);

impl Sandbox {
    pub(crate) fn onlooker(&self) -> Onlooker {
        Onlooker(self.clone())
    }
}

impl Files for Sandbox {
    async fn stat(&self, path: &str) -> Result<Entry, Error> {
        Self::stat(self, path).await
    }

    async fn list(
        &self,
        path: &str,
        after: Option<String>,
        limit: usize,
    ) -> Result<Vec<Entry>, Error> {
        Self::list(self, path, after, limit).await
    }

    async fn download(&self, path: &str) -> Result<Download, Error> {
        Self::download(self, path).await
    }
}

impl Files for Onlooker {
    async fn stat(&self, path: &str) -> Result<Entry, Error> {
        self.look(GuestPath::at_home(path)?, Entry::at).await
    }

    async fn list(
        &self,
        path: &str,
        after: Option<String>,
        limit: usize,
    ) -> Result<Vec<Entry>, Error> {
        self.look(GuestPath::at_home(path)?, move |tree, path| {
            Entry::under(tree, path, after, limit)
        })
        .await
    }

    async fn download(&self, path: &str) -> Result<Download, Error> {
        let path = GuestPath::at_home(path)?;
        let content = self.look(path.clone(), copy_content).await?;
        Download::of(content, 0..u64::MAX, move |error| path.error(FsError::host(error))).await
    }
}

impl Onlooker {
    async fn look<T: Send + 'static>(
        &self,
        path: GuestPath,
        read: impl FnOnce(&Tree, &str) -> FsResult<T> + Send + 'static,
    ) -> Result<T, Error> {
        let sandbox = self.0.clone();
        blocking(move || {
            let standing = sandbox.standing();
            let (live, root) = (standing.live.clone(), standing.root.clone());
            drop(standing);
            sandbox.check_open()?;
            let node = &sandbox.0.node;
            let found = match (live, root) {
                (Some(live), _) => read(&live.system.tree.lock(), path.as_str()),
                (None, Some(root)) => read(&node.files_of(&root)?, path.as_str()),
                (None, None) => read(
                    &Tree::new(Quota::default(), Clock::Fixed, node.blobs.clone()),
                    path.as_str(),
                ),
            };
            found.map_err(|cause| path.error(cause))
        })
        .await?
    }
}

impl Node {
    /// A saved value's tree, only to be read. It blocks.
    pub fn files_of(&self, value: &Blob) -> io::Result<Tree> {
        let files = self.trees.load(&Value::load(value)?.files)?;
        Ok(files.thaw(Quota::default(), Clock::Fixed, self.blobs.clone()))
    }
}
