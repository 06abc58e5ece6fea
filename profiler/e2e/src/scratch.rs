use std::path::Path;

use tempfile::TempDir;

/// A temporary folder that is removed, unless the test fails.
pub struct Scratch(TempDir);

impl Scratch {
    pub fn new() -> Scratch {
        Scratch(TempDir::with_prefix("pyrite-e2e-").expect("cannot make a temporary folder"))
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// The path of `name` in the folder, as text so that it fits into option strings.
    pub fn file(&self, name: &str) -> String {
        self.path().join(name).to_str().expect("the temporary folder is not UTF-8").to_owned()
    }
}

impl Default for Scratch {
    fn default() -> Scratch {
        Scratch::new()
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.0.disable_cleanup(true);
            eprintln!("kept {}", self.path().display());
        }
    }
}
