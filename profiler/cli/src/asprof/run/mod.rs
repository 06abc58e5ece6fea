//! `asprof run -- COMMAND`: one profile of every JVM that a command starts.

mod child;

use std::env::consts::DLL_SUFFIX;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use pyrite_formats::analysis::units::short_name;
use pyrite_formats::read::{self, ReadOptions};
use pyrite_formats::{Format, Profile, View};
use pyrite_options::{Arguments, Output, PatternContext, expand_pattern};
use tempfile::TempDir;

use super::command_line::{Request, no_command};
use super::relay;
use crate::attach::library;
use crate::failure::{Failure, Result, tell};
use crate::local_time;
use crate::output_file::{OutputFile, is_being_recorded};

const VARIABLE: &str = "JAVA_TOOL_OPTIONS";

pub fn run(request: &Request, arguments: &Arguments, words: &[OsString]) -> Result<u8> {
    let Some((program, words)) = words.split_first() else { return Err(no_command()) };
    relay::check("run", request, arguments)?;
    let (format, view) = relay::report(arguments, Output::Summary { json: false });
    let output = open_output(arguments, format)?;
    let cannot_prepare =
        |error| Failure::new(format!("Could not create a temporary file: {error}"), "Set TMPDIR.");
    let mut builder = tempfile::Builder::new();
    let folder = builder.prefix(".pyrite-").permissions(fs::Permissions::from_mode(0o700)).tempdir();
    let folder = folder.map_err(cannot_prepare)?;
    let lease = File::create_new(folder.path().join(relay::LEASE)).map_err(cannot_prepare)?;

    let mut options =
        std::env::var_os(VARIABLE).map(|given| [given, " ".into()].into_iter().collect()).unwrap_or_default();
    OsString::push(&mut options, agent_option(request, arguments, &folder)?);
    let status =
        child::run(Command::new(program).args(words).env(VARIABLE, options), || relay::renew(&lease));
    let status = status.map_err(|error| {
        let code = if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 };
        Failure::new(format!("Could not run {}: {error}", program.display()), "").with_exit_code(code)
    })?;

    let reported =
        gather(folder, arguments, format).and_then(|profile| write(&profile, format, &view, output));
    match reported {
        // The command's own failure matters more.
        Err(failure) if status.success() => return Err(failure),
        Err(failure) => tell(failure),
        Ok(()) => {}
    }
    Ok(child::pass_on(status))
}

/// Before the command runs, so that a bad name wastes nothing. `None` is standard error: standard output is the command's.
fn open_output(arguments: &Arguments, format: Format) -> Result<Option<OutputFile>> {
    let Some(pattern) = &arguments.file else {
        let is_text = matches!(format, Format::Summary | Format::Text | Format::Collapsed);
        return if is_text {
            Ok(None)
        } else {
            Err(Failure::new("run writes this format only to a file", "Name one with -f."))
        };
    };
    // The command's JVMs inherit our variables.
    let variable = |name: &str| std::env::var(name).ok();
    let context =
        PatternContext { pid: std::process::id(), time: local_time::now(), index: 0, variable: &variable };
    OutputFile::for_user(Path::new(&expand_pattern(pattern, &context))).map(Some)
}

fn agent_option(request: &Request, arguments: &Arguments, folder: &TempDir) -> Result<String> {
    let library = request.library.clone().or_else(library::installed).map_or_else(unpacked_library, Ok)?;
    let library = library
        .canonicalize()
        .map_err(|error| Failure::new(format!("Could not find {}: {error}", library.display()), ""))?;
    let (library, (_, recording)) = (library.to_string_lossy(), relay::recording(folder.path(), "%p-%t.jfr"));
    // Later items win, so that `-L` can ask for more than warnings.
    let option = format!(
        "-agentpath:{library}=start,loglevel=warn,{}{recording},log=stderr",
        relay::sampling_options(request, arguments)
    );
    let quote = ['"', '\''].into_iter().find(|&quote| !option.contains(quote));
    match quote.filter(|_| !library.contains('=') && !folder.path().to_string_lossy().contains(',')) {
        Some(_) if !option.contains([' ', '"', '\'']) => Ok(option),
        Some(quote) => Ok(format!("{quote}{option}{quote}")),
        None => Err(Failure::new(
            format!("{VARIABLE} cannot hold the paths {library} and {}", folder.path().display()),
            "Give --libpath and TMPDIR paths without quotes, commas and equals signs.",
        )),
    }
}

/// After `cargo install`. It stays, since a daemon that inherits the variable could not start a JVM without it.
fn unpacked_library() -> Result<PathBuf> {
    let cache = std::env::var_os("XDG_CACHE_HOME")
        .map(PathBuf::from)
        .or_else(|| Some(std::env::home_dir()?.join(".cache")));
    let Some(cache) = cache.filter(|_| !library::EMBEDDED.is_empty()) else {
        let cure = format!(
            "Keep lib/libasyncProfiler{DLL_SUFFIX} beside this program's bin directory, or give --libpath."
        );
        return Err(Failure::new("The profiler's library is missing", cure));
    };
    let folder = cache.join("pyrite-run");
    fs::create_dir_all(&folder)
        .map_err(|error| Failure::new(format!("Could not create {}: {error}", folder.display()), ""))?;
    let path = folder.join(format!("{}{DLL_SUFFIX}", library::COPY_NAME));
    OutputFile::replacing(&path, 0o755)?.fill(&mut { library::EMBEDDED })?;
    Ok(path)
}

/// Ends the recordings of the JVMs that outlive the command, and merges all under a root for each process.
fn gather(folder: TempDir, arguments: &Arguments, format: Format) -> Result<Profile> {
    let cannot_read = |error| {
        Failure::new(format!("Could not read the recordings in {}: {error}", folder.path().display()), "")
    };
    fs::remove_file(folder.path().join(relay::LEASE)).map_err(cannot_read)?;
    let entries =
        fs::read_dir(folder.path()).and_then(Iterator::collect::<io::Result<Vec<_>>>).map_err(cannot_read)?;
    let mut profiles = Vec::new();
    for path in
        entries.iter().map(fs::DirEntry::path).filter(|path| path.extension().is_some_and(|it| it == "jfr"))
    {
        let file = File::open(&path).map_err(cannot_read)?;
        // The file of a JVM that does not answer is still valid.
        (0..100)
            .take_while(|_| is_being_recorded(&file))
            .for_each(|_| std::thread::sleep(Duration::from_millis(50)));
        match relay::read(
            file,
            arguments,
            ReadOptions { threads: arguments.threads, ..ReadOptions::default() }.for_format(format, None),
        ) {
            Ok(profile) => profiles.push(profile),
            Err(failure) => tell(format_args!("[WARN] {failure}")),
        }
    }
    if profiles.is_empty() {
        let cure = format!("It must start one as this user, on this machine, and pass {VARIABLE} on to it.");
        return Err(Failure::new("The command started no JVM that could be profiled", cure));
    }
    profiles.sort_by_key(|profile| profile.start_nanos);
    for profile in &mut profiles {
        let application =
            Some(&*profile.process.application).filter(|name| !name.is_empty()).unwrap_or("java");
        let root = format!("{} pid={}", short_name(application), profile.process.pid);
        read::add_root(profile, root);
    }
    Ok(read::merge(profiles))
}

fn write(profile: &Profile, format: Format, view: &View, output: Option<OutputFile>) -> Result<()> {
    let write = |out: &mut dyn Write| pyrite_formats::write(profile, format, view, out);
    match output {
        Some(output) => output.fill_with(|file| write(file)),
        None => write(&mut io::stderr())
            .map_err(|error| Failure::new(format!("Could not write the report: {error}"), "")),
    }
}
