use pyrite_formats::jfr::{JfrOptions, JfrWriter};
use pyrite_formats::model::*;
use pyrite_formats::read::{self, Moment, ReadOptions, Source, States};
use pyrite_formats::{Format, NameStyle, View};

use crate::jfr_file::Disk;
use crate::readers::{gzip, open, refusal};
use pyrite_formats::testing::fixture::{self, MILLI, bytes, every_event, text};

fn recording() -> Vec<u8> {
    bytes(&every_event(), Format::Jfr, &View::default())
}

/// The count and the weight of each series.
pub fn sums(profile: &Profile) -> Vec<(u64, u64)> {
    let sum = |series: &Series| {
        series.samples.iter().fold((0, 0), |sum, sample| (sum.0 + sample.count, sum.1 + sample.weight))
    };
    profile.series.iter().map(sum).collect()
}

fn sum_of(source: Source, options: ReadOptions) -> (u64, u64) {
    sums(&read::read(&recording()[..], &ReadOptions { sources: vec![source], ..options }).unwrap().profile)[0]
}

#[test]
fn every_event_comes_back() {
    let (original, reading) = (every_event(), open(&recording()));
    assert_eq!(reading.present.unwrap().len(), 8);
    assert_eq!(
        (reading.profile.start_nanos, reading.profile.duration_nanos),
        (original.start_nanos, original.duration_nanos)
    );
    let cpu = &reading.profile.series[0];
    assert_eq!((cpu.engine.as_str(), cpu.interval, cpu.lost), ("ctimer", 10 * MILLI, 1));
    let style = NameStyle { ann: true, lib: true, lines: true, bci: true, ..NameStyle::default() };
    for series in &reading.profile.series {
        for total in [false, true] {
            let view = View { event: Some(series.event), threads: true, total, style, ..View::default() };
            assert_eq!(
                text(&reading.profile, Format::Collapsed, &view),
                text(&original, Format::Collapsed, &view)
            );
        }
    }
}

#[test]
fn joined_and_gzipped_recordings_add_up() {
    let other = bytes(&fixture::awkward_profile(), Format::Jfr, &View::default());
    let joined = [recording(), other.clone(), recording()].concat();
    assert_eq!(sums(&open(&joined).profile)[0], (27, 270 * MILLI));
    assert_eq!(
        open(&[gzip(&recording()), gzip(&other), gzip(&recording())].concat()).profile,
        open(&joined).profile
    );
}

#[test]
fn ranges_count_from_either_end_or_the_clock() {
    let count = |from, to| sum_of(Source::Cpu, ReadOptions { from, to, ..ReadOptions::default() }).0;
    assert_eq!(count(Some(Moment::AfterStart(50 * MILLI)), Some(Moment::AfterStart(1200 * MILLI))), 7);
    assert_eq!(count(Some(Moment::BeforeEnd(750 * MILLI)), None), 3);
    assert_eq!(count(None, Some(Moment::SinceEpoch(1_700_000_000_020 * MILLI))), 3);
    // The recording began at 22:13:20 UTC, which is past midnight two hours to the east.
    assert_eq!(count(Some(Moment::TimeOfDay((13 * 60 + 21) * 1000 * MILLI, |_| 7200)), None), 7);
}

#[test]
fn leaks_are_blocks_never_freed_before_the_tail() {
    let leaked =
        |tail| sum_of(Source::NativeMemory, ReadOptions { leak_tail: Some(tail), ..ReadOptions::default() });
    assert_eq!((leaked(0.1), leaked(0.0)), ((2, 23), (3, 4023)));
}

/// Each an address, and a time in milliseconds.
type Calls<'a> = &'a [(u64, u64)];

/// The leaks of a recording whose chunks have these blocks, these frees, and so many lost frees.
fn leaks(windows: &[(Calls, Calls, u64)]) -> (Vec<u64>, Vec<String>) {
    let chunks = windows.iter().zip(0..).map(|(&(blocks, frees, lost_frees), index)| {
        let series = |event, events: &[(u64, u64)], lost| {
            let sample = |&(address, millis): &(u64, u64)| Sample {
                // Each window is 10 ms long. A late sample has a time before its window.
                time_nanos: (millis * MILLI).wrapping_sub(index * 10 * MILLI),
                count: 1,
                weight: address,
                detail: Detail::NativeMemory { address, size: address },
                ..Sample::default()
            };
            Series { event, lost, samples: events.iter().map(sample).collect(), ..Series::default() }
        };
        let series = vec![series(Event::Malloc, blocks, 0), series(Event::Free, frees, lost_frees)];
        let start_nanos = (1_700_000_000_000 + index * 10) * MILLI;
        let window = Profile { start_nanos, duration_nanos: 10 * MILLI, series, ..Profile::default() };
        bytes(&window, Format::Jfr, &View::default())
    });
    let options = ReadOptions { leak_tail: Some(0.0), ..ReadOptions::default() };
    let reading = read::read(&chunks.flatten().collect::<Vec<_>>()[..], &options).unwrap();
    assert_eq!(reading.profile.series.len(), 1);
    (reading.profile.series[0].samples.iter().map(|sample| sample.weight).collect(), reading.warnings)
}

#[test]
fn a_free_finds_its_block_across_the_end_of_a_chunk() {
    let (leaked, warnings) = leaks(&[(&[(32, 9)], &[(16, 8)], 0), (&[(16, 7), (48, 12)], &[(32, 5)], 0)]);
    assert_eq!((leaked, warnings), (vec![32, 48], vec![]));
}

#[test]
fn a_block_whose_free_may_have_been_lost_is_no_leak() {
    let (leaked, warnings) = leaks(&[(&[(16, 1), (32, 2)], &[], 1), (&[(48, 12)], &[], 0)]);
    assert_eq!(leaked, [48]);
    assert!(warnings[0].starts_with("frees were lost, so 2 blocks"), "{warnings:?}");
}

#[test]
fn states_and_spans_filter_samples() {
    let sleeping = Some(States { sleeping: true, ..States::default() });
    assert_eq!(
        sum_of(Source::Wall, ReadOptions { states: sleeping, ..ReadOptions::default() }),
        (7, 350 * MILLI)
    );
    assert_eq!(
        sum_of(Source::Cpu, ReadOptions { tag: Some("warm-up".into()), ..ReadOptions::default() }).0,
        4
    );
    assert_eq!(sum_of(Source::Cpu, ReadOptions { tag: Some("other".into()), ..ReadOptions::default() }).0, 0);
    assert_eq!(
        sum_of(Source::Cpu, ReadOptions { latency_nanos: Some(100 * MILLI), ..ReadOptions::default() }).0,
        2
    );
}

#[test]
fn a_batch_of_wall_samples_is_spread_over_its_time() {
    let (thread, millis) = (Some(ThreadId(0)), |count: u64| count * MILLI);
    let batch =
        Sample { thread, count: 30, weight: millis(1500), detail: Detail::Sleeping, ..Sample::default() };
    let samples = vec![batch, Sample { time_nanos: millis(1900), count: 1, weight: millis(50), ..batch }];
    let span = NoteKind::Span { duration_nanos: millis(500), thread, tag: "slow".into() };
    let profile = Profile {
        series: vec![Series { event: Event::Wall, interval: millis(50), samples, ..Series::default() }],
        notes: vec![Note { time_nanos: millis(1025), kind: span }],
        ..fixture::profile()
    };
    let recording = bytes(&profile, Format::Jfr, &View::default());
    let read = |options| read::read(&recording[..], &options).unwrap().profile;
    let ten = [(10, millis(500))];
    assert_eq!(sums(&read(ReadOptions { tag: Some("slow".into()), ..ReadOptions::default() })), ten);

    let [from, to] = ["525", "1025"].map(|time| Moment::parse(time, |_| 0));
    assert_eq!(sums(&read(ReadOptions { from, to, ..ReadOptions::default() })), ten);
    let heatmap = read(ReadOptions { time_step_nanos: Some(millis(500)), ..ReadOptions::default() });
    let mut cells: Vec<_> =
        heatmap.series[0].samples.iter().map(|it| (it.time_nanos / MILLI, it.count)).collect();
    cells.sort_unstable();
    assert_eq!(cells, [(0, 10), (500, 10), (1000, 10), (1500, 1)]);
}

#[test]
fn a_whole_recording_is_read_after_one_that_was_cut_off() {
    let (whole, other) = (recording(), bytes(&fixture::profile(), Format::Jfr, &View::default()));
    for kept in [100, other.len() / 2, other.len() - 40, other.len() - 1] {
        let reading = open(&[&other[..kept], &whole].concat());
        assert!(reading.warnings[0].starts_with(&format!("the recording is cut off at byte {kept};")));
        assert_eq!(sums(&reading.profile).last(), sums(&open(&whole).profile).last());
    }
}

/// async-profiler 2 wrote both as execution samples, and had no state to tell them apart.
#[test]
fn an_old_profilers_samples_are_of_the_recorded_event() {
    let written = |event, name: &str, details: &[Detail]| {
        let samples =
            details.iter().map(|&detail| Sample { count: 1, detail, ..Sample::default() }).collect();
        let series = Series { event, name: name.into(), interval: 10 * MILLI, samples, ..Series::default() };
        let (disk, options) = (Disk::default(), JfrOptions { batch_wall: false, ..JfrOptions::default() });
        let profile = Profile { series: vec![series], ..fixture::profile() };
        let mut writer =
            JfrWriter::start(disk.clone(), profile.start_nanos, &Environment::default(), options).unwrap();
        writer.append(&profile).unwrap();
        let mut bytes = disk.bytes();
        while let Some(at) = bytes.windows(13).position(|word| word == b"STATE_DEFAULT") {
            bytes[at..][..13].copy_from_slice(b"STATE_UNKNOWN");
        }
        bytes
    };
    let read = |bytes: &[u8], sources: &[Source]| {
        let reading =
            read::read(bytes, &ReadOptions { sources: sources.into(), ..ReadOptions::default() }).unwrap();
        reading.sources.into_iter().zip(sums(&reading.profile)).collect::<Vec<_>>()
    };
    let wall = written(Event::Wall, "wall", &[Detail::Runnable, Detail::Sleeping, Detail::Sleeping]);
    assert_eq!(read(&wall, &[]), [(Source::Wall, (3, 30 * MILLI))]);
    assert_eq!(read(&wall, &[Source::Cpu]), [(Source::Cpu, (1, 10 * MILLI))]);
    let cpu = written(Event::Cpu, "cpu", &[Detail::None; 2]);
    assert_eq!(read(&cpu, &[]), [(Source::Cpu, (2, 20 * MILLI))]);
    assert_eq!(read(&cpu, &[Source::Wall]), []);
}

#[test]
fn bad_recordings_name_the_byte() {
    let good = recording();
    let patched = |at: usize, patch: &[u8]| [&good[..at], patch, &good[at + patch.len()..]].concat();
    assert!(refusal(&patched(8, &[1])).starts_with("byte 8: a chunk is larger than the limit"));
    assert!(refusal(&patched(5, &[9])).starts_with("byte 4: the JFR version"));
    assert!(refusal(&patched(68, &[0, 0])).starts_with("byte 68: a record's size"));
    assert!(
        refusal(&[&good[..], b"oops"].concat())
            .starts_with(&format!("byte {}: a chunk should begin", good.len()))
    );
    for length in [10, 100, good.len() - 1] {
        assert!(refusal(&good[..length]).contains("cut off before any sample is whole"));
    }
}
