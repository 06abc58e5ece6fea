//! `jmaps [-u] [PID...]`: symbols of compiled Java code, for Linux perf.

mod map_file;

use crate::attach::agent::Agent;
use crate::attach::scratch::{Purpose, Scratch};
use crate::attach::{Jvm, discover, load};
use crate::failure::{Failure, Result, show, tell};
use crate::{interrupt, jattach};
use clap::{Arg, ArgAction, ArgMatches, Command};
use pyrite_options::escape_pattern;
use std::process::ExitCode;

/// perf-map-agent's options.
const STYLES: [(&str, &str); 9] = [
    ("unfoldall", "Name inlined code ROOT->MIDDLE->LEAF"),
    ("unfold", "Name inlined code LEAF in ROOT"),
    ("unfoldsimple", "Name inlined code LEAF"),
    ("msig", "Append each method's descriptor"),
    ("sourcepos", "Append each method's file and first line"),
    ("dottedclass", "Write class names with dots"),
    ("cleanclass", "Write class names without the L and the semicolon"),
    ("use_semicolon_unfold_delimiter", "With unfoldall, join with ; instead of ->"),
    ("annotate_java_frames", "Append _[j] to compiled methods and _[i] to inlined ones"),
];

const AFTER_HELP: &str = "\
The naming options also work as perf-map-agent spells them: jmaps 1234 unfoldall,msig

Examples:
  perf record -F 99 -a -g -- sleep 30; jmaps -u; perf script > out.stacks

  jmaps --jitdump 1234; perf record -k mono -g -p 1234 -- sleep 30
  perf inject --jit -i perf.data -o jit.data; jmaps --jitdump-stop 1234";

pub fn command() -> Command {
    let switch = |name: &'static str, help: &'static str| {
        Arg::new(name).long(name).action(ArgAction::SetTrue).help(help)
    };
    Command::new("jmaps")
        .version(env!("CARGO_PKG_VERSION"))
        .about("Write /tmp/perf-PID.map for JVMs, so that Linux perf can name their compiled code")
        .args_override_self(true)
        .arg(
            Arg::new("pid")
                .value_name("PID")
                .num_args(0..)
                .action(ArgAction::Append)
                .help("Default: every JVM that you may attach to"),
        )
        .arg(switch("jitdump", "Instead, begin a timestamped log of compiled code for `perf inject --jit`"))
        .arg(switch("jitdump-stop", "Close that log").conflicts_with("jitdump"))
        .args(STYLES.map(|(name, help)| {
            switch(name, help).short((name == "unfoldall").then_some('u')).help_heading("Naming")
        }))
        .after_help(AFTER_HELP)
}

pub fn main() -> ExitCode {
    interrupt::install();
    crate::failure::finish(run(&command().get_matches()))
}

fn run(matches: &ArgMatches) -> Result<u8> {
    if !cfg!(target_os = "linux") {
        return Err(Failure::new("Perf maps are for Linux perf", "On macOS, profile with asprof."));
    }
    let mut styles: Vec<&str> =
        STYLES.iter().map(|&(name, _)| name).filter(|name| matches.get_flag(name)).collect();
    let mut pids = Vec::new();
    for word in matches.get_many::<String>("pid").into_iter().flatten().flat_map(|word| word.split(',')) {
        if STYLES.iter().any(|&(name, _)| name == word) {
            styles.push(word);
        } else if !word.is_empty() {
            pids.push(
                jattach::parse_pid(word)
                    .map_err(|failure| Failure { cure: "See jmaps --help.".to_owned(), ..failure })?,
            );
        }
    }
    if pids.is_empty() {
        pids = discover::all_jvms().iter().map(|jvm| jvm.status.pid).collect();
    }
    if pids.is_empty() {
        tell("No JVM is running that you may attach to. Only root sees those of other users.");
    }

    let styles = styles.join("+");
    let mut failures = 0;
    for &pid in &pids {
        let outcome = Jvm::open(pid).and_then(|jvm| {
            match (matches.get_flag("jitdump"), matches.get_flag("jitdump-stop")) {
                (true, _) => start_jitdump(&jvm, &styles),
                (_, true) => Agent::new(&jvm, None, true)?
                    .run("jitdump-stop")
                    .map(|()| "the jitdump is closed".to_owned()),
                _ => write_map(&jvm, &styles),
            }
        });
        match outcome {
            Ok(result) => show(format!("{pid}: {result}")),
            Err(failure) if failure.is_interruption() => return Err(failure),
            Err(failure) => {
                failures += 1;
                tell(failure.under(&format!("{pid}: failed")));
            }
        }
    }
    if failures > 0 && pids.len() > 1 {
        tell(format!("{failures} of {} JVMs failed", pids.len()));
    }
    Ok(u8::from(failures > 0))
}

fn write_map(jvm: &Jvm, styles: &str) -> Result<String> {
    warn_of_frame_pointers(jvm)?;
    let map = if jvm.flag("EnableDynamicAgentLoading")? == Some(false) {
        let map = map_file::from_jcmd(jvm)?.ok_or_else(|| load::dynamic_loading_is_off(jvm.pid))?;
        tell(format!(
            "{}: warning: this JVM refuses agents, so the map is its own, without inlined methods",
            jvm.pid
        ));
        map
    } else {
        let agent = Agent::new(jvm, None, true)?;
        let file = escape_pattern(&agent.scratch.path("map").to_string_lossy());
        agent.run(&format!("perfmap={styles},file={file}"))?;
        let map = agent.scratch.take("map")?;
        map_file::read(
            map.ok_or_else(|| Failure::new("The JVM wrote no map", "Check that its /tmp has room."))?,
        )?
    };
    map_file::install(jvm, &map)
}

fn start_jitdump(jvm: &Jvm, styles: &str) -> Result<String> {
    warn_of_frame_pointers(jvm)?;
    let agent = Agent::new(jvm, None, true)?;
    // perf finds the log by an executable mapping of it, and `perf inject` fills its directory
    // with a file per method.
    let mut home = Scratch::create(jvm, Purpose::Code { bytes: 1 << 20 })?;
    agent.run(&format!("jitdump={styles},file={}", escape_pattern(&home.dir.path.to_string_lossy())))?;
    home.keep = true;
    let path = home.path(&format!("jit-{}.dump", jvm.inner_pid));
    let prefix =
        if home.dir.is_also(&home.dir.path) { String::new() } else { format!("/proc/{}/root", jvm.pid) };
    Ok(format!("logging to {prefix}{}; record with `perf record -k mono`", path.display()))
}

fn warn_of_frame_pointers(jvm: &Jvm) -> Result<()> {
    if jvm.flag("PreserveFramePointer")? != Some(true) {
        tell(format!(
            "{}: warning: PreserveFramePointer is off, so perf's Java stacks will be broken. \
             Start the JVM with -XX:+PreserveFramePointer",
            jvm.pid
        ));
    }
    Ok(())
}
