//! How much memory this process can have before the kernel ends it.

use std::fs::read_to_string;
use std::path::Path;
use std::sync::LazyLock;

/// Where the machine does not say.
const ASSUMED: u64 = 8 << 30;

/// The machine's, or else the lowest limit of its control groups.
pub(super) fn memory() -> u64 {
    static MEMORY: LazyLock<u64> =
        LazyLock::new(|| memory_under(Path::new("/")).unwrap_or(ASSUMED));
    *MEMORY
}

fn memory_under(root: &Path) -> Option<u64> {
    let machine = read_to_string(root.join("proc/meminfo")).ok()?;
    let total = machine.lines().find_map(|line| line.strip_prefix("MemTotal:"))?;
    let total = total.trim().strip_suffix(" kB")?.parse::<u64>().ok()? * 1024;

    let groups = read_to_string(root.join("proc/self/cgroup")).unwrap_or_default();
    let files =
        groups.lines().filter_map(|line| match line.splitn(3, ':').collect::<Vec<_>>()[..] {
            [_, "", group] => Some(("sys/fs/cgroup", group, "memory.max")),
            [_, "memory", group] => Some(("sys/fs/cgroup/memory", group, "memory.limit_in_bytes")),
            _ => None,
        });
    let limits = files.flat_map(|(mount, group, file)| {
        let groups = Path::new(group.trim_start_matches('/')).ancestors();
        groups.filter_map(move |group| read_to_string(root.join(mount).join(group).join(file)).ok())
    });
    limits.filter_map(|limit| limit.trim().parse().ok()).chain([total]).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lowest_limit_of_any_enclosing_group_counts() {
        let root = tempfile::tempdir().unwrap();
        let with = |path: &str, text: &str| {
            std::fs::create_dir_all(root.path().join(path).with_file_name("")).unwrap();
            std::fs::write(root.path().join(path), text).unwrap();
            memory_under(root.path()).unwrap()
        };
        assert_eq!(with("proc/meminfo", "MemTotal:     9000 kB\nMemFree: 1 kB\n"), 9_216_000);
        with("proc/self/cgroup", "4:memory:/docker/a\n0::/pods/one\n");
        assert_eq!(with("sys/fs/cgroup/pods/one/memory.max", "max\n"), 9_216_000);
        assert_eq!(with("sys/fs/cgroup/pods/memory.max", "7000\n"), 7000);
        assert_eq!(with("sys/fs/cgroup/pods/two/memory.max", "10\n"), 7000);
        assert_eq!(with("sys/fs/cgroup/memory/memory.limit_in_bytes", "5000\n"), 5000);
    }
}
