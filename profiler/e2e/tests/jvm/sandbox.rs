//! Namespaces and other users for a test's own processes.

use std::ffi::OsString;
use std::path::Path;

use pyrite_e2e::external_tool;

/// Words to put before a command, which `script` gets as `"$@"`, with `folder` as `$0`.
pub fn in_namespaces(flags: &[&str], script: &str, folder: &Path) -> Vec<OsString> {
    assert_root();
    let words = flags.iter().chain(&["sh", "-c", script]).map(OsString::from).collect::<Vec<_>>();
    [vec![external_tool("unshare").into()], words, vec![folder.into()]].concat()
}

pub fn assert_root() {
    // SAFETY: the call has no preconditions.
    assert_eq!(unsafe { libc::geteuid() }, 0, "this test mounts and changes users, so it needs root");
}
