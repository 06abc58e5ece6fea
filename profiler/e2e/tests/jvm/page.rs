//! The page in headless browsers. The tests themselves are in `profiler/formats/page/test/`.

use std::time::Duration;

use pyrite_e2e::{Cmd, Scratch, default_jvm, external_tool, repository, skip, staged, with_only_loopback};

fn test_in(variable: &str, browser: &str) {
    let scratch = Scratch::new();
    let recording = scratch.file("mixed.jfr");
    let options = format!("start,event=cpu,interval=2ms,wall=10ms,file={recording}");
    default_jvm().workload("Mixed").arg("2000").agent(options).succeed();
    external_tool("playwright-core");
    let tests = Cmd::new(external_tool("node"))
        .arg(repository().join("profiler/formats/page/test/page.test.js"))
        .env("JFRCONV", staged("bin/jfrconv"))
        .env(variable, external_tool(browser))
        .env("RECORDING", recording)
        .deadline(Duration::from_secs(900));
    // Browsers call their makers.
    println!("{}", with_only_loopback(|| tests.succeed()).unwrap_or_else(|error| skip(error)).stdout);
}

#[test]
fn works_in_chromium() {
    test_in("CHROMIUM", "chromium");
}

#[test]
fn works_in_firefox() {
    test_in("FIREFOX", "firefox-esr");
}
