//! The readers of profiles. What they accept goes on to a writer, as in the converter.
//!
//! An input's last three bytes choose the options, and the rest is the file.

use std::io::sink;

use pyrite_formats::read::{self, Moment, ReadOptions, States};
use pyrite_formats::testing::fixture;
use pyrite_formats::{Format, NameStyle, Pattern, Profile, View};

const OUTPUTS: [Format; 10] = [
    Format::Collapsed,
    Format::Text,
    Format::FlameGraph,
    Format::Tree,
    Format::Heatmap,
    Format::Pprof,
    Format::Otlp,
    Format::Speedscope,
    Format::Summary,
    Format::Firefox,
];

fn with_choices(files: impl IntoIterator<Item = Vec<u8>>) -> Vec<Vec<u8>> {
    let choices = [[0, 0, 0], [0x07, 0x0f, 4], [0x0b, 0xf0, 5], [0x43, 0x01, 0x3a], [0x97, 0, 6]];
    files.into_iter().flat_map(|file| choices.map(|choices| [&file[..], &choices].concat())).collect()
}

fn written(format: Format) -> [Vec<u8>; 2] {
    let view = View { threads: true, style: style(true), ..View::default() };
    [fixture::every_event(), fixture::awkward_profile()].map(|it| fixture::bytes(&it, format, &view))
}

fn style(all: bool) -> NameStyle {
    NameStyle { simple: all, norm: all, sig: all, ann: all, lib: all, dot: all, lines: all, bci: all }
}

pub fn jfr_seeds() -> Vec<Vec<u8>> {
    let files = written(Format::Jfr);
    with_choices([files.concat()].into_iter().chain(files))
}

pub fn pprof_seeds() -> Vec<Vec<u8>> {
    with_choices(written(Format::Pprof))
}

pub fn collapsed_seeds() -> Vec<Vec<u8>> {
    let odd = "\u{feff}# note\r\n\"a;b_[k]\"\t0.25\r\n[t tid=1];a.B.c:7 1e3\r\n";
    let utf16 = odd.encode_utf16().flat_map(u16::to_le_bytes).collect();
    with_choices(written(Format::Collapsed).into_iter().chain([odd.into(), utf16]))
}

/// Only the element with the data: the styles and the script would draw nearly all mutations.
pub fn page_seeds() -> Vec<Vec<u8>> {
    let pages = [Format::FlameGraph, Format::Heatmap].into_iter().flat_map(written);
    with_choices(pages.map(|page| {
        let page = String::from_utf8(page).unwrap();
        let data = page.split("<script").find(|element| element.contains(" id=\"pyrite-profile\""));
        let page = format!("<html><script{}", data.unwrap()).into_bytes();
        read::read(&page[..], &ReadOptions::default()).unwrap();
        page
    }))
}

pub fn convert(input: &[u8]) {
    let Some((file, &[reading, viewing, output])) = input.split_last_chunk() else { return };
    let has = |byte: u8, bit: u8| byte >> bit & 1 == 1;
    let options = ReadOptions {
        threads: has(reading, 0),
        positions: has(reading, 1),
        labels: has(reading, 1),
        time_step_nanos: has(reading, 2).then_some(20 * fixture::MILLI),
        leak_tail: has(reading, 3).then_some(0.1),
        from: has(reading, 4).then_some(Moment::AfterStart(fixture::MILLI)),
        to: has(reading, 5).then_some(Moment::BeforeEnd(fixture::MILLI)),
        latency_nanos: has(reading, 6).then_some(fixture::MILLI),
        states: has(reading, 7).then_some(States { runnable: true, ..States::default() }),
        ..ReadOptions::default()
    };
    let Ok(read::Reading { mut profile, title, .. }) = read::read(file, &options) else { return };
    let steps: [fn(&mut Profile); 4] = [
        read::classify,
        |profile| _ = read::make_comparable(&mut profile.clone(), profile),
        |profile| read::coarsen(profile, 10.0),
        |profile| *profile = read::merge(vec![profile.clone(), profile.clone()]),
    ];
    (4..).zip(steps).filter(|&(bit, _)| has(viewing, bit)).for_each(|(_, step)| step(&mut profile));
    if has(output, 3) {
        read::mix_series(&mut profile);
    }
    let view = View {
        threads: has(viewing, 0),
        total: has(viewing, 1),
        reverse: has(viewing, 2),
        style: style(has(viewing, 3)),
        exclude: has(output, 4).then(|| Pattern::wildcard("*work")).into_iter().collect(),
        title,
        traces: 9,
        flat: 9,
        ..View::default()
    };
    match OUTPUTS[usize::from(output) % OUTPUTS.len()] {
        format @ (Format::Collapsed | Format::FlameGraph | Format::Summary) if has(output, 5) => {
            pyrite_formats::write_difference(&profile, &profile, format, &view, sink()).unwrap();
        }
        // It refuses more samples than a browser could hold.
        Format::Firefox => _ = pyrite_formats::write(&profile, Format::Firefox, &view, sink()),
        format => pyrite_formats::write(&profile, format, &view, sink()).unwrap(),
    }
}
