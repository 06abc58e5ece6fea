//! asprof as clap sees it, for help, completions and the man page. Parsing is not clap's: words
//! may come in any order, and the messages are those that scripts know.

use clap::{Arg, ArgAction, Command, ValueHint};
use pyrite_options::{Group, OPTIONS, Spec, Value};

const OWN_ACTIONS: [(&str, &str); 9] = [
    ("collect", "Start, wait for -d, stop and report (default)"),
    ("top", "Show the hottest methods and threads as they change"),
    ("run", "Run the command after --, and profile every JVM that it starts"),
    ("doctor", "Check whether and how the JVM can be profiled; changes nothing"),
    ("load", "Load an agent, as jattach does"),
    ("jcmd", "Run a diagnostic command"),
    ("threaddump", "Print every thread's stack"),
    ("dumpheap", "Have the JVM write a heap dump"),
    ("inspectheap", "Print a class histogram"),
];

const EXAMPLES: &str = "\
Examples:
  asprof -d 10 -o summary 1234                The hot paths and findings; the default on a terminal
  asprof -d 30 -f flamegraph.html 1234        CPU for 30 seconds, as a flame graph
  asprof -d 1m -e alloc -f alloc.html MyApp   Allocations of the JVM whose main class is MyApp
  asprof start -e wall -t jps                 Start in the newest JVM...
  asprof stop -o collapsed jps                ...and stop, with the stacks on stdout
  ssh host asprof -d 30 -o flamegraph 1234 > out.html
  asprof top 1234
  asprof run -f tests.html -- mvn test
  asprof doctor 1234";

pub fn command() -> Command {
    let group = |group| OPTIONS.iter().filter(move |spec| spec.group == group);
    let formats: Vec<_> =
        group(Group::Formats).map(|spec| spec.key).filter(|&key| key != "methods").collect();
    let agent_actions =
        group(Group::Actions).filter(|spec| spec.key != "version").map(|spec| (spec.key, spec.help));
    let actions =
        OWN_ACTIONS[..1].iter().copied().chain(agent_actions).chain(OWN_ACTIONS[1..].iter().copied());
    let own = |name: &'static str| Arg::new(name).long(name);
    Command::new("asprof")
        .version(env!("CARGO_PKG_VERSION"))
        .disable_version_flag(true)
        .disable_help_subcommand(true)
        .about("Profile a running JVM")
        .override_usage("asprof [action] [options] <pid>\n       asprof run [options] -- <command>...")
        .subcommand_help_heading("Actions")
        .subcommands(actions.map(|(name, help)| Command::new(name).about(help)))
        .arg(
            Arg::new("pid")
                .help("A process id, `jps` for the newest JVM, or the name of a main class or jar"),
        )
        .arg(
            own("duration")
                .short('d')
                .value_name("TIME")
                .help("How long to collect: 30, 1m, 1.5s. Default 60"),
        )
        .arg(own("output").short('o').value_name("FORMAT").help(formats.join(", ")))
        .arg(own("json").action(ArgAction::SetTrue).help("Write the summary as JSON"))
        .arg(own("libpath").value_name("PATH").help("The profiler's library, as the JVM sees it"))
        .arg(
            own("fdtransfer")
                .action(ArgAction::SetTrue)
                .help("Open perf events on behalf of an unprivileged JVM"),
        )
        .arg(
            own("copy-to")
                .value_name("DIR")
                .value_hint(ValueHint::DirPath)
                .help("Copy the commands, the library and the image's jars to DIR, and exit"),
        )
        .arg(own("version").short('v').action(ArgAction::Version).help("Print version"))
        .args(OPTIONS.iter().filter(|spec| !spec.flags.is_empty()).map(flag))
        .after_help(EXAMPLES)
}

fn flag(spec: &Spec) -> Arg {
    let arg = Arg::new(spec.key).help(spec.help).help_heading(spec.group.title());
    let arg = spec.flags.iter().fold(arg, |arg, flag| match flag.strip_prefix("--") {
        Some(long) => arg.long(long),
        None => arg.short(flag.chars().nth(1)),
    });
    match spec.value {
        Value::Absent => arg.action(ArgAction::SetTrue),
        Value::Optional(name) | Value::Required(name) => arg.value_name(name).value_hint(if name == "FILE" {
            ValueHint::FilePath
        } else {
            ValueHint::Other
        }),
    }
}
