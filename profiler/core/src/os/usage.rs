//! The CPU time that the process has used, and what its cgroup has withheld.

use std::path::Path;

use pyrite_formats::model::CpuUsage;

use super::cgroup::{self, number};
use super::clock;

/// Only the difference between two readings has a meaning.
pub fn measure() -> CpuUsage {
    // SAFETY: `rusage` is plain data, which the call fills in; on failure it stays zero.
    let used = unsafe {
        let mut used: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_SELF, &mut used);
        used
    };
    let nanos = |time: libc::timeval| time.tv_sec as u64 * 1_000_000_000 + time.tv_usec as u64 * 1000;
    CpuUsage {
        duration_nanos: clock::monotonic_nanos(),
        user_nanos: nanos(used.ru_utime),
        system_nanos: nanos(used.ru_stime),
        ..throttling(|path| std::fs::read_to_string(path).ok()).unwrap_or_default()
    }
}

/// That of the cgroup with the tightest quota.
fn throttling(read: impl Fn(&Path) -> Option<String>) -> Option<CpuUsage> {
    let membership = read(Path::new("/proc/self/cgroup"))?;
    let quota = |folder: &Path| {
        let file = |name| read(&folder.join(name));
        let both =
            file("cpu.max").or_else(|| Some(file("cpu.cfs_quota_us")? + &file("cpu.cfs_period_us")?))?;
        let mut micros = both.split_whitespace().map(|word| word.parse::<u64>().ok());
        micros.next()??.saturating_mul(1000).checked_div(micros.next()??)
    };
    let folders = ["", "cpu"].into_iter().flat_map(|controller| cgroup::folders(&membership, controller));
    let (limit_millicores, folder) = folders.filter_map(|folder| Some((quota(&folder)?, folder))).min()?;
    let statistics = read(&folder.join("cpu.stat"))?;
    let (periods, throttled_periods) =
        (number(&statistics, "nr_periods")?, number(&statistics, "nr_throttled")?);
    Some(CpuUsage { periods, throttled_periods, limit_millicores, ..CpuUsage::default() })
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    fn throttling(files: &[(&str, &str)]) -> Option<[u64; 3]> {
        let read =
            |path: &Path| files.iter().find(|file| path == Path::new(file.0)).map(|file| file.1.to_owned());
        super::throttling(read).map(|usage| [usage.limit_millicores, usage.periods, usage.throttled_periods])
    }

    #[test]
    fn the_tightest_quota_of_either_version_counts() {
        let statistics = "usage_usec 9\nnr_periods 40\nnr_throttled 30\n";
        let second = [
            ("/proc/self/cgroup", "0::/pod/app\n"),
            ("/sys/fs/cgroup/pod/app/cpu.max", "max 100000\n"),
            ("/sys/fs/cgroup/pod/cpu.max", "50000 100000\n"),
            ("/sys/fs/cgroup/pod/cpu.stat", statistics),
            ("/sys/fs/cgroup/cpu.max", "200000 100000\n"),
        ];
        assert_eq!(throttling(&second), Some([500, 40, 30]));
        assert_eq!(throttling(&second[..2]), None);
        let first = |quota| {
            throttling(&[
                ("/proc/self/cgroup", "3:cpu,cpuacct:/docker/ab\n"),
                ("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", quota),
                ("/sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"),
                ("/sys/fs/cgroup/cpu/cpu.stat", statistics),
            ])
        };
        assert_eq!([first("150000\n"), first("-1\n")], [Some([1500, 40, 30]), None]);
    }
}
