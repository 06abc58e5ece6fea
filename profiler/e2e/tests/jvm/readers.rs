//! What the tests of formats share: our converter, and other people's readers to compare it with.

use std::collections::BTreeMap;

use pyrite_e2e::{Collapsed, Jvm, Launch, Scratch, default_jvm, external_tool, tool};

/// Each of the converter's events, and the JFR types that make it up.
pub const EVENTS: [(&str, &[&str]); 3] = [
    ("--cpu", &["jdk.ExecutionSample"]),
    (
        "--alloc",
        &["jdk.ObjectAllocationInNewTLAB", "jdk.ObjectAllocationOutsideTLAB", "jdk.ObjectAllocationSample"],
    ),
    ("--lock", &["jdk.JavaMonitorEnter", "jdk.ThreadPark"]),
];

/// These programs run for a moment, so they should start quickly.
pub fn briefly(launch: Launch) -> Launch {
    launch.flags(["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"])
}

/// The samples that are in the file. Our stack `[lost]` stands for those that are not, which no other reader counts.
#[track_caller]
pub fn convert(file: &str, options: &[&str]) -> Collapsed {
    let converted = tool("jfrconv").args(options).args(["-o", "collapsed", file, "-"]).succeed();
    Collapsed::parse(&converted.stdout).without_lost()
}

/// Stacks of two frames, the file and the type of event, as the JDK's `RecordingFile` counts them.
#[track_caller]
pub fn count_events(jvm: &Jvm, files: &[&str]) -> Collapsed {
    Collapsed::parse(&briefly(jvm.workload("JfrCounts")).args(files).succeed().stdout)
}

pub fn count_of(counts: &Collapsed, types: &[&str]) -> u64 {
    counts.count_where(|frames| frames.last().is_some_and(|last| types.contains(&last.as_str())))
}

/// Totals by stack, without the suffixes for tiers: the released converter gives a stack those of its first sample.
pub fn totals(profile: &Collapsed) -> BTreeMap<String, u64> {
    let mut totals = BTreeMap::new();
    for (frames, count) in &profile.stacks {
        let names = frames.iter().map(|frame| frame.rsplit_once("_[").map_or(&frame[..], |(name, _)| name));
        // A thread goes by its id: of several names in one chunk, readers take different ones.
        let names = names.map(|name| name.rfind("tid=").map_or(name, |id| &name[id..]));
        // Others do not put markers such as `[truncated]` in brackets, nor escape the `;` in a Rust type.
        let stack = names.collect::<Vec<_>>().join(";").replace(['[', ']'], "").replace(r"\u003b", ";");
        *totals.entry(stack).or_default() += count;
    }
    totals
}

#[track_caller]
pub fn assert_same_totals(ours: &BTreeMap<String, u64>, theirs: &BTreeMap<String, u64>, what: &str) {
    assert!(!ours.is_empty(), "{what}: there are no samples");
    if let Some(stack) = ours.keys().chain(theirs.keys()).find(|&it| ours.get(it) != theirs.get(it)) {
        panic!("{what}: we have {:?} and they have {:?} for {stack}", ours.get(stack), theirs.get(stack));
    }
    eprintln!("{what}: {} in {} equal stacks", ours.values().sum::<u64>(), ours.len());
}

#[track_caller]
pub fn convert_with_released(file: &str, options: &[&str]) -> Collapsed {
    let scratch = Scratch::new();
    let output = scratch.file("released.collapsed");
    let converter = briefly(default_jvm().java()).arg("-jar").arg(external_tool("jfr-converter"));
    converter.args(options).args([file, &output]).succeed();
    Collapsed::read(output)
}
