//! Other people's programs, fetched by package name, on our library and its files: `cargo xtask test --interop`.

mod maven;
#[cfg(target_os = "linux")]
mod options;
#[cfg(target_os = "linux")]
mod recipes;

use std::fs;
use std::path::PathBuf;
use std::sync::OnceLock;

use pyrite_e2e::{
    Cmd, Collapsed, Launch, Scratch, default_jvm, external_tool, jvm, jvms, library, repository, tool,
};

use crate::apis::{check_api, check_spans};
use crate::profiling::javac;
use crate::readers::{
    EVENTS, assert_same_totals, briefly, convert, convert_with_released, count_events, count_of, totals,
};
use crate::stacks::check_javac;

#[test]
fn stacks_are_whole_in_code_that_graal_compiled() {
    let compiler = external_tool("graal");
    let flags = "-XX:+UnlockExperimentalVMOptions -XX:+EnableJVMCI -XX:+UseJVMCICompiler -XX:-UseJVMCINativeLibrary \
                 -Dgraal.ShowConfiguration=info";
    let launch = javac(&jvm(21), "30000").flags(flags.split_whitespace());
    let launch = launch
        .flag("--module-path")
        .flag(compiler.parent().unwrap())
        .flag("--upgrade-module-path")
        .flag(&compiler);
    let (stacks, output) = check_javac(launch, "ann", 0.001);
    // Only the last tier's frames are marked so, and the log says which compiler that is.
    assert!(output.stdout.contains("Graal Community compiler") && stacks.count("_[j]") > 100, "{output}");
}

/// A recording of every event, and one with the JDK's own events added.
fn recordings(scratch: &Scratch) -> [String; 2] {
    static RECORDINGS: OnceLock<[Vec<u8>; 2]> = OnceLock::new();
    let files = ["all.jfr", "synced.jfr"].map(|name| scratch.file(name));
    let recordings = RECORDINGS.get_or_init(|| {
        let common = "start,event=cpu,interval=2ms,alloc=64k,lock=0";
        let options = ["all,survived=0,nativemem=16k,wall=20ms,chunksize=256k", "jfrsync=default"];
        std::array::from_fn(|index| {
            let options = format!("{common},{},file={}", options[index], files[index]);
            default_jvm().workload("Mixed").arg("3000").agent(options).succeed();
            fs::read(&files[index]).unwrap()
        })
    });
    files.iter().zip(recordings).for_each(|(file, bytes)| fs::write(file, bytes).unwrap());
    files
}

/// Compiles `clients/SOURCE.java` against a library from Maven Central, and puts both on the class path.
fn client(scratch: &Scratch, source: &str, library: &str) -> Launch {
    let jars = external_tool(library).with_file_name("*");
    let javac =
        jvm(17).tool("javac").args(["-J-XX:TieredStopAtLevel=1", "-Xlint:all,-processing", "-Werror"]);
    let source = repository().join(format!("profiler/e2e/clients/{source}.java"));
    javac.arg("-cp").arg(&jars).arg("-d").arg(scratch.path()).arg(source).succeed();
    jvm(17).java().classpath(scratch.path()).classpath(jars)
}

#[test]
fn every_jdks_reader_and_jfr_print_count_as_we_do() {
    let scratch = Scratch::new();
    for file in recordings(&scratch) {
        let expected = EVENTS.map(|(event, _)| convert(&file, &[event]).total());
        for jvm in jvms() {
            let counts = count_events(&jvm, &[&file]);
            assert_eq!(EVENTS.map(|(_, types)| count_of(&counts, types)), expected, "JDK {}", jvm.version);
        }
        for (version, format) in [(11, "--xml"), (17, "--stack-depth 1"), (25, "--json --stack-depth 0")] {
            let jfr = jvm(version).tool("jfr").args(["-J-XX:TieredStopAtLevel=1", "print"]);
            let only_ours = ["--events", "jdk.ExecutionSample"].into_iter().filter(|_| version != 17);
            let printed = jfr.args(format.split(' ')).args(only_ours).arg(&file).succeed().stdout;
            assert_eq!(printed.matches("jdk.ExecutionSample").count() as u64, expected[0], "JDK {version}");
        }
    }
}

#[test]
fn mission_controls_parser_counts_as_we_do() {
    let scratch = Scratch::new();
    let parser = briefly(client(&scratch, "JmcCounts", "jmc")).arg("JmcCounts");
    for file in recordings(&scratch) {
        let output = parser.clone().arg(&file).succeed();
        // The JDK's settings have more fields than a profiler's, so it keeps the two kinds apart.
        let mut warnings = output.stderr.lines().filter(|line| !line.contains("RepositoryBuilder create"));
        assert!(
            warnings.all(|line| line.contains("new event type entry for jdk.Active")),
            "{}",
            output.stderr
        );
        let theirs = Collapsed::parse(&output.stdout);
        for (event, types) in EVENTS {
            assert_eq!(count_of(&theirs, types), convert(&file, &[event]).total(), "{event} of {file}");
        }
        let is_request = |frames: &[String]| frames.iter().any(|frame| frame == "handleRequest");
        let in_requests =
            theirs.count_where(|it| is_request(it) && it[it.len() - 1] == "jdk.ExecutionSample");
        assert_eq!(in_requests, convert(&file, &["--cpu"]).count("Demo.handleRequest"));
    }
}

#[track_caller]
fn assert_converted_alike(file: &str, options: &str) {
    let words: Vec<_> = options.split(' ').collect();
    let [ours, theirs] = [convert, convert_with_released].map(|it| totals(&it(file, &words)));
    assert_same_totals(&ours, &theirs, options);
}

/// Of CPU and wall samples the released converter gives counts, even with `--total`.
const CONVERSIONS: [&str; 4] = ["--cpu --threads", "--wall --lines", "--alloc --total", "--lock --total"];

#[test]
fn the_released_converter_has_our_totals() {
    let scratch = Scratch::new();
    let [all, synced] = recordings(&scratch);
    assert_converted_alike(&synced, "--cpu");
    let native = ["--nativemem --total", "--nativemem --leak --tail 0 --total"];
    let native = native.into_iter().filter(|_| cfg!(target_os = "linux"));
    for options in CONVERSIONS.into_iter().chain(["--live --total"]).chain(native) {
        assert_converted_alike(&all, options);
    }
}

#[test]
fn we_have_the_released_converters_totals_for_async_profilers_recordings() {
    let scratch = Scratch::new();
    let (file, peer) = (scratch.file("peer.jfr"), external_tool("async-profiler"));
    let agent = format!(
        "-javaagent:{}=start,event=cpu,interval=2ms,wall=20ms,alloc,lock,file={file}",
        peer.display()
    );
    jvm(17).workload("Mixed").flag(agent).arg("800").succeed();
    CONVERSIONS.into_iter().for_each(|options| assert_converted_alike(&file, options));
}

#[test]
fn the_released_api_jar_drives_our_library() {
    let client = default_jvm().workload("ApiClient").classpath(external_tool("async-profiler"));
    check_spans(&check_api(client.arg(library())));
}

#[test]
fn jmh_profiles_a_benchmark() {
    let scratch = Scratch::new();
    let jmh = client(&scratch, "Spin", "jmh").flag(format!("-Djava.io.tmpdir={}", scratch.path().display()));
    let run = |options: &str| -> (String, PathBuf) {
        let results = scratch.file("results");
        let profiler =
            format!("async:libPath={};dir={results};interval=1000000;{options}", library().display());
        let rounds = "-foe true -f 1 -wi 1 -w 200ms -i 2 -r 300ms -prof".split(' ');
        let output = jmh.clone().arg("org.openjdk.jmh.Main").args(rounds).arg(profiler).succeed();
        assert!(!output.stdout.contains("[WARN]") && !output.stdout.contains("[ERROR]"), "{output}");
        (output.stdout, PathBuf::from(results).join("example.Spin.multiply-Throughput"))
    };

    let (report, folder) = run("output=text,collapsed,flamegraph,tree");
    assert!(
        report.contains("--- Execution profile ---") && report.contains("] example.Spin.multiply"),
        "{report}"
    );
    let file = |name: &str| folder.join(name).to_str().unwrap().to_owned();
    let collapsed = Collapsed::read(file("collapsed-cpu.csv")).without_lost();
    assert!(collapsed.count("example/Spin.multiply") > 0, "{collapsed}");
    for page in ["flame-cpu-forward.html", "flame-cpu-reverse.html", "tree-cpu.html"] {
        assert_eq!(convert(&file(page), &[]).total(), collapsed.total(), "{page}");
    }
    run("output=jfr");
    assert!(convert(&file("jfr-cpu.jfr"), &["--cpu"]).count("example/Spin.multiply") > 0);
}

/// A CPU recording, and what the library itself wrote of it in another format.
fn recorded_as(scratch: &Scratch, format: &str) -> (String, Collapsed) {
    let [written, collapsed] = [format, "collapsed"].map(|name| scratch.file(name));
    let mut app = default_jvm().workload("Mixed").arg("stdin").agent("start,event=cpu,interval=2ms").spawn();
    app.wait_for_line("ready");
    crate::profiling::wait_for_samples(&app, 300);
    for (format, file) in [(format, &written), ("collapsed", &collapsed)] {
        crate::profiling::asprof(&app, &["stop", "--total", "-o", format, "-f", file]);
    }
    (written, Collapsed::read(collapsed))
}

/// The stacks of `pprof -traces`, whose blocks each have a value and then frames from the leaf.
fn pprof_stacks(file: &str, sample_type: &str) -> Collapsed {
    let pprof = Cmd::new(external_tool("pprof")).args(["-traces", "-symbolize=none", "-unit=ns"]);
    let text = pprof.arg(format!("-sample_index={sample_type}")).arg(file).succeed().stdout;
    let blocks = text.split("-----------+").skip(1).filter_map(|block| {
        let (value, frames) = block.split_once('\n')?.1.trim().split_once("   ")?;
        let frames = frames.lines().rev().map(|frame| frame.trim().to_owned()).collect();
        Some((frames, value.trim_end_matches(char::is_alphabetic).parse().expect("a value comes first")))
    });
    Collapsed { stacks: blocks.filter(|(_, value)| *value > 0).collect() }
}

#[test]
fn pprof_reads_the_librarys_and_the_converters_files() {
    let scratch = Scratch::new();
    let (file, expected) = recorded_as(&scratch, "pprof");
    assert_same_totals(&totals(&expected), &totals(&pprof_stacks(&file, "cpu")), "the library's");

    let ([all, _], file) = (recordings(&scratch), scratch.file("both.pb.gz"));
    tool("jfrconv").args(["--cpu", "--lock", "--total", &all, &file]).succeed();
    let expected = totals(&convert(&all, &["--lock", "--total"]));
    assert_same_totals(&expected, &totals(&pprof_stacks(&file, "locks")), "the converter's");
}

#[test]
fn opentelemetrys_decoder_reads_the_librarys_and_the_converters_files() {
    let scratch = Scratch::new();
    let decoder = briefly(client(&scratch, "OtlpStacks", "otlp")).arg("OtlpStacks");
    let check = |file: &str, expected: &Collapsed, types: &str| {
        let output = decoder.clone().arg(file).succeed();
        assert_eq!(output.stderr.trim(), types);
        assert_same_totals(&totals(expected), &totals(&Collapsed::parse(&output.stdout)), types);
    };
    let (file, expected) = recorded_as(&scratch, "otlp");
    check(&file, &expected, "cpu in nanoseconds every 2000000");

    let ([all, _], file) = (recordings(&scratch), scratch.file("alloc.otlp"));
    tool("jfrconv").args(["--alloc", "--total", &all, &file]).succeed();
    check(&file, &convert(&all, &["--alloc", "--total"]), "allocations in bytes every 65536");
}

#[test]
fn the_released_converters_page_is_read_back_whole() {
    let scratch = Scratch::new();
    let [recording, page] = ["javac.jfr", "javac.html"].map(|name| scratch.file(name));
    javac(&default_jvm(), "1000")
        .agent(format!("start,event=ctimer,interval=2ms,file={recording}"))
        .succeed();
    let converter = briefly(default_jvm().java()).arg("-jar").arg(external_tool("jfr-converter"));
    converter.args([&recording, &page]).succeed();
    let (read_back, original) = (convert(&page, &[]), convert_with_released(&recording, &[]));
    assert_same_totals(&totals(&read_back), &totals(&original), "the page");
}

/// The folder of its jars.
#[cfg(target_os = "linux")]
pub fn spring_boot() -> PathBuf {
    external_tool("spring-boot").parent().unwrap().to_owned()
}

/// Compiles these sources of `clients/` against a folder of jars, and ours.
#[cfg(target_os = "linux")]
pub fn compile(sources: &[&str], libraries: &std::path::Path, classes: &str) {
    let classpath = format!("{}/*:{}", libraries.display(), pyrite_e2e::jar("pyroscope.jar").display());
    let javac = jvm(17).tool("javac").args([
        "-J-XX:TieredStopAtLevel=1",
        "-Xlint:all,-classfile",
        "-Werror",
        "-proc:none",
    ]);
    let sources = sources.iter().map(|name| repository().join(format!("profiler/e2e/clients/{name}.java")));
    javac.args(["-cp", &classpath, "-d", classes]).args(sources).succeed();
}
