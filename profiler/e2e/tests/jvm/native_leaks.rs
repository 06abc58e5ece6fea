//! `nativemem` with `leak`: mappings, C++ objects, new libraries, and the account of resident memory.

use std::time::Instant;

use pyrite_e2e::{
    Cmd, Collapsed, Launch, Scratch, available, default_jvm, external_tool, jvm, library, native_library,
    native_program, tool,
};

use crate::profiling::{asprof, assert_near, collectors};

const MIB: u64 = 1 << 20;

/// Returns the leaks, and the text report.
fn grow(launch: Launch) -> (Collapsed, String) {
    let scratch = Scratch::new();
    let mut app = launch.native_library("grower").arg(scratch.file("mapped")).spawn();
    app.wait_for_line("ready");
    let started = Instant::now();
    asprof(&app, &["start", "-e", "nativemem", "--leak"]);
    app.send_line("");
    assert_eq!(app.wait_for_line("grown").trim(), "grown true");
    // The last tenth of the time does not count.
    std::thread::sleep(started.elapsed() / 2);
    let text = asprof(&app, &["stop"]).stdout;
    let leaks = Collapsed::parse(&asprof(&app, &["dump", "-o", "collapsed", "--total"]).stdout);
    app.finish().assert_success();
    (leaks, text)
}

fn assert_leaks(leaks: &Collapsed) {
    let truth = [
        ("Grower.buffers", 64),
        ("Grower.mapFile", 48),
        ("leak_objects", 32),
        ("leak_aligned", 4),
        ("leak_mappings", 14),
        ("JNI_OnLoad", 1),
    ];
    for (site, mebibytes) in truth {
        eprint!("{site}: ");
        assert_near(leaks.count(site) as f64 / (mebibytes * MIB) as f64, 1.0, 0.05, leaks);
    }
    assert_eq!(leaks.count("return_objects") + leaks.count("return_mappings"), 0, "{leaks}");
}

fn assert_explained(text: &str) {
    assert!(text.starts_with("--- Growth of resident memory ---"), "{text}");
    let line = |name: &str| {
        let figure =
            text.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().nth(1)?.parse().ok());
        figure.unwrap_or(f64::NAN)
    };
    assert!(line("In all") > 190.0 && line("malloc and new") > 125.0 && line("Mappings") > 60.0, "{text}");
    assert_near(line("Unexplained") / line("In all"), 0.0, 0.1, text);
}

#[test]
fn leaks_are_true_and_the_account_explains_the_growth_under_each_collector() {
    for jvm in available([8, 17, 21, 25]).into_iter().map(jvm) {
        for collector in collectors(&jvm).into_iter().take(if jvm.version < 21 { 1 } else { usize::MAX }) {
            eprintln!("on JDK {} with {collector}", jvm.version);
            let (leaks, text) = grow(jvm.workload("Grower").flag(collector));
            assert_leaks(&leaks);
            assert_explained(&text);
        }
    }
}

#[test]
fn objects_are_seen_once_under_jemalloc_and_tcmalloc() {
    for allocator in ["libjemalloc.so.2", "libtcmalloc_minimal.so.4"] {
        eprintln!("with {allocator}");
        let (leaks, text) =
            grow(default_jvm().workload("Grower").env("LD_PRELOAD", external_tool(allocator)));
        assert_leaks(&leaks);
        // jemalloc's aligned `new` calls `aligned_alloc`.
        assert!(leaks.leaf_count("new_hook") >= 24 * MIB, "{leaks}");
        assert_explained(&text);
    }
}

#[test]
fn a_library_is_seen_from_its_first_call_at_each_load() {
    let scratch = Scratch::new();
    let file = scratch.file("loads.jfr");
    let program =
        Cmd::new(native_program("loader")).arg(native_library("hoarder")).env("LD_PRELOAD", library());
    program.env("ASPROF_COMMAND", format!("start,nativemem,file={file}")).succeed();
    let convert = tool("jfrconv").args(["--leak", "--tail", "0", "--total", "-o", "collapsed", &file, "-"]);
    let leaks = Collapsed::parse(&convert.succeed().stdout);
    assert_eq!(leaks.count("hoard"), 3 * (100_000 + MIB), "{leaks}");
}
