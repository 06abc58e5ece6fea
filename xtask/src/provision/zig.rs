//! Zig, which is our C compiler for every target and our linker for Linux, and cargo-zigbuild, which adapts rustc to it.

use std::path::PathBuf;

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use super::rust::Rust;
use super::{Cache, pins};
use crate::files::{self, EXECUTABLE, PLAIN};
use crate::shell::{quote, run_quietly, which};

pub const GET_PIP: &str =
    "Zig comes from PyPI: install Python 3 with pip (`sudo apt-get install python3-pip`)";

pub struct Zig {
    /// The folder with the program, its libraries' sources and their licences.
    pub home: PathBuf,
    adapter: PathBuf,
    cache: PathBuf,
}

pub fn entry_name() -> String {
    format!("zig-{}-zigbuild-{}", pins::ZIG, pins::CARGO_ZIGBUILD)
}

impl Zig {
    pub fn provide(cache: &Cache) -> Result<Zig> {
        let folder = cache.entry(&entry_name(), |folder| {
            let (sh, python) = (Shell::new()?, which("python3").context(GET_PIP)?);
            run_quietly(cmd!(sh, "{python} -m pip --version")).ok().context(GET_PIP)?;
            let (zig, adapter) = (pins::ZIG, pins::CARGO_ZIGBUILD);
            let pip = cmd!(sh, "{python} -m pip install --no-deps --only-binary :all: --target {folder}");
            run_quietly(pip.arg(format!("ziglang=={zig}")).arg(format!("cargo-zigbuild=={adapter}")))
        })?;
        let adapter = folder.join("bin/cargo-zigbuild");
        Ok(Zig { home: folder.join("ziglang"), adapter, cache: cache.root.join("zig-work") })
    }

    /// A script that runs `zig TOOL ARGUMENTS...` before its own arguments.
    pub fn script(&self, rust: &Rust, triple: &str, tool: &str, arguments: &[String]) -> Result<PathBuf> {
        self.save(tool, self.preamble(rust, triple, tool, arguments) + "run \"$@\"\n")
    }

    /// Like [`script`](Self::script), for linking.
    ///
    /// Zig compiles its runtime libraries on first use, with debug information that names this machine's folders
    /// and that it has no switch to omit. A file that shows those names is linked again from stripped libraries.
    pub fn linker(&self, rust: &Rust, triple: &str, arguments: &[String]) -> Result<PathBuf> {
        let (objcopy, work) = (quote(rust.objcopy()?), quote(&self.cache));
        let (variable, libraries) = rust.library_path();
        let libraries = quote(libraries);
        let relink = format!(
            r#"run "$@" || exit
for argument; do
    [ "${{previous:-}}" = -o ] && output=$argument
    previous=$argument
done
grep -q -s -F -e ziglang/lib -e {work} "${{output:-}}" || exit 0
find "$ZIG_GLOBAL_CACHE_DIR/o" -type f \( -name '*.a' -o -name '*crt*.o' -o -name 'aeabi*.o' \) \
    -exec env {variable}={libraries} {objcopy} --strip-debug {{}} \;
run "$@"
"#
        );
        self.save("cc", self.preamble(rust, triple, "cc", arguments) + &relink)
    }

    /// A folder with Zig's list of what macOS's libSystem defines, under each name that rustc links.
    pub fn macos_stubs(&self) -> Result<PathBuf> {
        let stub = files::read_text(&self.home.join("lib/libc/darwin/libSystem.tbd"))?;
        // LLD refuses a file that names a CPU which it does not know.
        let stub = stub.replace("arm64e.x1-", "arm64-");
        let folder = self.cache.join(format!("macos-stubs-{}", pins::ZIG));
        for name in ["System", "c", "m", "iconv"] {
            files::write(&folder.join(format!("lib{name}.tbd")), &stub, PLAIN)?;
        }
        Ok(folder)
    }

    fn preamble(&self, rust: &Rust, triple: &str, tool: &str, arguments: &[String]) -> String {
        let variables = [
            ("CARGO_ZIGBUILD_ZIG_COMMAND", quote(self.home.join("zig"))),
            ("CARGO_ZIGBUILD_ZIG_VERSION", quote(pins::ZIG)),
            ("CARGO_ZIGBUILD_RUSTC_VERSION", quote(&rust.version)),
            ("CARGO_ZIGBUILD_CACHE_DIR", quote(&self.cache)),
            ("ZIG_GLOBAL_CACHE_DIR", quote(self.cache.join(triple))),
            ("ZIG_LOCAL_CACHE_DIR", quote(self.cache.join(triple))),
        ];
        let exports: String =
            variables.iter().map(|(name, value)| format!("export {name}={value}\n")).collect();
        let arguments: String = arguments.iter().map(|argument| quote(argument) + " ").collect();
        let adapter = quote(&self.adapter);
        format!("#!/bin/sh\n{exports}unset SDKROOT\nrun() {{ {adapter} zig {tool} -- {arguments}\"$@\"; }}\n")
    }

    /// A script's path follows its text, because Cargo notices a new path but not a changed script.
    fn save(&self, tool: &str, text: String) -> Result<PathBuf> {
        let script = self.cache.join(format!("scripts/{}/zig{tool}.sh", &files::sha256(&text)[..16]));
        files::write(&script, text, EXECUTABLE)?;
        Ok(script)
    }
}
