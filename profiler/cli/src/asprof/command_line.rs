//! From asprof's words to a request. Actions, options and the target come in any order.

use crate::failure::{Failure, Result};
use crate::local_time;
use pyrite_options::{Moment, OPTIONS, Output, Value, escape_address, escape_title, percent_encode};
use std::path::{Path, PathBuf};
use std::time::Duration;

/// Attach commands that take the remaining words.
pub const RAW_COMMANDS: [&str; 5] = ["load", "jcmd", "threaddump", "dumpheap", "inspectheap"];
const AGENT_ACTIONS: [&str; 7] = ["start", "resume", "stop", "dump", "status", "metrics", "list"];

/// Flags of older releases, which take a value and have no effect.
const OBSOLETE_FLAGS: [&str; 5] = ["-b", "--safe-mode", "--width", "--height", "--framebuf"];
const SEE_HELP: &str = "See asprof --help.";

#[derive(Debug, Default, PartialEq)]
pub enum Verb {
    #[default]
    Collect,
    Agent(&'static str),
    Raw(&'static str, Vec<String>),
    Doctor,
    Top,
    Run,
    CopyTo(PathBuf),
    Help,
    Version,
}

#[derive(Debug, Default)]
pub struct Request {
    pub verb: Verb,
    /// A pid, `jps` or a name.
    pub target: Option<String>,
    pub duration: Option<Duration>,
    /// A pattern.
    pub file: Option<String>,
    /// Agent arguments.
    pub options: Vec<String>,
    pub library: Option<PathBuf>,
    pub fdtransfer: bool,
}

pub fn parse(words: Vec<String>) -> Result<Request> {
    let mut request = Request::default();
    let (mut words, mut is_json) = (words.into_iter(), false);
    while let Some(word) = words.next() {
        let (flag, attached) = match word.split_once('=') {
            Some((flag, value)) if flag.starts_with('-') => (flag, Some(value.to_owned())),
            _ => (word.as_str(), None),
        };
        let mut value = || {
            attached.clone().or_else(|| words.next()).ok_or_else(|| {
                Failure::new(format!("Missing required parameter: {flag} needs a value"), SEE_HELP)
            })
        };
        match flag {
            "-h" | "--help" | "help" => return Ok(Request { verb: Verb::Help, ..request }),
            "-v" | "--version" | "version" => return Ok(Request { verb: Verb::Version, ..request }),
            "collect" => request.verb = Verb::Collect,
            "top" => request.verb = Verb::Top,
            "run" => request.verb = Verb::Run,
            "--json" => is_json = true,
            "doctor" => request.verb = Verb::Doctor,
            "-d" | "--duration" => request.duration = Some(parse_duration(&value()?)?),
            "-f" | "--file" => request.file = Some(value()?),
            "-o" | "--output" => request.options.push(checked_format(value()?)?),
            "--libpath" => request.library = Some(value()?.into()),
            "--copy-to" => request.verb = Verb::CopyTo(value()?.into()),
            "--fdtransfer" => request.fdtransfer = true,
            "--all-kernel" => {}
            _ if OBSOLETE_FLAGS.contains(&flag) => drop(value()?),
            _ if flag.starts_with('-') => {
                let spec = OPTIONS.iter().find(|spec| spec.flags.contains(&flag));
                let spec = spec.ok_or_else(|| unrecognized(flag))?;
                request.options.push(match (spec.value, &attached) {
                    (Value::Absent, None) => spec.key.to_owned(),
                    (Value::Absent, Some(_)) => {
                        return Err(Failure::new(format!("{flag} takes no value"), SEE_HELP));
                    }
                    _ => format!("{}={}", spec.key, encode(spec.key, &value()?)?),
                });
            }
            _ => {
                if let Some(action) = AGENT_ACTIONS.iter().find(|&&action| action == word) {
                    request.verb = Verb::Agent(action);
                } else if let Some(command) = RAW_COMMANDS.iter().find(|&&command| command == word) {
                    let mut rest: Vec<_> = words.by_ref().collect();
                    if request.target.is_none() {
                        let first_is_pid = rest.first().is_some_and(|word| is_pid(word) || word == "jps");
                        request.target = if first_is_pid { Some(rest.remove(0)) } else { rest.pop() };
                    }
                    request.verb = Verb::Raw(command, rest);
                } else if request.verb == Verb::Run {
                    return Err(no_command());
                } else if let Some(first) = &request.target {
                    return Err(if is_pid(first) && is_pid(&word) {
                        Failure::new(
                            format!("Two targets were given: {first} and {word}"),
                            "Profile one JVM at a time.",
                        )
                    } else {
                        unrecognized(if is_pid(first) { &word } else { first })
                    });
                } else {
                    request.target = Some(word);
                }
            }
        }
    }
    if is_json {
        choose_json(&mut request)?;
    }
    let ends_by_itself =
        request.options.iter().any(|option| option.starts_with("loop=") || option.starts_with("timeout="));
    if request.verb == Verb::Collect && ends_by_itself {
        request.verb = Verb::Agent("start");
    }
    if let Some(duration) = request.duration.filter(|_| request.verb != Verb::Collect) {
        let has_timeout = request.options.iter().any(|option| option.starts_with("timeout="));
        if has_timeout || !matches!(request.verb, Verb::Agent("start" | "resume") | Verb::Run) {
            let cure = "It sets the length of a recording that has no --timeout. Leave it out.";
            return Err(Failure::new("-d has no meaning in this command", cure));
        }
        request.options.push(format!("timeout={}", duration.as_secs_f64().ceil()));
    }
    Ok(request)
}

pub fn no_command() -> Failure {
    Failure::new("run needs a command, after two dashes", "As in: asprof run -f tests.html -- mvn test")
}

fn choose_json(request: &mut Request) -> Result<()> {
    let output =
        pyrite_options::parse(&request.options.join(",")).ok().and_then(|arguments| arguments.output);
    if !matches!(output, None | Some(Output::Summary { .. })) {
        return Err(Failure::new("--json is for a summary", "Leave -o out."));
    }
    request.options.push("summary=json".to_owned());
    Ok(())
}

/// Scripts put further options after the format, as in `-o collapsed,total`.
fn checked_format(items: String) -> Result<String> {
    for item in items.split(',').filter(|item| !item.is_empty()) {
        let is_unknown = |warning: &String| warning.starts_with("Unknown argument");
        if pyrite_options::parse(item).is_ok_and(|arguments| arguments.warnings.iter().any(is_unknown)) {
            let cure = match item {
                "heatmap" | "speedscope" | "pb.gz" => {
                    format!("Record with -f profile.jfr, then run: jfrconv -o {item} profile.jfr")
                }
                _ => {
                    "Give summary, flamegraph, tree, collapsed, flat, traces, jfr, pprof or otlp.".to_owned()
                }
            };
            return Err(Failure::new(format!("asprof cannot write the format {item}"), cure));
        }
    }
    // Beside another format, the word is that of old scripts, and asks for nothing.
    let is_summary =
        pyrite_options::parse(&items).is_ok_and(|arguments| arguments.output == Some(Output::Counts));
    Ok(if is_summary && items.split(',').any(|item| item == "summary") {
        items + ",summary=text"
    } else {
        items
    })
}

pub fn is_pid(word: &str) -> bool {
    !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_digit())
}

fn unrecognized(word: &str) -> Failure {
    Failure::new(format!("Unrecognized option: {word}"), SEE_HELP)
}

fn parse_duration(text: &str) -> Result<Duration> {
    pyrite_options::parse_duration(text).ok_or_else(|| {
        Failure::new(
            format!("Invalid duration '{text}'"),
            "Give seconds, or a number with ms, s, m or h, such as 1m.",
        )
    })
}

/// A comma would end the item, so each kind of value spells it another way.
fn encode(key: &str, value: &str) -> Result<String> {
    Ok(match key {
        "title" => escape_title(value),
        "pyroscope" => escape_address(value),
        "app" | "pyroscope-set" => percent_encode(value),
        "features" => value.replace(',', "+"),
        "filter" | "ratelimit" => value.replace(',', ";"),
        "event" => encode_events(value),
        // The JVM may be in another time zone, and in another directory.
        "from" | "to"
            if let Some(moment @ (Moment::TimeOfDay(..) | Moment::SinceEpoch(_))) =
                Moment::parse(value, local_time::utc_offset) =>
        {
            (moment.resolve_recent(0, local_time::epoch_nanos()) / 1_000_000).to_string()
        }
        "logfile"
            if let Ok(path) = std::path::absolute(value)
                && path != Path::new(value) =>
        {
            return encode(key, &path.to_string_lossy());
        }
        _ if value.contains(',') => {
            return Err(Failure::new(
                format!("The value of {key} cannot hold a comma: {value}"),
                "Repeat the flag for each value, or cover the comma with a * at one end.",
            ));
        }
        _ => value.to_owned(),
    })
}

/// In `cpu/event=0xd2,umask=4/,alloc` the first comma is the descriptor's, and the second a list's.
fn encode_events(events: &str) -> String {
    let is_descriptor =
        |event: &str| event.matches('/').count() == 1 && !event.contains("probe:") && !event.contains('(');
    let mut items: Vec<String> = Vec::new();
    for part in events.split(',') {
        match items.last_mut() {
            Some(open) if is_descriptor(open) => *open += &format!(":{part}"),
            _ => items.push(part.to_owned()),
        }
    }
    // An event that is a key too, such as `wall`, runs beside the main one.
    let is_key = |item: &str| OPTIONS.iter().any(|spec| item.split('=').next() == Some(spec.key));
    for item in items.iter_mut().skip(1).filter(|item| !item.is_empty() && !is_key(item)) {
        item.insert_str(0, "event=");
    }
    items.join(",")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn request(line: &str) -> Result<Request> {
        parse(line.split(' ').map(str::to_owned).collect())
    }

    #[test]
    fn flags_become_agent_arguments() {
        for (line, expected) in [
            (
                "-o jfr -e itimer -i 1ms --alloc 512k -L INFO start --timeout 60 7",
                "jfr,event=itimer,interval=1ms,alloc=512k,loglevel=INFO,timeout=60",
            ),
            ("7 --event=cpu/event=0xd2,umask=4/,alloc -t", "event=cpu/event=0xd2:umask=4/,alloc,threads"),
            (
                "--title a,<b> -F stats,agct --filter 1-2,4 7",
                "title=a&#44;&lt;b&gt;,features=stats+agct,filter=1-2;4",
            ),
            ("-e alloc,ctimer,wall 7", "event=alloc,event=ctimer,wall"),
            ("-o summary --json 7", "summary,summary=text,summary=json"),
            ("-o summary,flat=5 7", "summary,flat=5"),
            ("start -d 1.5s 7", "timeout=2"),
            ("--all-user --dot -b 99 --app=a{b=c,d=e} 7", "alluser,dot,app=a%7Bb%3Dc%2Cd%3De%7D"),
        ] {
            let request = request(line).unwrap();
            assert_eq!(request.options.join(","), expected);
            assert_eq!(request.target.as_deref(), Some("7"));
        }
    }

    #[test]
    fn verbs_and_durations() {
        assert_eq!(request("--loop 1m App").unwrap().verb, Verb::Agent("start"));
        assert_eq!(request("-d 1m 7").unwrap().duration, Some(Duration::from_secs(60)));
        assert_eq!(request("-d=500ms 7").unwrap().duration, Some(Duration::from_millis(500)));
        for line in ["7 threaddump -l", "threaddump 7 -l", "threaddump -l 7"] {
            let request = request(line).unwrap();
            assert_eq!(
                (request.verb, request.target),
                (Verb::Raw("threaddump", vec!["-l".into()]), Some("7".into()))
            );
        }
    }

    #[test]
    fn mistakes() {
        for (line, start) in [
            ("--nope 7", "Unrecognized option: --nope"),
            ("strat 7", "Unrecognized option: strat"),
            ("7 -d", "Missing required parameter"),
            ("-d soon 7", "Invalid duration"),
            ("stop -d 5 7", "-d has no meaning"),
            ("-o collapsed,heatmap 7", "asprof cannot write the format heatmap"),
            ("7 8", "Two targets"),
            ("-o flat --json 7", "--json is for a summary"),
            ("run mvn test", "run needs a command"),
            ("-I a,stop 7", "The value of include cannot hold a comma"),
        ] {
            assert!(request(line).unwrap_err().cause.starts_with(start), "{line}");
        }
    }
}
