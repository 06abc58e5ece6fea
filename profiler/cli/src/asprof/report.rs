//! Bringing a result from the JVM's file system to the caller's file or stdout.

use crate::attach::Jvm;
use crate::attach::agent::Agent;
use crate::attach::owner::Owner;
use crate::failure::{Failure, Result, printable, tell};
use crate::local_time;
use crate::output_file::{OutputFile, is_being_recorded};
use pyrite_options::{Arguments, Output, PatternContext, escape_pattern, expand_pattern};
use std::io::{self, IsTerminal, Read};
use std::path::{Path, PathBuf};

pub struct Report {
    /// In the scratch directory. Its extension is the user's, as that may choose the format.
    name: String,
    file: Option<(PathBuf, OutputFile)>,
    output: Option<Output>,
}

impl Report {
    /// `action` is `None` for a recording of our own.
    pub fn open(jvm: &Jvm, arguments: &Arguments, action: Option<&str>) -> Result<Self> {
        let pattern = arguments.file.as_deref();
        let extension = pattern.and_then(|pattern| Path::new(pattern).extension()?.to_str());
        let extension =
            extension.filter(|text| text.len() < 16 && text.bytes().all(|byte| byte.is_ascii_alphanumeric()));
        let open = |pattern| {
            let path = expand_for_caller(jvm, pattern)?;
            OutputFile::for_user(&path)
                .map(|file| (path, file))
                .map_err(|failure| failure.with_exit_code(200))
        };
        let file = pattern.map(open).transpose()?;
        // A JFR recording is copied only into a .jfr file, and needs no copy under its own name or pattern.
        let is_recordings_own = |path: &Path| {
            let is_live = std::path::absolute(path)
                .is_ok_and(|path| jvm.open_file(&path).is_ok_and(|(_, file)| is_being_recorded(&file)));
            action.is_some() && is_live
                || action == Some("stop") && pattern.is_some_and(|it| it.contains('%'))
        };
        let extension = match &file {
            Some((path, _)) if arguments.output == Some(Output::Jfr) => {
                Some(if is_recordings_own(path) { "out" } else { "jfr" })
            }
            _ => extension,
        };
        Ok(Self { name: format!("result.{}", extension.unwrap_or("txt")), file, output: arguments.output })
    }

    pub fn option(&self, agent: &Agent) -> String {
        let format = if self.output == Some(Output::Jfr) { "jfr," } else { "" };
        format!("{format}file={}", escape_pattern(&agent.scratch.path(&self.name).to_string_lossy()))
    }

    pub fn deliver(self, jvm: &Jvm, agent: &Agent) -> Result<()> {
        let is_jfr = self.output == Some(Output::Jfr);
        let result = agent.scratch.take(&self.name)?.filter(|result| result.limit() > 0 || !is_jfr);
        match (result, self.file) {
            (Some(mut result), Some((_, file))) => file.fill(&mut result).map_err(|failure| {
                let cure = format!(
                    "{}\nThe JVM still has the profile: asprof dump -f FILE {}",
                    failure.cure, jvm.pid
                );
                if is_jfr { failure } else { Failure { cure, ..failure } }
            }),
            (Some(mut result), None) => print(&mut result, self.output),
            (None, _) if !jvm.process.is_alive() => {
                tell("[WARN] The JVM was killed before it could write the profile");
                Ok(())
            }
            // A recording goes to the file that was named at its start.
            (None, Some((path, file))) => fetch_recording(jvm, &path, file),
            (None, None) => Ok(()),
        }
    }
}

/// The target sets its own variables, and must not steer a file that root writes.
pub fn expand_for_caller(jvm: &Jvm, pattern: &str) -> Result<PathBuf> {
    let variable = |name: &str| jvm.variable(name);
    let context = &PatternContext { pid: jvm.pid, time: local_time::now(), index: 0, variable: &variable };
    let path = expand_pattern(pattern, context);
    let plain = expand_pattern(pattern, &PatternContext { variable: &|_| Some("x".to_owned()), ..*context });
    let steps =
        |path: &str| (path.matches('/').count(), path.split('/').filter(|&name| name == "..").count());
    let is_own = jvm.owner.uid == Owner::caller().uid && jvm.root.is_also("/");
    if !is_own && steps(&path) != steps(&plain) {
        return Err(Failure::new(
            format!("A variable of the JVM would move the output file to {path}"),
            "The file is written with your rights, so give -f its directory yourself.",
        ));
    }
    Ok(path.into())
}

/// If the JVM has the file in another file system, copies it to ours.
fn fetch_recording(jvm: &Jvm, path: &Path, output: OutputFile) -> Result<()> {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.into());
    match jvm.open_file(&path) {
        Ok((dir, _)) if path.parent().is_some_and(|parent| dir.is_also(parent)) => Ok(()),
        Ok((_, file)) => {
            let length = file.metadata().map_or(0, |metadata| metadata.len());
            output.fill(&mut file.take(length))
        }
        Err(_) => {
            tell(format!(
                "[WARN] Nothing was written to {}. A recording goes to the file named at its start",
                path.display()
            ));
            Ok(())
        }
    }
}

fn print(result: &mut impl Read, output: Option<Output>) -> Result<()> {
    let mut stdout = io::stdout().lock();
    let is_binary = matches!(output, Some(Output::Jfr | Output::Otlp | Output::Pprof));
    let outcome = if stdout.is_terminal() && !is_binary {
        let mut bytes = Vec::new();
        result
            .read_to_end(&mut bytes)
            .and_then(|_| io::copy(&mut printable(&String::from_utf8_lossy(&bytes)).as_bytes(), &mut stdout))
    } else {
        io::copy(result, &mut stdout)
    };
    match outcome.and_then(|_| io::Write::flush(&mut stdout)) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(Failure::new(
            format!("Could not write the result to stdout: {error}"),
            "Run `asprof dump` to get it again.",
        )),
        _ => Ok(()),
    }
}
