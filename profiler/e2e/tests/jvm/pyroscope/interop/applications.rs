//! The recipes of docs/pyroscope.md, on the real frameworks.

use std::fs;
use std::path::{Path, PathBuf};

use pyrite_e2e::{Cmd, Launch, Receiver, Scratch, external_tool, jar, jvm, workload_classes};

use super::super::server::total;
use super::super::{assert_within, spent};
use super::{isolated, store};
use crate::interop::{compile, spring_boot};

fn configured(java: Launch, server: &Receiver, tmp: &Scratch) -> Launch {
    (java.flags([&format!("-Djava.io.tmpdir={}", tmp.path().display()), "-XX:TieredStopAtLevel=1"]))
        .current_dir(tmp.path())
        .env("PYROSCOPE_SERVER_ADDRESS", server.url())
        .env("PYROSCOPE_APPLICATION_NAME", "shop")
        .env("PYROSCOPE_PROFILER_EVENT", "cpu")
        .env("PYROSCOPE_PROFILING_INTERVAL", "2ms")
}

fn copy_into(folder: &str, files: impl IntoIterator<Item = PathBuf>) {
    fs::create_dir_all(folder).unwrap();
    for file in files {
        fs::copy(&file, Path::new(folder).join(file.file_name().unwrap())).unwrap();
    }
}

fn jars_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let files = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    files.filter(|file| file.extension().is_some_and(|extension| extension == "jar"))
}

#[test]
fn a_spring_boot_fat_jar_is_profiled_from_inside_and_by_the_java_agent() {
    let (tmp, libraries, curl) = (Scratch::new(), spring_boot(), external_tool("curl"));
    let (fat_jar, manifest) = (tmp.file("shop.jar"), tmp.file("manifest"));
    compile(&["Shop", "Cart"], &libraries, &tmp.file("fat/BOOT-INF/classes"));
    copy_into(&tmp.file("fat/BOOT-INF/lib"), jars_in(&libraries).chain([jar("pyroscope.jar")]));
    let pack = || jvm(17).tool("jar").current_dir(tmp.file("fat"));
    pack().arg("xf").arg(external_tool("spring-boot-loader")).succeed();
    let launcher = "org.springframework.boot.loader.launch.JarLauncher";
    fs::write(&manifest, format!("Main-Class: {launcher}\nStart-Class: example.Shop\n")).unwrap();
    pack().args(["cfm0", &fat_jar, &manifest, "."]).succeed();
    isolated(|| {
        for agent in [None, Some(format!("-javaagent:{}", jar("pyroscope.jar").display()))] {
            let server = Receiver::start();
            let java = configured(jvm(17).java(), &server, &tmp).flags(agent);
            let mut app =
                java.args(["-jar", &fat_jar, "--server.port=0", "--logging.level.root=warn"]).spawn();
            let url = format!("http://127.0.0.1:{}/cart", app.wait_for_line("port ")["port ".len()..].trim());
            let truth =
                Cmd::new(&curl).args(["-sSf", "--noproxy", "*", &url]).succeed().stdout.parse().unwrap();
            app.signal(libc::SIGTERM);
            app.wait();
            let stored = store(&server.requests());
            let found = total(&stored, |it| {
                it.labels.contains_key("route") && it.stack.contains("example/Cart.total")
            });
            assert_within(0.05, found, truth, "the request");
        }
    });
}

#[test]
fn a_war_is_profiled_in_each_of_its_deployments_in_tomcat_and_does_not_leak() {
    let (tmp, libraries) = (Scratch::new(), spring_boot());
    compile(&["Profiling", "Cart"], &libraries, &tmp.file("war/WEB-INF/classes"));
    compile(&["TomcatHost"], &libraries, &tmp.file("host"));
    copy_into(&tmp.file("war/WEB-INF/lib"), [jar("pyroscope.jar")]);
    jvm(17).tool("jar").args(["cf", &tmp.file("shop.war"), "-C", &tmp.file("war"), "."]).succeed();
    let is_tomcats = |file: &PathBuf| {
        ["tomcat-embed-core", "jakarta.annotation"].iter().any(|it| file.to_string_lossy().contains(it))
    };
    let java = jars_in(&libraries)
        .filter(is_tomcats)
        .fold(jvm(17).java().classpath(tmp.file("host")), Launch::classpath);
    isolated(|| {
        let server = Receiver::start();
        let output = configured(java, &server, &tmp).args(["TomcatHost", &tmp.file("shop.war")]).succeed();
        assert!(output.stdout.ends_with("leaks 0\n") && !output.stderr.contains("ERROR"), "{output}");
        let stored = store(&server.requests());
        let truths: Vec<_> = output.stdout.lines().filter_map(|line| line.strip_prefix("cpu ")).collect();
        assert_eq!(truths.len(), 4, "{output}");
        for (turn, truth) in truths.iter().enumerate() {
            let path = format!("/{turn}");
            let found = total(&stored, |it| {
                it.labels.get("deployment") == Some(&path) && it.stack.contains("Cart.total")
            });
            assert_within(0.05, found, truth.parse().unwrap(), &path);
        }
    });
}

#[test]
fn a_relocated_jar_works_as_a_java_agent() {
    let (tmp, server) = (Scratch::new(), Receiver::start());
    let (rules, shaded, manifest) = (tmp.file("rules"), tmp.file("shaded.jar"), tmp.file("manifest"));
    fs::write(&rules, "rule io.pyroscope.** shop.shaded.@1\n").unwrap();
    let jarjar = jvm(17).java().classpath(external_tool("jarjar").with_file_name("*"));
    jarjar
        .args(["org.pantsbuild.jarjar.Main", "process", &rules])
        .arg(jar("pyroscope.jar"))
        .arg(&shaded)
        .succeed();
    fs::write(&manifest, "Premain-Class: shop.shaded.javaagent.PyroscopeAgent\n").unwrap();
    jvm(17).tool("jar").args(["ufm", &shaded, &manifest]).succeed();
    assert!(
        !jvm(17)
            .tool("jar")
            .args(["tf", &shaded])
            .succeed()
            .stdout
            .contains("io/pyroscope/javaagent/PyroscopeAgent")
    );

    let app = configured(jvm(17).workload("Budget"), &server, &tmp).flag(format!("-javaagent:{shaded}"));
    let output = app.args(["cpu", "600"]).succeed();
    let found = total(&store(&server.requests()), |it| it.stack.contains("Budget.burn"));
    assert_within(0.05, found, spent(&output, "cpu"), "cpu");
}

#[test]
fn spans_of_the_opentelemetry_agent_reach_the_profile_in_either_order() {
    let [theirs, ours] = [external_tool("opentelemetry-agent"), jar("pyroscope.jar")]
        .map(|jar| format!("-javaagent:{}", jar.display()));
    let (extension, visible) =
        (external_tool("pyroscope-otel"), format!("-Xbootclasspath/a:{}", jar("pyroscope.jar").display()));
    workload_classes("Budget");
    let run = |flags: &[&String]| {
        let (server, collector, tmp) = (Receiver::start(), Receiver::start(), Scratch::new());
        let output = configured(jvm(17).workload("Budget"), &server, &tmp)
            .flags(flags)
            .env("OTEL_JAVAAGENT_EXTENSIONS", &extension)
            .env("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url())
            .env("OTEL_INSTRUMENTATION_METHODS_INCLUDE", "Budget[burn]")
            .args(["cpu", "600"])
            .succeed();
        (server.requests(), collector.wait_for_match(|request| request.path() == "/v1/traces"), output)
    };
    isolated(|| {
        for flags in [&[&ours, &theirs][..], &[&visible, &theirs, &ours]] {
            let (uploads, traces, output) = run(flags);
            let mut stored = store(&uploads);
            stored.retain(|it| it.labels.get("span_name").is_some_and(|name| name == "Budget.burn"));
            let found =
                total(&stored, |it| it.stack.contains("Budget.burn") && !it.stack.contains("opentelemetry"));
            assert!(!output.stderr.contains("ERROR"), "{output}");
            assert_within(0.05, found, spent(&output, "cpu"), "the span");
            assert!(traces.text().contains(&stored[0].labels["profile_id"]), "the span links to its profile");
        }
        // The extension cannot see our jar yet, and starts a profiler of its own.
        let (uploads, _, output) = run(&[&theirs, &ours]);
        assert!(output.stderr.contains("would count everything twice"), "{output}");
        assert!(uploads.iter().all(|it| !it.header("user-agent").unwrap().starts_with("pyrite")));
    });
}
