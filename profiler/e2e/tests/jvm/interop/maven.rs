//! `asprof run` on a Maven build whose tests run in a JVM of their own.

use std::time::Duration;

use pyrite_e2e::{Cmd, Collapsed, Scratch, external_tool, repository, tool};

use crate::profiling::has;

#[test]
fn run_profiles_forked_tests_and_leaves_their_channel_alone() {
    let scratch = Scratch::new();
    Cmd::new("cp")
        .arg("-R")
        .arg(repository().join("profiler/e2e/clients/surefire/."))
        .arg(scratch.path())
        .succeed();
    let plugins = concat!("-Dmaven.repo.local=", env!("CARGO_TARGET_TMPDIR"), "/maven-repository");
    let command = tool("asprof").args(["run", "-f", "all.collapsed", "--"]).arg(external_tool("mvn"));
    let command = command.args(["--batch-mode", plugins, "test"]);
    let output = command.current_dir(scratch.path()).deadline(Duration::from_secs(900)).succeed();
    assert!(
        output.stdout.contains("Tests run: 1, Failures: 0") && !output.stdout.contains("Corrupted"),
        "{output}"
    );

    let profile = Collapsed::read(scratch.file("all.collapsed"));
    let under = |root: &str, frame: &str| {
        profile.count_where(|frames| frames[0].starts_with(root) && has(frames, frame))
    };
    assert!(
        under("[Launcher pid=", "org/apache/maven") > 0
            && under("[surefirebooter", "PriceTest.compoundInterest") > 0,
        "{profile}"
    );
    let summary = tool("jfrconv").args(["-o", "summary", &scratch.file("all.collapsed")]).succeed().stdout;
    assert!(summary.contains("Your code: shop (guessed from the samples"), "{summary}");
}
