//! jfrconv beside async-profiler's released converter, and the time that a large page takes to draw.

use std::fs::File;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use xshell::cmd;

use super::{Cost, Setup, compare, goal};
use crate::provision::{npm, pins, programs};
use crate::shell::{progress, run_quietly};

const LEAST_BYTES: u64 = 60_000_000;
const ROUNDS: usize = 5;

pub fn run(setup: &Setup) -> Result<()> {
    let (sh, cache) = (setup.project.shell()?, &setup.project.cache);
    sh.change_dir(&setup.work);
    let (ours, theirs) = (setup.stage.join("bin/jfrconv"), programs::program(cache, "jfr-converter")?);
    let (java, recording) = (setup.jdk(pins::MAIN_JDK)?.join("bin/java"), record(setup)?);
    let tenfold = tempfile::NamedTempFile::with_suffix_in(".jfr", &setup.work)?;
    for _ in 0..10 {
        std::io::copy(&mut File::open(&recording)?, &mut tenfold.as_file())?;
    }
    let tenfold = tenfold.path();

    let [pyrite, peer, larger] = compare(
        ROUNDS,
        [
            cmd!(sh, "{ours} --cpu {recording} pyrite.html"),
            cmd!(sh, "{java} -jar {theirs} --cpu {recording} peer.html"),
            cmd!(sh, "{ours} --cpu {tenfold} tenfold.html"),
        ],
    )?;
    println!(
        "{:.1} MB of JFR to a flame graph, median of {ROUNDS}",
        recording.metadata()?.len() as f64 / 1e6
    );
    let row = |name: &str, cost: Cost| {
        println!("  {name:<36} {:>7.3} s {:>7.0} MiB", cost.seconds, cost.peak_mebibytes);
    };
    row("jfrconv", pyrite);
    row(pins::JFR_CONVERTER, peer);
    row("jfrconv, the file ten times over", larger);
    goal("our share of its time", pyrite.seconds / peer.seconds, 0.12);
    goal("our share of its memory", pyrite.peak_mebibytes / peer.peak_mebibytes, 0.25);
    goal("time for ten times the input", larger.seconds / pyrite.seconds, 11.0);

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

/// Profiles of javac compiling our own Java sources, in JVM after JVM until there is enough.
fn record(setup: &Setup) -> Result<PathBuf> {
    let (recording, partial) = (setup.work.join("javac.jfr"), setup.work.join("partial.jfr"));
    if recording.exists() {
        return Ok(recording);
    }
    let (sh, library, classes) = (setup.project.shell()?, setup.library()?, setup.workloads(&["Javac"])?);
    let (jdk, sources) = (setup.jdk(pins::MAIN_JDK)?, setup.project.root.join("agent-jar/pyroscope"));
    sh.change_dir(&setup.work);
    let mut whole = File::create(&partial)?;
    while whole.metadata()?.len() < LEAST_BYTES {
        progress("Recording", format_args!("javac: {} MB so far", whole.metadata()?.len() / 1_000_000));
        run_quietly(cmd!(
            sh,
            "{jdk}/bin/java -agentpath:{library}=start,event=cpu,interval=200us,file=round.jfr -cp {classes} Javac {sources} 60000"
        ))?;
        let added = std::io::copy(&mut File::open(setup.work.join("round.jfr"))?, &mut whole)?;
        ensure!(added > LEAST_BYTES / 100, "a minute of javac gave a recording of only {added} bytes");
    }
    std::fs::rename(partial, &recording)?;
    Ok(recording)
}
