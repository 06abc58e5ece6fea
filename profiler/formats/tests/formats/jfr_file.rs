use std::cell::RefCell;
use std::io;
use std::rc::Rc;

use pyrite_formats::jfr::{JfrOptions, JfrWriter, Storage};
use pyrite_formats::model::*;
use pyrite_formats::read::{self, ReadOptions};
use pyrite_formats::{Format, View};

use crate::jfr_reader::sums;
use crate::readers::open;
use pyrite_formats::testing::fixture::{self, MILLI, text};

/// A disk that can be full, and that keeps what a kill at any moment would have left.
#[derive(Default)]
struct DiskState {
    bytes: Vec<u8>,
    capacity: Option<usize>,
    history: Vec<Vec<u8>>,
}

#[derive(Clone, Default)]
pub struct Disk(Rc<RefCell<DiskState>>);

impl Disk {
    pub fn bytes(&self) -> Vec<u8> {
        self.0.borrow().bytes.clone()
    }

    fn start(&self, second: u64, options: JfrOptions) -> JfrWriter<Disk> {
        JfrWriter::start(self.clone(), window(second).start_nanos, &Environment::default(), options).unwrap()
    }
}

impl Storage for Disk {
    fn length(&mut self) -> io::Result<u64> {
        Ok(self.0.borrow().bytes.len() as u64)
    }

    fn read_at(&mut self, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
        bytes.copy_from_slice(&self.0.borrow().bytes[offset as usize..][..bytes.len()]);
        Ok(())
    }

    fn write_at(&mut self, offset: u64, mut bytes: &[u8]) -> io::Result<()> {
        let (disk, mut at) = (&mut *self.0.borrow_mut(), offset as usize);
        while !bytes.is_empty() {
            let (page, rest) = bytes.split_at(bytes.len().min(4096 - at % 4096));
            let end = at + page.len();
            if disk.capacity.is_some_and(|capacity| end > capacity) {
                return Err(io::ErrorKind::StorageFull.into());
            }
            disk.bytes.resize(disk.bytes.len().max(end), 0);
            disk.bytes[at..end].copy_from_slice(page);
            disk.history.push(disk.bytes.clone());
            (at, bytes) = (end, rest);
        }
        Ok(())
    }

    fn truncate(&mut self, length: u64) -> io::Result<()> {
        self.0.borrow_mut().bytes.truncate(length as usize);
        Ok(())
    }
}

/// A second with 500 samples of a stack that every window has, and 500 of one of its own.
fn window(second: u64) -> Profile {
    let mut profile = Profile {
        start_nanos: (1_700_000_000 + second) * 1000 * MILLI,
        duration_nanos: 1000 * MILLI,
        ..Profile::default()
    };
    profile.threads.push(Thread { os_id: 5, name: "main".into(), java_id: Some(1) });
    let samples = [format!("only{second}"), "always".into()].map(|name| {
        let stack = fixture::stack(&mut profile, &[("a/B", &name, "()V", FrameKind::Compiled)]);
        Sample { stack, thread: Some(ThreadId(0)), count: 500, weight: 500 * MILLI, ..Sample::default() }
    });
    profile.series.push(Series {
        name: "cpu".into(),
        interval: MILLI,
        samples: samples.into(),
        ..Series::default()
    });
    profile
}

fn stacks(bytes: &[u8]) -> String {
    text(&open(bytes).profile, Format::Collapsed, &View::default())
}

/// The size of each chunk. Every byte of the file must be in one.
fn chunks(mut bytes: &[u8]) -> Vec<usize> {
    let mut sizes = Vec::new();
    while !bytes.is_empty() {
        assert!(bytes.starts_with(b"FLR\0"));
        sizes.push(u64::from_be_bytes(bytes[8..16].try_into().unwrap()) as usize);
        bytes = &bytes[sizes[sizes.len() - 1]..];
    }
    sizes
}

fn occurrences(bytes: &[u8], text: &str) -> usize {
    bytes.windows(text.len()).filter(|window| *window == text.as_bytes()).count()
}

#[test]
fn the_file_is_whole_after_every_page_that_is_written() {
    let disk = Disk::default();
    let mut writer = disk.start(0, JfrOptions::default());
    for second in 0..3 {
        disk.0.borrow_mut().history.clear();
        writer.append(&window(second)).unwrap();
        if second == 1 {
            writer.close_chunk().unwrap();
        }
        let mut counts = Vec::new();
        for state in &disk.0.borrow().history {
            chunks(state);
            let reading = open(state);
            assert!(
                reading.warnings.is_empty()
                    && reading.profile.methods.iter().all(|method| method.owner == "a/B")
            );
            counts.push(sums(&reading.profile).first().map_or(0, |sum| sum.0));
        }
        counts.dedup();
        assert_eq!(counts, [second * 1000, second * 1000 + 1000]);
    }
}

#[test]
fn a_chunk_names_each_method_once_until_it_is_closed() {
    let disk = Disk::default();
    let mut writer = disk.start(0, JfrOptions::default());
    (0..3).for_each(|second| writer.append(&window(second)).unwrap());
    assert_eq!(occurrences(&disk.bytes(), "always"), 1);
    writer.close_chunk().unwrap();
    assert_eq!(occurrences(&disk.bytes(), "always"), 2);
    assert_eq!(stacks(&disk.bytes()), "a/B.always 1500\na/B.only0 500\na/B.only1 500\na/B.only2 500\n");
    assert_eq!(open(&disk.bytes()).profile.duration_nanos, 3000 * MILLI);
}

#[test]
fn chunks_end_by_size_or_by_time() {
    let unlimited = JfrOptions { chunk_size: 0, chunk_nanos: 0, ..JfrOptions::default() };
    let limits = [
        (unlimited, 1),
        (JfrOptions { chunk_size: 1, ..unlimited }, 4),
        (JfrOptions { chunk_nanos: 2000 * MILLI, ..unlimited }, 2),
    ];
    for (options, expected) in limits {
        let disk = Disk::default();
        let mut writer = disk.start(0, options);
        (0..4).for_each(|second| writer.append(&window(second)).unwrap());
        assert_eq!(chunks(&disk.bytes()).len(), expected);
        assert_eq!(sums(&open(&disk.bytes()).profile), [(4000, 4000 * MILLI)]);
    }
}

#[test]
fn a_full_disk_spoils_nothing_and_the_append_can_be_repeated() {
    let disk = Disk::default();
    let mut writer = disk.start(0, JfrOptions::default());
    writer.append(&window(0)).unwrap();
    let before = disk.bytes();
    disk.0.borrow_mut().capacity = Some(before.len());
    assert_eq!(writer.append(&window(1)).unwrap_err().kind(), io::ErrorKind::StorageFull);
    assert_eq!(disk.bytes(), before);
    disk.0.borrow_mut().capacity = None;
    writer.append(&window(1)).unwrap();
    writer.close_chunk().unwrap();
    assert_eq!(stacks(&disk.bytes()), "a/B.always 1000\na/B.only0 500\na/B.only1 500\n");
}

#[test]
fn resuming_keeps_whole_chunks_and_refuses_other_files() {
    let disk = Disk::default();
    disk.start(0, JfrOptions::default()).append(&window(0)).unwrap();
    disk.0.borrow_mut().bytes.extend(b"FLR\0\0\x02\0\0\0\0\0\0\x40\0\0\0 an unfinished chunk");
    disk.start(5, JfrOptions::default()).append(&window(5)).unwrap();
    assert_eq!(stacks(&disk.bytes()), "a/B.always 1000\na/B.only0 500\na/B.only5 500\n");

    disk.0.borrow_mut().bytes = b"my notes".into();
    assert!(JfrWriter::start(disk.clone(), 0, &Environment::default(), JfrOptions::default()).is_err());
    assert_eq!(disk.bytes(), b"my notes");
}

#[test]
fn a_cut_file_gives_the_samples_before_the_cut() {
    let disk = Disk::default();
    let mut writer = disk.start(0, JfrOptions::default());
    (0..3).for_each(|second| writer.append(&window(second)).unwrap());
    let bytes = disk.bytes();
    let cut = bytes.windows(5).position(|window| window == b"only2").unwrap();
    let reading = open(&bytes[..cut]);
    assert_eq!(
        reading.warnings,
        [format!("the recording is cut off at byte {cut}; all that is whole was read")]
    );
    assert_eq!(stacks(&bytes[..cut]), "a/B.always 1000\na/B.only0 500\na/B.only1 500\n");
}

#[test]
fn two_java_threads_with_one_native_id_stay_apart() {
    let disk = Disk::default();
    let mut writer = disk.start(0, JfrOptions::default());
    let mut later = window(0);
    later.threads[0] = Thread { os_id: 5, name: "successor".into(), java_id: Some(2) };
    [window(0), later].iter().for_each(|profile| writer.append(profile).unwrap());
    let reading =
        read::read(&disk.bytes()[..], &ReadOptions { threads: true, ..ReadOptions::default() }).unwrap();
    let threads: Vec<_> =
        reading.profile.threads.iter().map(|thread| (thread.os_id, thread.name.as_str())).collect();
    assert_eq!(threads, [(5, "main"), (5, "successor")]);
}

#[test]
fn a_thread_keeps_its_name_when_a_later_window_lacks_it() {
    let disk = Disk::default();
    let mut writer = disk.start(0, JfrOptions::default());
    for (os_id, name) in [(5, "worker"), (5, ""), (6, "")] {
        let threads = vec![Thread { os_id, name: name.into(), java_id: None }];
        writer.append(&Profile { threads, ..window(0) }).unwrap();
    }
    let reading =
        read::read(&disk.bytes()[..], &ReadOptions { threads: true, ..ReadOptions::default() }).unwrap();
    let names: Vec<_> = reading.profile.threads.iter().map(|thread| thread.name.as_str()).collect();
    assert_eq!((names, occurrences(&disk.bytes(), "[tid=6]")), (vec!["worker", ""], 1));
}
