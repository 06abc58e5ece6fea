//! How much memory the process may have, and how much of that is left.

#[cfg(target_os = "linux")]
use std::path::Path;

/// In bytes, by the tightest of the limits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Headroom {
    pub total: u64,
    pub spare: u64,
}

impl Headroom {
    const UNLIMITED: Self = Self { total: u64::MAX, spare: u64::MAX };

    /// A limit that cannot be read is left out.
    #[cfg(target_os = "linux")]
    pub fn measure() -> Self {
        let limits = linux::limits(|path| std::fs::read_to_string(path).ok());
        limits.into_iter().fold(Self::UNLIMITED, |tightest, limit| Self {
            total: tightest.total.min(limit.total),
            spare: tightest.spare.min(limit.spare),
        })
    }

    /// macOS enforces no limit on a process, and swaps instead.
    #[cfg(target_os = "macos")]
    pub fn measure() -> Self {
        // SAFETY: the calls only read settings.
        let [pages, size] =
            [libc::_SC_PHYS_PAGES, libc::_SC_PAGESIZE].map(|name| unsafe { libc::sysconf(name) });
        Self { total: (pages as u64).saturating_mul(size as u64), ..Self::UNLIMITED }
    }
}

#[cfg(target_os = "linux")]
mod linux {
    use super::{Headroom, Path};
    use crate::os::cgroup::{self, number};

    /// The names of a cgroup's limits and usage, and of the lines of `memory.stat` that count its file cache.
    struct Hierarchy {
        controller: &'static str,
        limits: &'static [&'static str],
        usage: &'static str,
        cache: [&'static str; 2],
    }

    const HIERARCHIES: [Hierarchy; 2] = [
        Hierarchy {
            controller: "",
            limits: &["memory.max", "memory.high"],
            usage: "memory.current",
            cache: ["inactive_file", "active_file"],
        },
        Hierarchy {
            controller: "memory",
            limits: &["memory.limit_in_bytes"],
            usage: "memory.usage_in_bytes",
            cache: ["total_inactive_file", "total_active_file"],
        },
    ];

    /// What a 32-bit process can map under any kernel, less room for the gaps between its mappings.
    const ADDRESS_SPACE_32: u64 = 2900 << 20;

    pub fn limits(read: impl Fn(&Path) -> Option<String>) -> Vec<Headroom> {
        let text = |path: &str| read(Path::new(path)).unwrap_or_default();
        let (machine, process, resources) =
            (text("/proc/meminfo"), text("/proc/self/status"), text("/proc/self/limits"));
        let bytes = |text: &str, name: &str| Some(number(text, name)? << 10);
        let address_space = number(&resources, "Max address space").into_iter();
        let address_space = address_space.chain((usize::BITS == 32).then_some(ADDRESS_SPACE_32)).min();
        let is_strict = text("/proc/sys/vm/overcommit_memory").trim() == "2";
        let total = bytes(&machine, "MemTotal:");
        let mut limits = vec![
            (total, total.zip(bytes(&machine, "MemAvailable:")).map(|(all, free)| all.saturating_sub(free))),
            (bytes(&machine, "CommitLimit:").filter(|_| is_strict), bytes(&machine, "Committed_AS:")),
            (address_space, bytes(&process, "VmSize:")),
            (number(&resources, "Max data size"), bytes(&process, "VmData:")),
        ];
        let membership = text("/proc/self/cgroup");
        for hierarchy in &HIERARCHIES {
            for folder in cgroup::folders(&membership, hierarchy.controller) {
                limits.extend(hierarchy.limit(|name| read(&folder.join(name)), total));
            }
        }
        let headroom = |(total, used): (Option<u64>, Option<u64>)| {
            total.map(|total| Headroom { total, spare: total.saturating_sub(used.unwrap_or(0)) })
        };
        limits.into_iter().filter_map(headroom).collect()
    }

    impl Hierarchy {
        /// A group's limit and its usage, if the limit is below the machine's memory.
        fn limit(
            &self,
            read: impl Fn(&str) -> Option<String>,
            machine: Option<u64>,
        ) -> Option<(Option<u64>, Option<u64>)> {
            let value = |name: &str| read(name)?.trim().parse::<u64>().ok();
            let limit = self.limits.iter().filter_map(|name| value(name)).min();
            let limit = limit.filter(|&limit| machine.is_none_or(|machine| limit < machine))?;
            // The kernel drops the file cache before it kills anything.
            let statistics = read("memory.stat").unwrap_or_default();
            let cache = self.cache.iter().filter_map(|name| number(&statistics, name)).sum();
            Some((Some(limit), value(self.usage).map(|used| used.saturating_sub(cache))))
        }
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    /// The limits besides the machine's, in MiB.
    fn limits(files: &[(&str, &str)]) -> Vec<(u64, u64)> {
        let machine = [("/proc/meminfo", "MemTotal: 8388608 kB\nMemAvailable: 4194304 kB\n")];
        let read = |path: &Path| {
            files.iter().chain(&machine).find(|file| path == Path::new(file.0)).map(|file| file.1.to_owned())
        };
        let all = linux::limits(read).into_iter().map(|limit| (limit.total >> 20, limit.spare >> 20));
        let all: Vec<_> = all.filter(|&(total, _)| total != 2900).collect();
        assert_eq!(all[0], (8192, 4096));
        all[1..].to_vec()
    }

    #[test]
    fn a_limit_on_any_enclosing_cgroup_counts_and_its_file_cache_does_not() {
        let files = [
            ("/proc/self/cgroup", "0::/pods/shop/app\n"),
            ("/sys/fs/cgroup/pods/shop/app/memory.max", "max\n"),
            ("/sys/fs/cgroup/pods/shop/memory.max", "536870912\n"),
            ("/sys/fs/cgroup/pods/shop/memory.current", "524288000\n"),
            ("/sys/fs/cgroup/pods/shop/memory.stat", "anon 1\ninactive_file 104857600\nactive_file 0\n"),
        ];
        assert_eq!(limits(&files), [(512, 112)]);
    }

    #[test]
    fn a_version_1_container_finds_its_cgroup_at_the_mount_point() {
        let files = [
            ("/proc/self/cgroup", "5:cpu,cpuacct:/docker/ab\n4:memory:/docker/ab\n"),
            ("/sys/fs/cgroup/memory/memory.limit_in_bytes", "268435456\n"),
            ("/sys/fs/cgroup/memory/memory.usage_in_bytes", "209715200\n"),
        ];
        assert_eq!(limits(&files), [(256, 56)]);
    }

    #[test]
    fn resource_limits_count() {
        let files = [
            (
                "/proc/self/limits",
                "Max data size  unlimited  unlimited\nMax address space  2147483648  unlimited\n",
            ),
            ("/proc/self/status", "VmSize:\t 2035712 kB\nVmData:\t 1024 kB\n"),
        ];
        assert_eq!(limits(&files), [(2048, 60)]);
    }
}
