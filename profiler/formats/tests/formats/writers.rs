use insta::assert_snapshot;
use pyrite_formats::model::*;
use pyrite_formats::{Format, NameStyle, Pattern, View, has_visible_samples};

use pyrite_formats::testing::fixture::{self, AWKWARD, profile, text};

fn collapsed(view: View) -> String {
    text(&profile(), Format::Collapsed, &view)
}

fn page_data(profile: &Profile, format: Format, view: &View) -> String {
    data_of(&text(profile, format, view))
}

fn data_of(page: &str) -> String {
    assert!(page.starts_with("<!DOCTYPE html>"));
    let (_, data) = page.split_once(r#"id="pyrite-profile">"#).unwrap();
    data.split_once("</script>").unwrap().0.to_owned()
}

#[test]
fn collapsed_in_each_style() {
    let plain = NameStyle::default();
    let styles = [
        ("plain", plain),
        ("simple norm", NameStyle { simple: true, norm: true, ..plain }),
        ("sig ann lib", NameStyle { sig: true, ann: true, lib: true, ..plain }),
        ("dot lines bci", NameStyle { dot: true, lines: true, bci: true, ..plain }),
    ];
    let outputs =
        styles.map(|(name, style)| format!("# {name}\n{}", collapsed(View { style, ..View::default() })));
    assert_snapshot!(outputs.concat());
}

#[cfg(feature = "convert")]
#[test]
fn firefox() {
    let profile = Profile { time_step_nanos: Some(1), ..fixture::every_event() };
    assert_snapshot!(text(&profile, Format::Firefox, &View { event: Some(Event::Wall), ..View::default() }));
}

#[test]
fn collapsed_in_each_view() {
    let views = [
        ("threads total", View { threads: true, total: true, ..View::default() }),
        ("threads reverse", View { threads: true, reverse: true, ..View::default() }),
        ("alloc total", View { event: Some(Event::Allocation), total: true, ..View::default() }),
        ("skip", View { skip: 2, ..View::default() }),
    ];
    assert_snapshot!(views.map(|(name, view)| format!("# {name}\n{}", collapsed(view))).concat());
}

#[test]
fn filters_compare_whole_names() {
    let filtered = |include: &[&str], exclude: &[&str]| {
        let patterns = |texts: &[&str]| texts.iter().map(|text| Pattern::wildcard(text)).collect();
        View { include: patterns(include), exclude: patterns(exclude), threads: true, ..View::default() }
    };
    assert_eq!(collapsed(filtered(&["GC Thread#0"], &[])), "[GC Thread#0 tid=102];G1ParTask::work 4\n");
    assert_eq!(
        collapsed(filtered(&["demo/*"], &["*HashMap*"])),
        "[main tid=101];demo/App.main;write;sys_write_[k] 2\n"
    );
    assert!(has_visible_samples(&profile(), &filtered(&["*.put"], &[])));
    assert!(has_visible_samples(&profile(), &filtered(&["byte[]"], &[])));
    assert!(!has_visible_samples(&profile(), &filtered(&["put"], &[])));
}

#[test]
fn text_report() {
    assert_snapshot!(text(
        &profile(),
        Format::Text,
        &View { traces: 2, flat: usize::MAX, ..View::default() }
    ));
}

#[test]
fn legacy_text_report() {
    assert_snapshot!(text(&profile(), Format::LegacyText, &View { traces: 2, flat: 3, ..View::default() }));
}

#[test]
fn raw_traces() {
    assert_snapshot!(text(&profile(), Format::RawTraces, &View { threads: true, ..View::default() }));
    assert_eq!(text(&Profile::default(), Format::RawTraces, &View::default()), "Total\n");
}

#[test]
fn flame_graph_data() {
    assert_snapshot!(page_data(&profile(), Format::FlameGraph, &View::default()));
}

#[test]
fn tree_data_keeps_narrow_frames() {
    let view = View { event: Some(Event::Cpu), min_width: 20.0, total: true, ..View::default() };
    assert_snapshot!(page_data(&profile(), Format::Tree, &view));
}

#[test]
fn heatmap_data() {
    assert_snapshot!(page_data(
        &profile(),
        Format::Heatmap,
        &View { event: Some(Event::Cpu), ..View::default() }
    ));
}

#[test]
fn awkward_names_stay_in_their_fields() {
    let view = View { threads: true, traces: 1, title: Some(AWKWARD.into()), ..View::default() };
    let profile = fixture::awkward_profile();
    let outputs =
        [Format::Collapsed, Format::Text, Format::RawTraces].map(|format| text(&profile, format, &view));
    assert_snapshot!(outputs.concat() + &page_data(&profile, Format::FlameGraph, &view));
    assert_eq!(text(&profile, Format::FlameGraph, &view).matches("</script>").count(), 2);
}

/// Printable bytes as they are and the others in hex, so that a change shows where it is.
fn dump(bytes: &[u8]) -> String {
    bytes.chunks(48).map(|line| format!("{}$\n", line.escape_ascii())).collect()
}

#[test]
fn jfr_bytes() {
    assert_snapshot!(dump(&fixture::bytes(&fixture::every_event(), Format::Jfr, &View::default())));
}

#[test]
fn jfr_of_sums_too_large_for_a_chunk_is_refused_at_once() {
    let mut profile = profile();
    profile.series[0].samples[0].count = 1 << 40;
    let mut written = Vec::new();
    let error = pyrite_formats::write(&profile, Format::Jfr, &View::default(), &mut written).unwrap_err();
    assert!(error.to_string().contains("choose another format") && written.is_empty(), "{error}");
}

#[test]
fn pyroscope_labels() {
    assert_snapshot!(dump(&pyrite_formats::jfr::labels_snapshot(&profile())));
}

#[test]
fn pprof_bytes() {
    let view = View { threads: true, total: true, ..View::default() };
    assert_snapshot!(dump(&fixture::bytes(&profile(), Format::Pprof, &view)));
}

#[test]
fn otlp_bytes() {
    let bytes = fixture::bytes(&profile(), Format::Otlp, &View::default());
    let version = env!("CARGO_PKG_VERSION").as_bytes();
    let at = bytes.windows(version.len()).position(|window| window == version).unwrap();
    assert_snapshot!(dump(&bytes[at + version.len()..]));
}

#[cfg(feature = "convert")]
#[test]
fn speedscope() {
    assert_snapshot!(text(&profile(), Format::Speedscope, &View { total: true, ..View::default() }));
}

#[cfg(feature = "convert")]
#[test]
fn differences() {
    let mut newer = profile();
    newer.series[0].samples.truncate(3);
    newer.series[0].samples[0].count = 30;
    let view = View { event: Some(Event::Cpu), ..View::default() };
    let [collapsed, page] = [Format::Collapsed, Format::FlameGraph].map(|format| {
        let mut output = Vec::new();
        pyrite_formats::write_difference(&profile(), &newer, format, &view, &mut output).unwrap();
        String::from_utf8(output).unwrap()
    });
    assert_snapshot!(collapsed + &data_of(&page));
}

const ALL_FORMATS: &[Format] = &[
    Format::Collapsed,
    Format::Text,
    Format::FlameGraph,
    Format::Tree,
    Format::Heatmap,
    Format::Jfr,
    Format::Pprof,
    Format::Otlp,
    Format::LegacyText,
    Format::RawTraces,
];

#[test]
fn a_deep_stack_needs_no_deep_thread_stack() {
    let mut profile = Profile::default();
    let stack = fixture::stack(&mut profile, &vec![("a/B", "recurse", "()V", FrameKind::Compiled); 20_000]);
    let sample = Sample { stack, count: 1, weight: 1, ..Default::default() };
    profile.series.push(Series { samples: vec![sample], ..Default::default() });
    let write_all = move || {
        for &format in ALL_FORMATS {
            fixture::bytes(&profile, format, &View { traces: 1, flat: 1, ..View::default() });
            fixture::bytes(&Profile::default(), format, &View::default());
        }
        text(&profile, Format::Collapsed, &View::default())
    };
    let collapsed =
        std::thread::Builder::new().stack_size(128 << 10).spawn(write_all).unwrap().join().unwrap();
    assert_eq!(collapsed.split(';').count(), 20_000);
}
