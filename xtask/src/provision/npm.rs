//! The page's linter, type checker and browser driver, at the versions of its `package-lock.json`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use xshell::{Shell, cmd};

use super::{Cache, programs};
use crate::files;
use crate::shell::{progress, run_quietly};

/// The page's sources. Node.js looks for packages only beside the code that imports them, so they go here.
pub fn page_folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("profiler/formats/page")
}

fn stamp() -> Result<PathBuf> {
    let lock = files::read(&page_folder().join("package-lock.json"))?;
    Ok(page_folder().join("node_modules").join(format!(".installed-{}", &files::sha256(lock)[..16])))
}

pub fn is_installed() -> bool {
    stamp().is_ok_and(|stamp| stamp.exists())
}

pub fn program(cache: &Cache, name: &str) -> Result<PathBuf> {
    let (sh, npm) = (Shell::new()?, programs::program(cache, "npm")?);
    let _lock = files::lock(&cache.root.join("npm"))?;
    if !is_installed() {
        progress("Installing", "the page's packages with npm");
        sh.change_dir(page_folder());
        run_quietly(cmd!(sh, "{npm} ci --ignore-scripts --no-audit --no-fund"))?;
        files::write(&stamp()?, "", files::PLAIN)?;
    }
    Ok(page_folder().join("node_modules/.bin").join(name))
}
