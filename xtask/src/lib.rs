//! Every recipe that builds, tests or releases Pyrite. `docs/building.md` is the manual.

// Until the cross builds use the rest of each target's description.
#![allow(dead_code)]

mod compile;
mod e2e;
mod files;
mod flags;
mod jars;
mod pack;
mod project;
mod provision;
mod shell;
mod targets;
mod verbs;

use flags::{Xtask, XtaskCmd};
use project::Project;

pub fn run() -> anyhow::Result<()> {
    let flags = Xtask::from_env_or_exit();
    let project = Project::load()?;
    match flags.subcommand {
        XtaskCmd::Build(verb) => verb.run(&project),
        XtaskCmd::Jar(verb) => verb.run(&project),
        XtaskCmd::Test(verb) => verb.run(&project),
        XtaskCmd::Lint(verb) => verb.run(&project),
        XtaskCmd::Tool(verb) => verb.run(&project),
    }
}
