//! `jattach PID COMMAND [ARGUMENTS...]`: one raw attach command.

use crate::attach::{Jvm, library, load};
use crate::failure::{Failure, Result, finish, show, tell};
use crate::interrupt;
use clap::{Arg, Command};
use pyrite_options::{Action, LogTarget};
use std::ffi::OsString;
use std::io::Write;
use std::path::Path;
use std::process::ExitCode;

const COMMANDS: [&str; 10] = [
    "load",
    "jcmd",
    "threaddump",
    "dumpheap",
    "inspectheap",
    "properties",
    "agentProperties",
    "datadump",
    "printflag",
    "setflag",
];

const AFTER_HELP: &str = "\
Commands:
  load LIBRARY true|false [OPTIONS]  Load a native agent: true for a path, false for a name
  load instrument false JAR[=ARGS]   Load a Java agent
  jcmd COMMAND...                    Run a diagnostic command
  threaddump [-l] [-e]               Print every thread's stack
  dumpheap FILE [-live|-all]         Have the JVM write a heap dump
  inspectheap [-live|-all]           Print a class histogram
  properties, agentProperties        Print system or agent properties
  datadump                           Print threads and heap on the JVM's own output
  printflag NAME, setflag NAME VALUE Read or change a JVM flag

Examples:
  jattach 1234 jcmd VM.flags
  jattach 1234 load /opt/pyrite/lib/libasyncProfiler.so true start,event=cpu";

pub fn command() -> Command {
    Command::new("jattach")
        .version(env!("CARGO_PKG_VERSION"))
        .about("Send a command to a running JVM, with no JDK")
        .override_usage("jattach <pid> <cmd> [args ...]")
        .arg(Arg::new("pid").required(true).help("The JVM's process id"))
        .arg(
            Arg::new("cmd")
                .required(true)
                .value_parser(COMMANDS)
                .hide_possible_values(true)
                .help("See below"),
        )
        .arg(Arg::new("args").num_args(0..).allow_hyphen_values(true).help("The command's arguments"))
        .after_help(AFTER_HELP)
}

pub fn main() -> ExitCode {
    interrupt::install();
    let words: Vec<OsString> = std::env::args_os().skip(1).collect();
    finish(match words.as_slice() {
        [pid, name, arguments @ ..] => {
            parse_pid(&pid.to_string_lossy()).and_then(|pid| run(pid, &name.to_string_lossy(), arguments))
        }
        [flag] if flag == "-V" || flag == "--version" => {
            show(command().render_version().trim_end());
            Ok(0)
        }
        _ => {
            show(command().render_help());
            Ok(u8::from(!words.iter().any(|word| word == "-h" || word == "--help")))
        }
    })
}

pub(crate) fn parse_pid(word: &str) -> Result<u32> {
    let pid = word.trim().parse::<i32>().ok().filter(|&pid| pid > 0);
    pid.map(|pid| pid as u32).ok_or_else(|| {
        Failure::new(format!("{word} is not a valid process ID"), "Give the number that `ps` shows.")
    })
}

/// Returns the JVM's status or, for `load`, the agent's.
pub(crate) fn run(pid: u32, name: &str, words: &[OsString]) -> Result<u8> {
    let jvm = Jvm::open(pid)?;
    let mut arguments = three_arguments(name, words);
    let is_path = arguments[1] == "true";
    if name == "load" && is_path {
        resolve_relative_library(&jvm, &mut arguments[0]);
    }
    let reply = jvm.request(name, arguments.each_ref().map(|argument| argument.as_encoded_bytes()))?;
    let output = [b"Connected to remote JVM\nJVM response code = ", &reply.raw[..], b"\n"].concat();
    let _ = std::io::stdout().write_all(&output);
    if name != "load" {
        return Ok(reply.status as u8);
    }
    let library = Path::new(&arguments[0]);
    let code =
        reply.return_code().ok_or_else(|| jvm.explain_load_failure(library, is_path, &reply.text()))?;
    if library::is_profiler(library) {
        point_to_output(&jvm, &arguments[2].to_string_lossy(), code);
    }
    // A failure must not wrap around to success.
    Ok(if code != 0 && code as u8 == 0 { load::NOT_LOADED } else { code as u8 })
}

/// Surplus words are joined: into the first argument for `jcmd`, otherwise into the third.
fn three_arguments(name: &str, words: &[OsString]) -> [OsString; 3] {
    let last = if name == "jcmd" { 0 } else { 2 };
    std::array::from_fn(|index| match index.cmp(&last) {
        std::cmp::Ordering::Less => words.get(index).cloned().unwrap_or_default(),
        std::cmp::Ordering::Equal => words.get(last..).unwrap_or_default().join(" ".as_ref()),
        std::cmp::Ordering::Greater => OsString::new(),
    })
}

/// The JVM would look in its own working directory. If nothing is there, the user meant ours.
fn resolve_relative_library(jvm: &Jvm, library: &mut OsString) {
    let path = Path::new(library);
    if path.is_relative()
        && jvm.open_file(path).is_err()
        && let Ok(absolute) = path.canonicalize()
    {
        *library = absolute.into();
    }
}

/// The reply carries only a number, so say where the profiler's words went.
fn point_to_output(jvm: &Jvm, options: &str, code: i32) {
    let output =
        jvm.process.standard_output().map(|path| format!(" ({})", path.display())).unwrap_or_default();
    match pyrite_options::parse(options) {
        Err(error) if code != 0 => tell(format!("[ERROR] {error}")),
        Ok(arguments) if code != 0 && arguments.log.target == LogTarget::Stdout => tell(format!(
            "The profiler's reason is on the JVM's own standard output{output}. asprof shows it here."
        )),
        Ok(arguments)
            if code == 0
                && arguments.file.is_none()
                && !matches!(arguments.action, None | Some(Action::Start | Action::Resume)) =>
        {
            tell(format!(
                "The result is on the JVM's own standard output{output}. Add ,file=/path to have it \
                     in a file, or use asprof to see it here."
            ));
        }
        _ => {}
    }
}
