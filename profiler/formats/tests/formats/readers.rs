use std::io::Write;

use pyrite_formats::model::*;
use pyrite_formats::read::{self, MAX_DEPTH, ReadOptions, Reading};
use pyrite_formats::{Format, NameStyle, View};

use pyrite_formats::testing::fixture::{self, bytes, profile, text};

pub fn open(input: &[u8]) -> Reading {
    read::read(input, &ReadOptions { threads: true, positions: true, ..ReadOptions::default() }).unwrap()
}

pub fn refusal(input: &[u8]) -> String {
    read::read(input, &ReadOptions::default()).unwrap_err().to_string()
}

pub fn gzip(input: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(input).unwrap();
    encoder.finish().unwrap()
}

fn collapsed(input: &[u8]) -> String {
    text(&open(input).profile, Format::Collapsed, &View::default())
}

const CLEAN: &str = "main;itable stub;caf\u{e9} 12\nmain;work 2 3\n";

#[test]
fn collapsed_as_people_save_it() {
    let utf16 =
        |text: &str, unit: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(unit).collect::<Vec<u8>>();
    let variants = [
        CLEAN.into(),
        CLEAN.replace('\n', "\r\n").into(),
        CLEAN.replace('\n', "\r").into(),
        format!("\u{feff}{CLEAN}").into(),
        utf16(&format!("\u{feff}{CLEAN}").replace('\n', "\r\n"), u16::to_le_bytes),
        utf16(&format!("\u{feff}{CLEAN}"), u16::to_be_bytes),
        format!("\n# a comment 5\n  \n{}\n\n\x1a", CLEAN.replace('\n', " \t\n\n")).into(),
        CLEAN.replace(" 12", "\t12").replace(" 3", "\u{a0}3").into(),
        CLEAN.replace(" 12", "   12.000").replace(" 3", " 0.3e1").into(),
        CLEAN.trim_end().into(),
        "main;work 2 1\n\"main;itable stub;caf\u{e9}\"\t12\n\u{feff}main;work 2 2\n".into(),
        gzip(CLEAN.as_bytes()),
    ];
    for variant in variants {
        assert_eq!(collapsed(&variant), CLEAN, "{}", variant.escape_ascii());
        assert!(open(&variant).warnings.is_empty());
    }
    assert!(refusal(&utf16(CLEAN, u16::to_le_bytes)).contains("byte order mark"));
    assert_eq!(collapsed(b"main;caf\xe9 12\n"), "main;caf\u{fffd} 12\n");
}

#[test]
fn long_input_is_read_across_blocks() {
    let lines = "a;\u{1f525}b 1\r\n".repeat(30_000);
    let utf16: Vec<u8> = format!("\u{feff}{lines}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(collapsed(&utf16), "a;\u{1f525}b 30000\n");
    assert!(refusal((lines + "bad -1\n").as_bytes()).starts_with("line 30001:"));
}

#[test]
fn fractions_are_summed_exactly() {
    assert_eq!(collapsed(b"a 0.1\na 0.2\nb 2\nc 0.005\n"), "a 0.3\nb 2\nc 0.005\n");
    let merged = read::merge(vec![open(b"a 0.5\n").profile, open(b"a 2\nb 1\n").profile]);
    assert_eq!(text(&merged, Format::Collapsed, &View::default()), "a 2.5\nb 1\n");
}

#[test]
fn bad_input_names_the_place_and_the_cause() {
    let deep = format!("{} 1\n", "a;".repeat(MAX_DEPTH + 1));
    let cases: [(&[u8], &str); 11] = [
        (b"", "the input is empty"),
        (b"\n\n", "the text has no stacks"),
        (b"a 1\nb;c\nd\n", "line 2: \"b;c\" is not a count"),
        (b"a 1,234\n", "line 1: \"1,234\" could mean two things"),
        (b"a -4\n", "line 1: \"-4\" is negative"),
        (b"a 1e30\n", "line 1: \"1e30\" is more than"),
        (b"a 18446744073709551615\nb 1\n", "the counts add up to more"),
        (deep.as_bytes(), "line 1: the stack has more than the limit"),
        (b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0\x03", "byte 0: this is binary data"),
        (b"<!DOCTYPE html><p>hello", "this page is neither Pyrite's nor"),
        (b"<html><script id=\"pyrite-profile\">{\"version\":2}</script>", "the page has data of version 2"),
    ];
    for (input, expected) in cases {
        assert!(refusal(input).starts_with(expected), "{}", refusal(input));
    }
}

#[test]
fn stray_lines_are_left_out_with_a_warning() {
    let input = format!("Profiling started\n{CLEAN}done 12V\n");
    assert_eq!(collapsed(input.as_bytes()), CLEAN);
    let warnings = open(input.as_bytes()).warnings;
    assert!(
        warnings[0].starts_with("2 of 4 lines were left out. The first is line 1: \"started\""),
        "{warnings:?}"
    );
}

#[test]
fn of_two_counts_on_every_line_the_newer_is_read() {
    let input = b"main;parse 10 30\nmain;scan 2 5 7\nmain;gone 1.5 0\n";
    assert_eq!(collapsed(input), "main;parse 30\nmain;scan 2 7\n");
    assert_eq!(open(input).warnings, ["the lines compare two profiles, of 16.5 and 37; the newer was read"]);
    assert_eq!(collapsed(b"worker 1 3\nworker 2 4\nmain 5\n"), "main 5\nworker 1 3\nworker 2 4\n");
}

#[test]
fn zip_and_lz4_are_unpacked() {
    let zip = |names: &[&str]| {
        let mut archive = zip::ZipWriter::new_stream(Vec::new());
        for name in names {
            archive.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
            archive.write_all(CLEAN.as_bytes()).unwrap();
        }
        archive.finish().unwrap().into_inner()
    };
    assert_eq!(collapsed(&zip(&["app.txt", "__MACOSX/._app.txt"])), CLEAN);
    assert!(refusal(&zip(&["one", "two"])).starts_with("the zip archive holds 2 files"));
    assert!(refusal(&gzip(&zip(&["one"]))).contains("packed twice"));
    let mut lz4 = lz4_flex::frame::FrameEncoder::new(Vec::new());
    lz4.write_all(CLEAN.as_bytes()).unwrap();
    assert_eq!(collapsed(&lz4.finish().unwrap()), CLEAN);
}

#[test]
fn async_profilers_page_gives_its_stacks() {
    let page = "<!DOCTYPE html>\n<script>\nconst cpool = [\n'all',\n' a/Till.open',\n'\\'ring',\n' it\\'s'\n];\n\
                unpack(cpool);\nn(3,12)\nu(9,9,0,0,8)\nu(18,4)\nu(27)\nf(27,2,5,1)\nf(17,1,4,3)\n</script>";
    let view = View { style: NameStyle { ann: true, ..NameStyle::default() }, ..View::default() };
    assert_eq!(
        collapsed_with(page.as_bytes(), &view),
        "a/Till.open_[0] 4\na/Till.open_[0];a/Till.ring_[i];it's 4\na/Till.open_[0];it's 1\na/Till.ring_[j] 3\n"
    );
    assert!(
        refusal(page.replace("u(18,4)", "u(18,40)").as_bytes())
            .starts_with("line 12: the page has a damaged box")
    );
    assert!(refusal(page.replace("</script>", "").as_bytes()).contains("cut off"));
}

#[test]
fn filters_take_both_spellings_of_a_package_and_text_counts_what_they_keep() {
    let profile = open(b"java/lang/Thread.run;App.work 3\njava.lang.Thread.run 2\nApp.main 10\n").profile;
    for pattern in ["java.lang.*", "java/lang/*"] {
        let view =
            View { include: vec![pyrite_formats::Pattern::wildcard(pattern)], flat: 9, ..View::default() };
        assert_eq!(
            text(&profile, Format::Collapsed, &view),
            "java.lang.Thread.run 2\njava/lang/Thread.run;App.work 3\n"
        );
        let report = text(&profile, Format::Text, &view);
        assert!(report.contains("Total samples       : 5\nFiltered out        : 10\n"), "{report}");
    }
}

fn difference(mut baseline: Profile, mut profile: Profile, view: View) -> String {
    let total = read::make_comparable(&mut baseline, &mut profile);
    let mut output = Vec::new();
    pyrite_formats::write_difference(
        &baseline,
        &profile,
        Format::Collapsed,
        &View { total, ..view },
        &mut output,
    )
    .unwrap();
    String::from_utf8(output).unwrap()
}

/// The sums of the two columns, and whether each line has equal ones.
fn columns(difference: &str) -> ([u64; 2], bool) {
    let pair = |line: &str| [1, 0].map(|index| line.rsplit(' ').nth(index).unwrap().parse::<u64>().unwrap());
    let pairs = || difference.lines().map(pair);
    ([0, 1].map(|column| pairs().map(|pair| pair[column]).sum()), pairs().all(|[old, new]| old == new))
}

#[test]
fn the_same_work_at_another_interval_and_with_other_thread_ids_is_no_difference() {
    let (mut coarse, mut fine) = (profile(), profile());
    (coarse.series[0].lost, fine.series[0].lost) = (0, 0);
    fine.series[0].interval /= 5;
    fine.series[0].samples.iter_mut().for_each(|sample| sample.count *= 5);
    fine.threads.iter_mut().for_each(|thread| thread.os_id += 1000);
    let view = View { threads: true, ..View::default() };
    let as_text = open(text(&coarse, Format::Collapsed, &view).as_bytes()).profile;
    let mixed = difference(as_text, coarse.clone(), view.clone());
    assert_eq!(columns(&mixed), ([13; 2], true), "{mixed}");
    assert_eq!(columns(&difference(coarse, fine, view)), ([130 * fixture::MILLI; 2], true));
}

#[test]
fn each_event_is_compared_with_its_own_kind() {
    let of = |event| View { event: Some(event), ..View::default() };
    let mut only_cpu = profile();
    only_cpu.series.truncate(1);
    let ([before, after], _) = columns(&difference(profile(), only_cpu, of(Event::Lock)));
    assert!(before > 0 && after == 0);
    let ([before, after], _) = columns(&difference(open(b"main 5\n").profile, profile(), of(Event::Lock)));
    assert!(before == 0 && after > 0);
}

#[test]
fn an_endless_line_is_refused() {
    let error = read::read(std::io::repeat(b'a'), &ReadOptions::default()).unwrap_err();
    assert!(error.to_string().starts_with("line 1: longer than the limit"), "{error}");
}

#[test]
fn a_cut_leaves_the_whole_lines() {
    let reading = open(b"a;b 1\na;c");
    assert_eq!(text(&reading.profile, Format::Collapsed, &View::default()), "a;b 1\n");
    assert_eq!(reading.warnings, ["line 2 is cut off, and was left out"]);

    let lines: String = (0..3000).map(|number| format!("main;f{number} 1000\n")).collect();
    let packed = gzip(lines.as_bytes());
    let reading = open(&packed[..packed.len() / 2]);
    assert_eq!(reading.warnings.len(), 1);
    assert!(reading.profile.series[0].samples.iter().all(|sample| sample.count == 1000));
}

#[test]
fn kinds_are_guessed_from_names() {
    let reading = open(b"[main tid=1];java/util/A.b;java.util.A.c;A::d;malloc;/lib/libc.so.6;memcpy.part.0;x_[k];a/B.c_[1] 1\n");
    let view = View {
        style: NameStyle { ann: true, simple: true, ..NameStyle::default() },
        reverse: true,
        ..View::default()
    };
    assert_eq!(
        text(&reading.profile, Format::Collapsed, &view),
        "[main tid=1];B.c_[1];x_[k];memcpy.part.0;/lib/libc.so.6;malloc;A::d;A.c_[j];A.b_[j] 1\n"
    );
}

#[test]
fn awkward_names_survive_every_format_that_can_be_read() {
    let (profile, view) = (fixture::awkward_profile(), View { threads: true, ..View::default() });
    let expected = text(&profile, Format::Collapsed, &view);
    for format in [Format::Collapsed, Format::FlameGraph, Format::Heatmap, Format::Jfr] {
        assert_eq!(collapsed_with(&bytes(&profile, format, &view), &view), expected, "{format:?}");
    }
    let read_back = open(&bytes(&profile, Format::Pprof, &view)).profile;
    assert_eq!(read_back.threads[0].name, fixture::AWKWARD);
    assert_eq!(
        text(&read_back, Format::Collapsed, &View::default()),
        text(&profile, Format::Collapsed, &View::default())
    );

    let json: serde_json::Value =
        serde_json::from_slice(&bytes(&profile, Format::Speedscope, &view)).unwrap();
    assert_eq!(json["shared"]["frames"][2]["name"], fixture::AWKWARD);
    let titled = View { title: Some(fixture::AWKWARD.into()), ..View::default() };
    assert_eq!(open(&bytes(&profile, Format::Tree, &titled)).title, titled.title);
}

fn collapsed_with(input: &[u8], view: &View) -> String {
    text(&open(input).profile, Format::Collapsed, view)
}

/// The file has the data of a page as the first release wrote it. It must never be written anew.
#[test]
fn a_page_of_version_1_is_read_whole() {
    let stored = open(include_bytes!("../pages/version-1.html"));
    let original = profile();
    assert_eq!(
        (stored.profile.start_nanos, stored.profile.duration_nanos),
        (original.start_nanos, original.duration_nanos)
    );
    let report = |profile, threads| {
        text(profile, Format::Text, &View { threads, traces: 9, flat: 9, ..View::default() })
    };
    assert_eq!(report(&stored.profile, false), report(&original, true));
    let times: Vec<_> =
        stored.profile.series[0].samples.iter().map(|sample| sample.time_nanos / fixture::MILLI).collect();
    assert_eq!(times, [0, 40, 80, 1200, 1300, 1500]);
}

#[test]
fn pprof_keeps_each_events_totals() {
    let total = View { total: true, ..View::default() };
    let reading = open(&gzip(&bytes(&profile(), Format::Pprof, &total)));
    assert!(reading.total);
    let sums = reading
        .profile
        .series
        .iter()
        .map(|series| (series.event, series.samples.iter().map(|sample| sample.weight).sum()));
    // One of the 14 CPU samples is `[lost]`.
    let expected: [(_, u64); 3] =
        [(Event::Cpu, 140_000_000), (Event::Allocation, (6 << 30) + 524_287), (Event::Lock, 4_000_000)];
    assert_eq!(sums.collect::<Vec<_>>(), expected);
    let lines = View { style: NameStyle { lines: true, ..NameStyle::default() }, ..View::default() };
    assert_eq!(
        text(&reading.profile, Format::Collapsed, &lines),
        text(&profile(), Format::Collapsed, &lines)
    );
}

#[test]
fn coarsening_keeps_the_total() {
    let mut profile = open(b"a 25\nb 3\nc 3\nd 9\n").profile;
    read::coarsen(&mut profile, 10.0);
    assert_eq!(text(&profile, Format::Collapsed, &View::default()), "a 2\nc 1\nd 1\n");
}

#[test]
fn samples_are_classified_by_activity_then_by_leaf() {
    let input = b"start;CompileBroker::compiler_thread_loop;LinkResolver::resolve 1\na/B.c_[j];a/B.<clinit>_[0];a/B.d_[1] 2\n\
        a/B.c_[j] 3\na/B.c_[j];itable stub 4\n";
    let mut profile = open(input).profile;
    read::classify(&mut profile);
    assert_eq!(
        text(&profile, Format::Collapsed, &View::default()),
        "[c2_comp];a/B.c 3\n[class_init];a/B.c;a/B.<clinit>;a/B.d 2\n\
         [jit];start;CompileBroker::compiler_thread_loop;LinkResolver::resolve 1\n[vtable_stubs];a/B.c;itable stub 4\n"
    );
}

/// Whatever is read must also be safe to write.
#[test]
fn damaged_input_never_panics() {
    let options = ReadOptions {
        threads: true,
        time_step_nanos: Some(1000),
        leak_tail: Some(0.1),
        ..ReadOptions::default()
    };
    let page = include_bytes!("../pages/version-1.html").to_vec();
    let inputs = [
        bytes(&fixture::every_event(), Format::Jfr, &View::default()),
        bytes(&profile(), Format::Pprof, &View::default()),
        page,
    ];
    let rounds = std::env::var("PYRITE_FUZZ_ROUNDS").map_or(150, |rounds| rounds.parse().unwrap());
    let mut numbers = pyrite_formats::testing::Random::new(1);
    let mut random = |limit| numbers.below(limit);
    for input in inputs {
        let mut refused = 0;
        for _ in 0..rounds {
            let mut damaged = input.clone();
            let (length, value) = (1 + random(3) * 4, [0, 0xff, b'^', random(256) as u8][random(4)]);
            // A recording's header and pools are a small part of it, at its two ends.
            let at =
                [random(68), input.len() - 1 - random(input.len().min(2000)), random(input.len())][random(3)];
            damaged.iter_mut().skip(at).take(length).for_each(|byte| *byte = value);
            match read::read(&damaged[..], &options) {
                Ok(reading) => drop(
                    [Format::Heatmap, Format::Text]
                        .map(|format| bytes(&reading.profile, format, &View::default())),
                ),
                Err(_) => refused += 1,
            }
        }
        assert!(refused > 0);
    }
}
