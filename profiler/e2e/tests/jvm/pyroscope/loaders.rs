//! The jars inside applications, which come and go with their class loaders.

use pyrite_e2e::{Jvm, Output, Receiver, Scratch, available, jar, jvm, workload_classes};

use super::server::{store, total};

fn redeploy(jvm: &Jvm, jar_name: &str, arguments: &[&str]) -> Output {
    let tmp = Scratch::new();
    let host = jvm.workload("Redeploy").flag(format!("-Djava.io.tmpdir={}", tmp.path().display()));
    host.args([jar(jar_name), workload_classes("Deployed")]).args(arguments).succeed()
}

#[test]
fn each_deployment_is_profiled_once_with_its_own_labels_and_is_then_unloaded() {
    // A careless application never stops the agent, and an overlapping one stops after its successor has started.
    for (version, manner) in available([8, 25])
        .into_iter()
        .flat_map(|it| ["tidy", "careless", "overlapping"].map(|manner| (it, manner)))
    {
        let server = Receiver::start();
        let output = redeploy(&jvm(version), "pyroscope.jar", &[manner, &server.url()]);
        assert!(
            output.stdout.contains("loaders left: 0") && !output.stderr.contains("ERROR"),
            "{manner}: {output}"
        );
        let stored = store(&server.requests());
        for (turn, line) in output.stdout.lines().filter_map(|line| line.strip_prefix("burnt ")).enumerate() {
            let name = format!("turn{turn}");
            let is_own = |labels: &[&str], it: &super::server::Stored| {
                labels.iter().all(|key| it.labels.get(*key) == Some(&name))
            };
            let labelled =
                total(&stored, |it| is_own(&["deployment"], it) && it.stack.contains("Budget.burn"));
            super::assert_within(
                0.1,
                labelled,
                line.parse().unwrap(),
                format_args!("{manner} {name} on {version}"),
            );
            assert_eq!(
                total(&stored, |it| is_own(&["deployment", "span_name", "service_name"], it)
                    && it.stack.contains("Budget.burn")),
                labelled
            );
        }
    }
}

#[test]
fn copies_of_the_api_jar_share_one_profiler() {
    for version in available([8, 25]) {
        let output = redeploy(&jvm(version), "async-profiler.jar", &["api"]);
        assert_eq!(output.stdout.matches("sampled true").count(), 3, "{output}");
        assert!(output.stdout.contains("loaders left: 0"), "{output}");
    }
}
