//! What the C library needs to look a host up. TLS needs nothing: its roots are read beforehand.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::Network;

const RESOLVER: &str = "/etc/resolv.conf";
const SWITCH: &str = "/etc/nsswitch.conf";
const SETTINGS: [&str; 5] = [SWITCH, "/etc/hosts", "/etc/host.conf", "/etc/gai.conf", RESOLVER];

/// It loads a module for each source that `nsswitch.conf` names.
const LIBRARIES: [&str; 6] =
    ["/etc/ld.so.cache", "/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/local/lib"];

/// Folders, since a daemon makes its socket anew when it restarts.
pub(super) const DAEMONS: [&str; 3] =
    ["/var/run/nscd", "/run/systemd/resolve", "/run/avahi-daemon"];

pub(super) fn files() -> impl Iterator<Item = PathBuf> {
    let fixed = SETTINGS.into_iter().chain(LIBRARIES).map(PathBuf::from);
    fixed.chain(folder_of_replaceable(Path::new(RESOLVER)))
}

/// Daemons put a new file in this one's place as the network changes, and a rule would stay with
/// the old one. A file that is mounted there, as in a container, cannot be replaced.
pub(super) fn folder_of_replaceable(file: &Path) -> Option<PathBuf> {
    let not_yet_made = || Some(file.with_file_name("").join(file.read_link().ok()?));
    let real = file.canonicalize().ok().or_else(not_yet_made)?;
    let folder = real.parent()?;
    let device = folder.metadata().ok()?.dev();
    real.metadata().map_or(true, |it| it.dev() == device).then(|| folder.into())
}

/// Otherwise a daemon that cannot be reached is passed over, and DNS answers.
pub(super) fn needs_daemon(network: Network) -> bool {
    let Network::Outgoing { has_local_names } = network else { return false };
    only_a_daemon_answers(&std::fs::read_to_string(SWITCH).unwrap_or_default(), has_local_names)
}

pub(super) fn only_a_daemon_answers(switch: &str, has_local_names: bool) -> bool {
    let line =
        switch.lines().find_map(|line| line.split('#').next()?.trim().strip_prefix("hosts:"));
    let has = |source| line.unwrap_or("dns").split_whitespace().any(|it| it.starts_with(source));
    has("resolve") && !has("dns") || has_local_names && has("mdns")
}
