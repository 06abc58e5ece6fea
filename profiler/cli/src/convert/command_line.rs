//! jfrconv's grammar, which is a superset of that of async-profiler's converter.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};
use pyrite_formats::read::{ReadOptions, Source};
use pyrite_formats::{NameStyle, Pattern, View};
use pyrite_options::Question;

use super::files::Target;
use super::values;
use crate::asprof::COMPATIBLE_VERSION;
use crate::failure::{Failure, Result, show};

const AFTER_HELP: &str = "\
Inputs are JFR, collapsed stacks, pprof or pages, plain or in gzip, zip or LZ4; - is standard input or output.
Several inputs are merged into an output file, or converted one by one into a directory.

Examples:
  jfrconv app.jfr                            writes app.html, with every event
  jfrconv -o summary app.jfr                 prints the hot paths and findings
  jfrconv --alloc --total app.jfr out.collapsed
  jfrconv -o heatmap app.jfr
  jfrconv --diff before.jfr after.jfr        writes after.diff.html
  jfrconv --diff -o summary --fail-over 25% before.jfr after.jfr";

pub struct Settings {
    pub files: Vec<PathBuf>,
    pub target: Option<Target>,
    pub tree: bool,
    pub diff: bool,
    pub classify: bool,
    pub reasons: bool,
    pub grain: Option<f64>,
    /// The first option given that only a recording can obey.
    pub recording_option: Option<&'static str>,
    pub read: ReadOptions,
    pub view: View,
}

fn switch(name: &'static str, help: &'static str) -> Arg {
    Arg::new(name).long(name).action(ArgAction::SetTrue).help(help)
}

fn option(name: &'static str, value: &'static str, help: &'static str) -> Arg {
    Arg::new(name).long(name).value_name(value).allow_hyphen_values(true).help(help)
}

pub fn command() -> Command {
    let filter = |name, short, help| {
        option(name, "REGEX", help).short(short).action(ArgAction::Append).value_parser(values::pattern)
    };
    let event_help = |source| match source {
        Source::Cpu => "CPU samples, or those of the recorded perf event",
        Source::CpuTime => "The JDK's CPU time samples (jdk.CPUTimeSample)",
        Source::Wall => "Wall clock samples",
        Source::Alloc => "Java allocations",
        Source::Live => "Java objects that were still alive",
        Source::Lock => "Waits for Java locks",
        Source::Holders => "Those waits, by the stack that held the lock",
        Source::NativeMemory => "Native allocations",
        Source::NativeLock => "Waits for pthread locks",
        Source::Trace => "Traced method calls",
    };
    Command::new("jfrconv")
        .about("Convert a profile to a flame graph or another format")
        .override_usage("jfrconv [options] <input>... [<output>]")
        .after_help(AFTER_HELP)
        .args_override_self(true)
        .arg(
            Arg::new("files")
                .value_name("FILE")
                .action(ArgAction::Append)
                .value_parser(value_parser!(PathBuf))
                .hide(true),
        )
        .args([
            option(
                "output",
                "FORMAT",
                "html, tree, heatmap, summary, collapsed, text, pprof, pb.gz, otlp, speedscope or firefox",
            )
            .short('o')
            .value_parser(Target::named),
            switch("diff", "Compare the second input with the first, as html, summary or collapsed"),
            option(
                "fail-over",
                "PERCENT",
                "With --diff, exit with 2 if a frame grew by more, and more than noise explains",
            )
            .value_parser(values::growth)
            .requires("diff"),
            switch("same-total", "With --diff, scale the baseline to the same total").requires("diff"),
            switch("version", "Print the version").short('v'),
        ])
        .next_help_heading("Events")
        .args(Source::ALL.map(|source| switch(source.keyword(), event_help(source))))
        .args([
            switch("leak", "Only native allocations that were never freed"),
            option("tail", "RATIO", "With --leak, ignore this last part of the recording [default: 10%]")
                .value_parser(values::ratio)
                .requires("leak"),
            switch("total", "Sum time or bytes instead of counting samples"),
        ])
        .next_help_heading("Filters")
        .args([
            filter("include", 'I', "Keep only stacks with a frame whose whole name matches"),
            filter("exclude", 'X', "Drop stacks with a frame whose whole name matches"),
            option("state", "LIST", "Thread states to keep: runnable, sleeping")
                .short('s')
                .value_parser(values::states),
            option(
                "from",
                "TIME",
                "From the start (90s) or the end (-3m), ms since 1970, or [yyyy-MM-ddT]HH:mm:ss.S",
            )
            .value_parser(values::moment),
            option("to", "TIME", "The end of the range, spelled as --from").value_parser(values::moment),
            option("latency", "MS", "Only samples inside a span or traced call this long")
                .value_parser(values::amount),
            option("tag", "TEXT", "Only samples inside a span with this tag"),
        ])
        .next_help_heading("Frames")
        .args([
            switch("threads", "Put stacks under their threads").short('t'),
            switch("classify", "Put stacks under categories such as [gc] and [jit]"),
            switch("reasons", "End each waiting stack with why it waits"),
            switch("lines", "Append line numbers"),
            switch("bci", "Append bytecode indexes"),
            switch("simple", "Leave packages out"),
            switch("norm", "Leave the addresses of hidden classes out"),
            switch("dot", "Write packages with dots"),
            switch("sig", "Append descriptors"),
            switch("lib", "Put the library before native names"),
            option("skip", "N", "Drop this many frames from the root").value_parser(value_parser!(u32)),
            switch("reverse", "Merge stacks from the leaf").short('r'),
            option("grain", "X", "Divide values by X, so that small stacks vanish")
                .value_parser(values::amount),
        ])
        .next_help_heading("Page")
        .args([
            option("title", "TEXT", "The heading [default: what was recorded]"),
            option("minwidth", "PERCENT", "Do not draw narrower frames").value_parser(values::percentage),
            switch("inverted", "Turn the graph upside down").short('i'),
            switch("tree", "Open at the call tree"),
            option("highlight", "REGEX", "Open with this search"),
        ])
        .next_help_heading("Summary")
        .args([
            option(
                "own",
                "PACKAGE",
                "Your own code, around which a summary or a page folds the rest [default: a guess]",
            )
            .action(ArgAction::Append),
            option("callers", "METHOD", "Who calls this method, such as Shop.pay")
                .conflicts_with_all(["callees", "diff"]),
            option("callees", "METHOD", "What this method calls, and its lines").conflicts_with("diff"),
            switch("json", "Write the summary as JSON"),
        ])
        .next_help_heading("Text")
        .args([
            option("traces", "N", "The most stacks to list [default: 100]")
                .value_parser(value_parser!(usize)),
            option("flat", "N", "The most methods to list [default: 200]").value_parser(value_parser!(usize)),
        ])
}

/// `None` if help or the version was all that was asked for.
pub fn parse(words: impl Iterator<Item = OsString>) -> Result<Option<Settings>> {
    // The converter that this replaces is a Java program, and passes these on to its JVM.
    let is_for_java = |word: &OsString| {
        let word = word.to_string_lossy();
        word.len() > 2 && ["-D", "-X", "-J", "-agent"].iter().any(|prefix| word.starts_with(prefix))
    };
    let words: Vec<_> = words.skip(1).skip_while(is_for_java).collect();
    let words = if words.is_empty() { vec!["--help".into()] } else { words };
    let matches = match command().no_binary_name(true).try_get_matches_from(words) {
        Ok(matches) => matches,
        Err(error) if error.use_stderr() => return Err(Failure::new(error.to_string().trim_end(), "")),
        Err(help) => {
            show(help.to_string().trim_end());
            return Ok(None);
        }
    };
    if matches.get_flag("version") {
        show(format_args!("JFR converter {COMPATIBLE_VERSION} (Pyrite {})", env!("CARGO_PKG_VERSION")));
        return Ok(None);
    }
    let given = |name: &&str| matches.value_source(name) == Some(clap::parser::ValueSource::CommandLine);
    let view = view(&matches);
    let asks_for_summary = view.json || view.question.is_some();
    let target = matches.get_one("output").copied().or(asks_for_summary.then_some(Target::SUMMARY));
    if asks_for_summary && target != Some(Target::SUMMARY) {
        return Err(Failure::new("--json, --callers and --callees are for a summary", "Leave -o out."));
    }
    Ok(Some(Settings {
        files: matches.get_many("files").into_iter().flatten().cloned().collect(),
        target,
        tree: matches.get_flag("tree"),
        diff: matches.get_flag("diff"),
        classify: matches.get_flag("classify"),
        reasons: matches.get_flag("reasons"),
        grain: matches.get_one("grain").copied().filter(|&grain: &f64| grain > 0.0),
        recording_option: ["from", "to", "state", "leak", "latency", "tag", "reasons"]
            .into_iter()
            .find(given),
        read: read_options(&matches),
        view,
    }))
}

fn read_options(matches: &ArgMatches) -> ReadOptions {
    let flag = |name| matches.get_flag(name);
    let is_chosen = |source: &Source| match source {
        // As in `asprof -e alloc --live`, the second word narrows the first.
        Source::Alloc => flag("alloc") && !flag("live"),
        Source::Lock => flag("lock") && !flag("holders"),
        Source::NativeMemory => flag("nativemem") || flag("leak"),
        _ => flag(source.keyword()),
    };
    let mut sources: Vec<_> = Source::ALL.into_iter().filter(is_chosen).collect();
    let states = matches.get_one("state").copied();
    if sources.is_empty() && states.is_some() {
        sources = vec![Source::Cpu, Source::Wall];
    }
    ReadOptions {
        sources,
        states,
        threads: flag("threads"),
        positions: flag("lines") || flag("bci"),
        from: matches.get_one("from").copied(),
        to: matches.get_one("to").copied(),
        leak_tail: flag("leak").then(|| matches.get_one("tail").copied().unwrap_or(0.1)),
        latency_nanos: matches.get_one("latency").map(|millis: &f64| (millis * 1e6) as u64),
        tag: matches.get_one("tag").cloned(),
        ..ReadOptions::default()
    }
}

fn view(matches: &ArgMatches) -> View {
    let flag = |name| matches.get_flag(name);
    let text = |name| matches.get_one::<String>(name).cloned();
    let patterns = |name| matches.get_many::<Pattern>(name).into_iter().flatten().cloned().collect();
    View {
        style: NameStyle {
            simple: flag("simple"),
            // Hidden classes get other addresses in each run.
            norm: flag("norm") || flag("diff"),
            sig: flag("sig"),
            lib: flag("lib"),
            dot: flag("dot"),
            lines: flag("lines"),
            bci: flag("bci"),
            ..NameStyle::default()
        },
        threads: flag("threads"),
        total: flag("total"),
        include: patterns("include"),
        exclude: patterns("exclude"),
        skip: matches.get_one("skip").copied().unwrap_or(0),
        title: text("title"),
        min_width: matches.get_one("minwidth").copied().unwrap_or(0.0),
        reverse: flag("reverse"),
        inverted: flag("inverted"),
        highlight: text("highlight"),
        traces: matches.get_one("traces").copied().unwrap_or(100),
        flat: matches.get_one("flat").copied().unwrap_or(200),
        own: matches.get_many("own").into_iter().flatten().cloned().collect(),
        question: text("callers").map(Question::Callers).or(text("callees").map(Question::Callees)),
        json: flag("json"),
        same_total: flag("same-total"),
        fail_over: matches.get_one("fail-over").copied(),
        ..View::default()
    }
}
