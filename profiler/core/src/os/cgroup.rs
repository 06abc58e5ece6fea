//! The cgroups that limit the process.

use std::path::{Path, PathBuf};

/// The folders of the process's groups and of all that enclose them, in a version 1 controller or, for "", in version 2.
/// `membership` is the text of `/proc/self/cgroup`.
pub fn folders(membership: &str, controller: &str) -> Vec<PathBuf> {
    let group = membership.lines().find_map(|line| {
        let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
        controllers.split(',').any(|name| name == controller).then_some(group)
    });
    // A container may see its own group at the mount point, under the name that the host has for it.
    let groups = group.into_iter().flat_map(|group| Path::new(group.trim_start_matches('/')).ancestors());
    groups.map(|group| Path::new("/sys/fs/cgroup").join(controller).join(group)).collect()
}

/// The first word after `name`, on the line that starts with it.
pub fn number(text: &str, name: &str) -> Option<u64> {
    text.lines().find_map(|line| line.strip_prefix(name))?.split_whitespace().next()?.parse().ok()
}
