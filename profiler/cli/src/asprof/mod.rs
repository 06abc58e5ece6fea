//! `asprof [action] [options] <pid>`: the profiler's launcher.

mod command_line;
mod copy;
mod doctor;
#[cfg(target_os = "linux")]
mod fdtransfer;
mod help;
mod progress;
mod relay;
mod report;
mod run;
mod top;

use crate::attach::agent::Agent;
use crate::attach::dir::random_name;
use crate::attach::{Jvm, discover};
use crate::failure::{Failure, Result, finish, show, tell};
use crate::{interrupt, jattach};
use command_line::{Request, Verb};
pub use help::command;
use progress::End;
use pyrite_options::{Arguments, Output, PRIVATE_RECORDING_PREFIX, escape_pattern, parse, percent_encode};
use report::Report;
use std::io::IsTerminal;
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

/// The release of async-profiler whose command line this is. Scripts look for it.
pub(crate) const COMPATIBLE_VERSION: &str = "4.6";
const DEFAULT_DURATION: Duration = Duration::from_secs(60);
const ORPHAN_TIME: Duration = Duration::from_secs(60);
const BAD_ARGUMENTS: u8 = 100;

pub fn main() -> ExitCode {
    let mut words: Vec<_> = std::env::args_os().skip(1).collect();
    // What follows is the command's own, and need not be text.
    let dashes =
        words.iter().position(|word| word == "--").filter(|&at| words[..at].iter().any(|word| word == "run"));
    let command = dashes.map(|at| words.drain(at..).skip(1).collect::<Vec<_>>()).unwrap_or_default();
    let words = words.into_iter().map(|word| {
        word.into_string().map_err(|word| {
            Failure::new(
                format!("{} is not valid UTF-8", word.display()),
                "Use another name, or redirect stdout.",
            )
        })
    });
    finish(words.collect::<Result<_>>().and_then(command_line::parse).and_then(|request| {
        if request.verb == Verb::Run {
            return run::run(&request, &check_options(&request)?, &command);
        }
        interrupt::install();
        act(request)
    }))
}

fn act(mut request: Request) -> Result<u8> {
    let target = match (&request.verb, &request.target) {
        (Verb::Version, _) => {
            show(format!("Async-profiler {COMPATIBLE_VERSION} (Pyrite {})", env!("CARGO_PKG_VERSION")));
            return Ok(0);
        }
        (Verb::CopyTo(folder), None) => return copy::run(folder),
        (Verb::CopyTo(_), Some(target)) => {
            return Err(Failure::new(
                format!("--copy-to takes no target, but got {target}"),
                "Leave it out.",
            ));
        }
        (Verb::Help, _) | (_, None) => {
            show(command().render_help());
            return Ok(u8::from(request.verb != Verb::Help));
        }
        (_, Some(target)) => target,
    };
    let arguments = check_options(&request)?;
    let pid =
        if command_line::is_pid(target) { jattach::parse_pid(target)? } else { discover::by_name(target)? };
    match &request.verb {
        Verb::Raw(name, words) => jattach::run(pid, name, &words.iter().map(Into::into).collect::<Vec<_>>()),
        Verb::Doctor => Ok(doctor::run(pid)),
        Verb::Top => top::run(&Jvm::open(pid)?, &request, &arguments).map(|()| 0),
        _ => {
            let jvm = Jvm::open(pid)?;
            if prints_to_terminal(&request, &arguments) && !jvm.has_other_profiler() {
                request.options.push("summary=text".to_owned());
            }
            profile(&jvm, &request, &check_options(&request)?).map(|()| 0)
        }
    }
}

/// Whether the command would print the default report, which is for scripts, to a person.
fn prints_to_terminal(request: &Request, arguments: &Arguments) -> bool {
    let reports = matches!(request.verb, Verb::Collect | Verb::Agent("stop" | "dump"));
    reports && arguments.output.is_none() && !arguments.uploads() && std::io::stdout().is_terminal()
}

/// Finds a mistake before the JVM is touched. Warnings are left to the library.
fn check_options(request: &Request) -> Result<Arguments> {
    let file = request.file.iter().map(|file| file_option(file));
    let options = request.options.iter().cloned().chain(file).collect::<Vec<_>>().join(",");
    let check = || -> std::result::Result<_, Box<dyn std::error::Error>> {
        let arguments = parse(&options)?;
        match request.verb {
            Verb::Collect | Verb::Agent("start" | "resume") | Verb::Top | Verb::Run => {
                parse(&format!("start,{options}"))?.check_start()?
            }
            Verb::Agent("stop" | "dump") => arguments.check_report()?,
            _ => {}
        }
        Ok(arguments)
    };
    check().map_err(|error| Failure::new(format!("[ERROR] {error}"), "").with_exit_code(BAD_ARGUMENTS))
}

fn file_option(file: &str) -> String {
    format!("file={}", file.replace(',', "%c"))
}

fn profile(jvm: &Jvm, request: &Request, arguments: &Arguments) -> Result<()> {
    let url = request.file.iter().filter(|_| arguments.endpoint.is_some()).map(|url| file_option(url));
    let options = upload_settings(arguments).chain(request.options.iter().cloned()).chain(url);
    let options = options.collect::<Vec<_>>().join(",");
    // Another library would ignore a name, and so stop or report the wrong recording.
    let needs_pyrite = request.fdtransfer
        || arguments.uploads()
        || matches!(arguments.output, Some(Output::Summary { .. }))
        || ["name", "keep", "from", "to", "lines", "own"].iter().any(|key| arguments.given.contains(key));
    let agent = || Agent::new(jvm, request.library.clone(), needs_pyrite);
    if let Verb::Agent(action @ ("start" | "resume")) = request.verb {
        let file = arguments.file.as_ref().map(|file| file_for_jvm(jvm, file)).transpose()?;
        return start(jvm, &agent()?, request, &format!("{action},{}{options}", file.unwrap_or_default()));
    }
    let action = if let Verb::Agent(action) = request.verb { Some(action) } else { None };
    // The JVM delivers all that is asked for.
    let only_uploads = action.is_none() && arguments.pyroscope.is_some() && arguments.output.is_none();
    if only_uploads || arguments.endpoint.is_some() {
        return match action {
            Some(action) => agent()?.run(&format!("{action},{options}")),
            None => collect(jvm, &agent()?, request, arguments, options),
        };
    }
    let report = Report::open(jvm, arguments, action)?;
    let agent = agent()?;
    let options = format!("{},{options}", report.option(&agent));
    match action {
        Some(action) => agent.run(&format!("{action},{options}"))?,
        None => collect(jvm, &agent, request, arguments, options)?,
    }
    report.deliver(jvm, &agent)
}

/// From the environment, since other users can read a command line.
fn upload_settings(arguments: &Arguments) -> impl Iterator<Item = String> {
    let names = ["AUTH_TOKEN", "BASIC_AUTH_USER", "BASIC_AUTH_PASSWORD", "TENANT_ID"];
    names.into_iter().filter(|_| arguments.pyroscope.is_some()).filter_map(|name| {
        Some(format!(
            "pyroscope-set={name}={}",
            percent_encode(&std::env::var(format!("PYROSCOPE_{name}")).ok()?)
        ))
    })
}

#[cfg(target_os = "linux")]
fn start(jvm: &Jvm, agent: &Agent, request: &Request, command: &str) -> Result<()> {
    match request.fdtransfer.then(|| fdtransfer::start(jvm, &agent.scratch)).transpose()? {
        Some(helper) => agent.run(&format!("{command},{}", helper.option)),
        None => agent.run(command),
    }
}

#[cfg(not(target_os = "linux"))]
fn start(_: &Jvm, agent: &Agent, request: &Request, command: &str) -> Result<()> {
    if request.fdtransfer {
        return Err(Failure::new("--fdtransfer is for Linux's perf events", "Leave it out."));
    }
    agent.run(command)
}

fn collect(
    jvm: &Jvm,
    agent: &Agent,
    request: &Request,
    arguments: &Arguments,
    mut options: String,
) -> Result<()> {
    let duration = request.duration.unwrap_or(DEFAULT_DURATION);
    // Should we be killed, the profiler still ends.
    let timeout = (duration + ORPHAN_TIME).as_secs();
    // Giving up on a start that is under way would leave the profiler running.
    let begin = |options: &str| {
        interrupt::defer(|| start(jvm, agent, request, &format!("start,quiet,{options},timeout={timeout}")))
    };
    match begin(&options) {
        Err(taken) if arguments.name.is_none() && taken.cause.ends_with("Profiler already started") => {
            options += &format!(",name={}", random_name(PRIVATE_RECORDING_PREFIX));
            // A library that knows no names refuses again, and its first answer was the clearer.
            begin(&options)
                .map_err(|again| if again.cause.contains("already started") { taken } else { again })?;
        }
        started => started?,
    }
    tell(format!("Profiling for {} seconds", duration.as_secs_f64()));
    let end = progress::wait(jvm, duration);
    tell(match end {
        End::Done => "Done",
        End::Interrupted => "Interrupted",
        End::Exited => "Process exited",
    });
    // A JVM that exits writes the profile by itself.
    match end {
        End::Exited => Ok(()),
        _ => agent.run(&format!("stop,quiet,{options}")).or_else(|failure| {
            let is_exiting = !failure.is_interruption() && progress::exits_soon(jvm);
            if is_exiting { Ok(()) } else { Err(failure) }
        }),
    }
}

/// We will be gone when this file is written, so the JVM must write it.
fn file_for_jvm(jvm: &Jvm, pattern: &str) -> Result<String> {
    let mut path = Path::new(pattern).to_owned();
    // An environment variable may hold the start of an absolute path.
    if path.is_relative() && !pattern.starts_with("%{") {
        let here = std::env::current_dir().map_err(|error| {
            Failure::new(
                format!("Could not find the current directory: {error}"),
                "Give -f an absolute path.",
            )
        })?;
        path = Path::new(&escape_pattern(&here.to_string_lossy())).join(path);
    }
    if let Some(parent) = path.parent().filter(|parent| !parent.to_string_lossy().contains('%')) {
        let (pid, user, shown) = (jvm.pid, jvm.owner.user_name(), parent.display());
        match jvm.open_dir(parent) {
            Ok(dir) if !jvm.owner.act(|| dir.is_writable())? => {
                tell(format!(
                    "[WARN] The JVM writes this file itself, and {user} may not create files in {shown}"
                ));
            }
            Ok(dir) if !dir.is_also(parent) => {
                tell(format!(
                    "The JVM writes this file in its own file system, under /proc/{pid}/root{shown}"
                ));
            }
            Ok(_) => {}
            Err(blocked) => tell(format!(
                "[WARN] The JVM writes this file itself, and cannot reach {}: {}",
                blocked.path.display(),
                blocked.error
            )),
        }
    }
    Ok(format!("file={},", path.display()))
}
