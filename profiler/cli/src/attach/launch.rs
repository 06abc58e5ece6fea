//! How a JVM was started, learnt without attaching.

use super::{Jvm, perf_data};
use std::collections::HashMap;
use std::path::Path;

const MAX_FILE_BYTES: u64 = 4 << 20;

/// The launcher's options whose value is the next word.
const OPTIONS_WITH_VALUE: [&str; 14] = [
    "-cp",
    "-classpath",
    "--class-path",
    "-p",
    "--module-path",
    "--upgrade-module-path",
    "--add-modules",
    "--limit-modules",
    "--add-reads",
    "--add-exports",
    "--add-opens",
    "--patch-module",
    "--source",
    "--enable-native-access",
];

pub struct Launch {
    /// The JVM's own options; later ones win.
    options: Vec<String>,
    /// The main class, module or jar.
    pub main: Option<String>,
    counters: HashMap<String, String>,
}

impl Launch {
    /// The last `-XX:+NAME` or `-XX:-NAME`.
    pub fn flag(&self, name: &str) -> Option<bool> {
        self.options.iter().rev().find_map(|option| {
            match option.strip_prefix("-XX:")?.strip_suffix(name)? {
                "+" => Some(true),
                "-" => Some(false),
                _ => None,
            }
        })
    }

    pub fn reduces_signal_usage(&self) -> bool {
        self.options.iter().any(|option| option == "-Xrs") || self.flag("ReduceSignalUsage") == Some(true)
    }

    pub fn disables_attach(&self) -> bool {
        match self.counters.get("sun.rt.jvmCapabilities") {
            Some(capabilities) if !capabilities.is_empty() => capabilities.starts_with('0'),
            _ => self.flag("DisableAttachMechanism") == Some(true),
        }
    }

    pub fn property(&self, name: &str) -> Option<&str> {
        self.counters.get(&format!("java.property.{name}")).map(String::as_str)
    }
}

impl Jvm {
    pub fn launch(&self) -> Launch {
        let counters = self.counters().unwrap_or_default();
        let variable = |name| words(&self.variable(name).unwrap_or_default());
        let command =
            variable("JDK_JAVA_OPTIONS").into_iter().chain(self.process.arguments().into_iter().skip(1));
        let mut command = command.flat_map(|word| self.expand_argument_file(word));

        // The counter holds the options of a custom launcher too, but may be cut short.
        let mut options = counters.get("java.rt.vmArgs").map(|text| words(text)).unwrap_or_default();
        options.extend(variable("JAVA_TOOL_OPTIONS"));
        let mut main = None;
        while let Some(word) = command.next() {
            if OPTIONS_WITH_VALUE.contains(&word.as_str()) {
                command.next();
            } else if word.starts_with('-') {
                options.push(word);
            } else {
                main = Some(word).filter(|word| !word.is_empty());
                break;
            }
        }
        options.extend(variable("_JAVA_OPTIONS"));
        let counted_main = counters.get("sun.rt.javaCommand").and_then(|text| text.split_whitespace().next());
        Launch { options, main: counted_main.map(str::to_owned).or(main), counters }
    }

    /// Found through the memory map, so that a dead namesake's file is never read.
    fn counters(&self) -> Option<HashMap<String, String>> {
        let is_own = |file: &&std::path::PathBuf| {
            file.ends_with(self.inner_pid.to_string()) && file.to_string_lossy().contains("/hsperfdata_")
        };
        Some(perf_data::strings(&self.read_file(self.mapped_files().iter().find(is_own)?, MAX_FILE_BYTES)?))
    }

    fn expand_argument_file(&self, word: String) -> Vec<String> {
        let path = word.strip_prefix('@').or(word.strip_prefix("-XX:VMOptionsFile="));
        let Some(bytes) = path.and_then(|path| self.read_file(Path::new(path), MAX_FILE_BYTES)) else {
            return vec![word];
        };
        String::from_utf8_lossy(&bytes)
            .lines()
            .filter(|line| !line.trim_start().starts_with('#'))
            .flat_map(words)
            .collect()
    }
}

fn words(text: &str) -> Vec<String> {
    text.split_whitespace().map(|word| word.trim_matches(['"', '\'']).to_owned()).collect()
}
