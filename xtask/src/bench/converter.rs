//! jfrconv beside async-profiler's released converter, and the time that a large page takes to draw.

use std::fs::File;
use std::path::PathBuf;

use anyhow::Result;
use tempfile::NamedTempFile;
use xshell::cmd;

use super::{Cost, Setup, compare, goal};
use crate::provision::{npm, pins, programs};
use crate::shell::{progress, run_quietly};

const ROUNDS: usize = 5;

pub fn run(setup: &Setup) -> Result<()> {
    let (sh, cache) = (setup.project.shell()?, &setup.project.cache);
    sh.change_dir(&setup.work);
    let (ours, theirs) = (setup.stage.join("bin/jfrconv"), programs::program(cache, "jfr-converter")?);
    let java = setup.jdk(pins::MAIN_JDK)?.join("bin/java");
    let pyrite = format!("-agentpath:{}=start", setup.library()?.display());
    let peer = format!("-javaagent:{}=start", programs::program(cache, "async-profiler")?.display());
    let row = |name: &str, cost: Cost| {
        println!("  {name:<36} {:>7.3} s {:>7.0} MiB", cost.seconds, cost.peak_mebibytes);
    };
    for (name, agent) in [
        ("ours", pyrite.clone()),
        ("ours-in-chunks", format!("{pyrite},chunksize=8m")),
        ("theirs", peer.clone()),
        ("theirs-in-chunks", format!("{peer},chunksize=8m")),
    ] {
        let recording = record(setup, name, &agent)?;
        let [pyrite, peer] = compare(
            ROUNDS,
            [
                cmd!(sh, "{ours} --cpu {recording} pyrite.html"),
                cmd!(sh, "{java} -jar {theirs} --cpu {recording} peer.html"),
            ],
        )?;
        let megabytes = recording.metadata()?.len() as f64 / 1e6;
        println!("{name}: {megabytes:.1} MB of JFR to a flame graph, median of {ROUNDS}");
        row("jfrconv", pyrite);
        row(pins::JFR_CONVERTER, peer);
        goal("  our share of its time", pyrite.seconds / peer.seconds, 0.12);
        goal("  our share of its memory", pyrite.peak_mebibytes / peer.peak_mebibytes, 0.25);
    }

    let (once, tenfold) =
        (record(setup, "ours", &pyrite)?, NamedTempFile::with_suffix_in(".jfr", &setup.work)?);
    for _ in 0..10 {
        std::io::copy(&mut File::open(&once)?, &mut tenfold.as_file())?;
    }
    let [small, large] =
        compare(ROUNDS, [&once, tenfold.path()].map(|input| cmd!(sh, "{ours} --cpu {input} pyrite.html")))?;
    goal("time for ten times the input", large.seconds / small.seconds, 11.0);

    programs::program(cache, "playwright-core")?;
    let (node, script) = (programs::program(cache, "node")?, npm::page_folder().join("test/bench.js"));
    let page = cmd!(sh, "{node} {script}").env("JFRCONV", &ours);
    let seconds = page.env("CHROMIUM", programs::program(cache, "chromium")?).read()?;
    for (page, seconds) in
        ["500,000 frames", "2,000 threads over ten minutes"].into_iter().zip(seconds.lines())
    {
        goal(&format!("seconds to open and draw a page of {page}"), seconds.parse()?, 1.0);
    }
    Ok(())
}

/// A minute of javac compiling our own Java sources. It is kept for later runs.
fn record(setup: &Setup, name: &str, agent: &str) -> Result<PathBuf> {
    let (recording, partial) = (setup.work.join(format!("{name}.jfr")), setup.work.join("partial.jfr"));
    if recording.exists() {
        return Ok(recording);
    }
    let (sh, classes) = (setup.project.shell()?, setup.workloads(&["Javac"])?);
    let (jdk, sources) = (setup.jdk(pins::MAIN_JDK)?, setup.project.root.join("agent-jar/pyroscope"));
    progress("Recording", name);
    run_quietly(cmd!(
        sh,
        "{jdk}/bin/java {agent},event=cpu,interval=200us,file={partial} -cp {classes} Javac {sources} 60000"
    ))?;
    std::fs::rename(partial, &recording)?;
    Ok(recording)
}
