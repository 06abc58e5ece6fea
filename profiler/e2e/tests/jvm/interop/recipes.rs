//! The commands of docs/recipes.md, on a Spring Boot service whose requests run on virtual threads.

use pyrite_e2e::{Collapsed, Scratch, jvm, skip, with_only_loopback};

use super::{compile, spring_boot};
use crate::profiling::{asprof, has};

#[test]
fn each_recipe_names_the_planted_fault() {
    let (scratch, libraries) = (Scratch::new(), spring_boot());
    compile(&["Clinic"], &libraries, &scratch.file("classes"));
    let java = jvm(21).java().classpath(scratch.file("classes")).classpath(libraries.join("*"));
    let java = java.flags(["-XX:TieredStopAtLevel=1", "-Xmn16m"]).current_dir(scratch.path());
    let java = java.args(["example.Clinic", "--server.port=0", "--logging.level.root=warn"]);
    let run = || {
        let mut app = java.arg("--spring.threads.virtual.enabled=true").spawn();
        app.wait_for_line("ready");
        let report = |options: &str| asprof(&app, &options.split(' ').collect::<Vec<_>>()).stdout;
        let stacks = |options: &str| Collapsed::parse(&report(&format!("{options} --total -o collapsed")));

        let wall = stacks("-d 2 -e wall -I *Clinic.visit");
        let waits_for_pool =
            |frames: &[String]| has(frames, "borrowConnection") && has(frames, "[waits: lock]");
        assert!(wall.count_where(waits_for_pool) > wall.total() / 2, "{wall}");

        let holders = stacks("-d 2 -e lock --holders -I *Clinic.bill]");
        assert!(holders.count("Clinic.audit") > holders.total() / 4 * 3, "{holders}");

        let live = report("-d 6 --alloc 32k --live --paths 10s");
        let first = live.lines().skip_while(|line| !line.contains("bytes/s")).nth(2).unwrap_or_default();
        assert!(first.ends_with("long[] in example.Clinic.openSession"), "{live}");
        assert!(live.contains("[held by example.Clinic.sessions]"), "{live}");

        let native = report("-d 3 -e nativemem --leak");
        let heaviest = native.split("\n--- ").nth(2).unwrap_or_default();
        assert!(native.starts_with("--- Growth") && heaviest.contains("Clinic.storeScan"), "{native}");
        app.finish().assert_success();
    };
    with_only_loopback(run).unwrap_or_else(|error| skip(error));
}
