//! The metrics that Prometheus's own clients give for a process. Without `/proc`, some are left out.

use std::fs;

use jiff::Timestamp;
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::registry::Registry;
use rustix::process::{Resource, getrlimit};
use rustix::time::{ClockId, clock_gettime};

pub(super) fn register(registry: &mut Registry, started: Timestamp) {
    let used = clock_gettime(ClockId::ProcessCPUTime);
    let used = ConstCounter::new(used.tv_sec as f64 + used.tv_nsec as f64 / 1e9);
    registry.register("cpu_seconds", "Processor time, guests' included", used);

    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let field = |name: &str| -> Option<u64> {
        status.lines().find_map(|it| it.strip_prefix(name))?.split_whitespace().next()?.parse().ok()
    };
    let descriptors = fs::read_dir("/proc/self/fd").map(|entries| entries.count() as u64);
    let mappings = fs::read("/proc/self/maps")
        .map(|lines| lines.iter().filter(|byte| **byte == b'\n').count() as u64);
    for (name, help, value) in [
        ("start_time_seconds", "Since 1970", started.as_second().try_into().ok()),
        ("resident_memory_bytes", "Memory in use", field("VmRSS:").map(|kib| kib << 10)),
        ("virtual_memory_bytes", "Address space", field("VmSize:").map(|kib| kib << 10)),
        ("threads", "Threads", field("Threads:")),
        ("open_fds", "Open descriptors", descriptors.ok()),
        ("max_fds", "The limit on descriptors", getrlimit(Resource::Nofile).current),
        ("memory_mappings", "Mappings, which vm.max_map_count limits", mappings.ok()),
    ] {
        if let Some(value) = value {
            registry.register(name, help, ConstGauge::new(value));
        }
    }
}
