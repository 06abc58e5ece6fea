//! From JDK 26 on, a method id is no pointer. The checked library can treat those of JDK 25 likewise.

use pyrite_e2e::{Collapsed, Launch, Output, Scratch, jvm, setting};

fn profile(workload: impl FnOnce(&pyrite_e2e::Jvm) -> Launch, options: &str) -> (Collapsed, Output) {
    let scratch = Scratch::new();
    let (file, library) = (scratch.file("profile.collapsed"), setting("checked-library").unwrap());
    let launch = workload(&jvm(25)).flag(format!("-agentpath:{library}=start,{options},file={file}"));
    let output = launch.env("PYRITE_OPAQUE_METHOD_IDS", "true").env("PYRITE_TRUE_READS", "true").succeed();
    assert!(!output.stdout.contains("[WARN]"), "{output}");
    (Collapsed::read(file), output)
}

#[test]
fn lock_sees_concurrent_locks() {
    let (stacks, _) = profile(|jvm| jvm.workload("Locks").args(["platform", "20"]), "lock=0");
    assert!(
        stacks.count("Locks.reentrant") > 0 && stacks.leaf_count("ReentrantLock$FairSync") > 0,
        "{stacks}"
    );
}

#[test]
fn tlab_names_classes() {
    let (stacks, _) = profile(|jvm| jvm.workload("Allocations").arg("64"), "alloc=64k,tlab");
    assert!(stacks.leaf_count("byte[]_[") > 10, "{stacks}");
}

#[test]
fn the_collector_joins_the_jvm_only_to_name_ids() {
    let joins = |options: &str| {
        let (stacks, output) =
            profile(|jvm| jvm.workload("Split").flag("-Xlog:os+thread").arg("1000"), options);
        assert!(stacks.count("Split.sixty") > 100, "{stacks}");
        output.stdout.matches("Thread attached").count()
    };
    // Here the names come from ids, which also shows that those are opaque.
    let with_ids = joins("interval=1ms,features=agct");
    let without = joins("interval=1ms");
    assert!(without <= 2 && with_ids > without, "{without} times, and {with_ids} with ids");
}
