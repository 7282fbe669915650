//! The paths that callers may name.

use std::fmt;

use super::Error;
use crate::vfs::{FsError, HOME, MAX_PATH};

/// A normalised path at or under `/home/user`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct HomePath(GuestPath);

/// A normalised path anywhere in a sandbox.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct GuestPath(String);

impl HomePath {
    /// Takes an absolute path, or one that starts from `/home/user`, with or without `~/`.
    ///
    /// # Errors
    /// If it leads out of `/home/user`, is too long, or has a NUL.
    pub fn new(path: &str) -> Result<Self, Error> {
        let absolute = GuestPath::new(path)?;
        if !Self::contains(absolute.as_str()) {
            return Err(Error::Invalid(format!(
                "the path {path} is outside {HOME}; use one under {HOME}/"
            )));
        }
        Ok(Self(absolute))
    }

    pub(super) fn contains(absolute: &str) -> bool {
        absolute.strip_prefix(HOME).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    }

    /// The absolute path.
    pub fn as_str(&self) -> &str {
        self.0.as_str()
    }

    /// Its last part.
    pub fn name(&self) -> &str {
        self.0.name()
    }
}

impl GuestPath {
    /// As for [`HomePath::new`].
    pub fn new(path: &str) -> Result<Self, Error> {
        if path.len() > MAX_PATH {
            return Err(Error::Invalid(format!(
                "the path has {} bytes; use at most {MAX_PATH}",
                path.len()
            )));
        }
        if path.contains('\0') {
            return Err(Error::Invalid(format!("the path {path:?} has a NUL character")));
        }
        let below_tilde =
            path.strip_prefix('~').filter(|rest| rest.is_empty() || rest.starts_with('/'));
        let start = if path.starts_with('/') { "" } else { HOME };
        let mut names = Vec::new();
        for name in start.split('/').chain(below_tilde.unwrap_or(path).split('/')) {
            match name {
                "" | "." => {}
                ".." => drop(names.pop()),
                _ => names.push(name),
            }
        }
        Ok(Self(format!("/{}", names.join("/"))))
    }

    pub fn at_home(path: &str) -> Result<Self, Error> {
        HomePath::new(path).map(|path| path.0)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn name(&self) -> &str {
        self.0.rsplit('/').next().unwrap_or_default()
    }

    pub(super) fn parent(&self) -> &str {
        &self.0[..self.0.rfind('/').unwrap_or(0).max(1)]
    }

    pub(super) fn error(&self, cause: FsError) -> Error {
        Error::File { path: self.0.clone(), cause }
    }
}

impl From<HomePath> for String {
    fn from(path: HomePath) -> Self {
        path.0.0
    }
}

impl fmt::Display for HomePath {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

impl fmt::Display for GuestPath {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_normalised_and_must_stay_at_home() {
        for path in [
            "a/b",
            "./a//b/",
            "~/a/b",
            "/home/user/a/b",
            "x/../a/b",
            "../user/a/b",
            "/../home/user/a/b",
        ] {
            assert_eq!(HomePath::new(path).unwrap().as_str(), "/home/user/a/b", "{path}");
        }
        for path in
            ["..", "/", "/tmp/x", "/home/user/../etc/passwd", "/home/username", "a/../../x", "a\0"]
        {
            assert!(HomePath::new(path).is_err(), "{path}");
        }
    }
}
