//! The commands of docs/recipes.md, the summary and the gate, on a Spring Boot service whose requests run on virtual threads.

use pyrite_e2e::{Collapsed, Scratch, jvm, skip, tool, with_only_loopback};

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

        let first_screen = |options: &str| Vec::from_iter(report(options).lines().take(24)).join("\n");
        let faults = first_screen("-d 6 -e cpu --lock 10us --holders --alloc 32k --live -o summary");
        eprintln!("{faults}");
        let is_found = |parts: [&str; 2]| {
            faults.lines().any(|line| line.starts_with('!') && parts.iter().all(|part| line.contains(part)))
        };
        assert!(
            is_found(["Clinic.openSession:", "stays alive"])
                && is_found(["most in Clinic.bill.", "Clinic.audit holds them"]),
            "{faults}"
        );

        let record = |app: &_, name| asprof(app, &["-d", "4", "-i", "1ms", "-f", &scratch.file(name)]);
        record(&app, "old.jfr");
        app.send_line("");
        record(&app, "new.jfr");
        let convert = |words: &[&str]| {
            tool("jfrconv").args(["-o", "summary"]).args(words).current_dir(scratch.path()).run()
        };
        let (summary, gate) =
            (convert(&["new.jfr"]).stdout, convert(&["--diff", "--fail-over", "25%", "old.jfr", "new.jfr"]));
        eprintln!("{summary}\n{}", gate.stdout);
        let hottest =
            summary.lines().skip_while(|line| !line.contains("total    self")).nth(1).unwrap_or_default();
        assert!(
            hottest.contains("Clinic.checkAllergies:") && hottest.contains("[Pattern.compile]"),
            "{summary}"
        );
        assert!(
            gate.status.code() == Some(2) && gate.stdout.contains("FAILED: Clinic.checkAllergies grew"),
            "{gate}"
        );
        app.finish().assert_success();
    };
    with_only_loopback(run).unwrap_or_else(|error| skip(error));
}
