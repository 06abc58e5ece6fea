//! The page in headless Chromium. The tests themselves are in `profiler/formats/page/test/`.

use pyrite_e2e::{Cmd, Scratch, default_jvm, external_tool, repository, staged};

#[test]
fn works_in_a_browser() {
    let scratch = Scratch::new();
    let recording = scratch.file("mixed.jfr");
    let options = format!("start,event=cpu,interval=2ms,wall=10ms,file={recording}");
    default_jvm().workload("Mixed").arg("2000").agent(options).succeed();
    external_tool("playwright-core");
    let output = Cmd::new(external_tool("node"))
        .arg(repository().join("profiler/formats/page/test/page.test.js"))
        .env("JFRCONV", staged("bin/jfrconv"))
        .env("CHROMIUM", external_tool("chromium"))
        .env("RECORDING", recording)
        .succeed();
    println!("{}", output.stdout);
}
