//! Each CPU engine gives every thread and frame its share, whatever the kernel allows.

use pyrite_e2e::{Collapsed, Launch, Output, default_jvm};

use super::signals::{competitor, obey};
use super::without_capabilities;
use crate::profiling::{asprof, assert_near, printed, profile};

fn shares(habits: &[&str]) -> Launch {
    default_jvm().workload("Shares").args(habits)
}

/// The time that the profile gives a habit, over the time that its threads' clocks show.
fn sampled_part(habit: &str, (stacks, output): &(Collapsed, Output)) -> f64 {
    stacks.count(&format!("Shares.{habit}")) as f64 / printed(&output.stdout, habit) as f64
}

#[test]
fn timers_give_brief_and_bursty_threads_their_share() {
    for event in ["itimer", "ctimer"] {
        let habits = ["steady", "bursts", "brief"];
        let result = profile(shares(&habits), &format!("event={event},total"));
        for habit in habits {
            assert_near(sampled_part(habit, &result), 1.0, 0.25, format!("{event}, {habit}: {}", result.0));
        }
        assert!(!result.1.stdout.contains("could not be recorded"), "{}", result.1);
    }
}

#[test]
fn a_thread_that_works_between_the_ticks_is_sampled() {
    let result = profile(shares(&["punctual"]).wrapped_in(["taskset", "-c", "0"]), "event=itimer,total");
    assert_near(sampled_part("punctual", &result), 0.85, 0.25, &result.0);
    assert!(!result.1.stdout.contains("could not be recorded"), "{}", result.1);
}

/// The kernel gives a whole process's signal to any thread that will take it.
#[test]
fn the_time_of_a_thread_that_blocks_signals_is_lost_and_not_charged_to_another() {
    for event in ["itimer", "cpu"] {
        let mut app = competitor();
        asprof(&app, &["start", "-e", event, "-i", "1ms"]);
        obey(&mut app, "block");
        let stacks = Collapsed::parse(&asprof(&app, &["stop", "-o", "collapsed"]).stdout);
        assert!(stacks.count("JLI_Launch") < 50, "{stacks}");
        assert!(printed(&asprof(&app, &["metrics"]).stdout, "samples_skipped_total") > 10, "{event}");
        app.finish().assert_success();
    }
}

#[test]
fn system_time_goes_to_its_frames_without_access_to_the_kernel() {
    let result = profile(without_capabilities(shares(&["steady", "system"])), "total");
    for habit in ["steady", "system"] {
        assert_near(sampled_part(habit, &result), 1.0, 0.1, &result.0);
    }
    let (stacks, _) = result;
    // From glibc 2.41 on, `read` calls helpers of its own, and is no longer the leaf.
    let in_read = stacks.count_where(|frames| frames.iter().any(|frame| frame == "read"));
    assert!(in_read > stacks.count("Shares.system") / 2, "{stacks}");
}

#[test]
fn timers_leave_system_time_out_when_asked() {
    let result = profile(shares(&["steady", "system"]), "event=ctimer,alluser,total");
    assert!(sampled_part("steady", &result) > 0.75 && sampled_part("system", &result) < 0.3, "{}", result.0);
}

#[test]
fn threads_are_sampled_when_no_timer_can_be_had() {
    let launch = shares(&["steady", "steady"]).wrapped_in(["prlimit", "--sigpending=0"]);
    let result = profile(launch, "event=ctimer,total");
    assert!((0.4..1.1).contains(&sampled_part("steady", &result)), "{}", result.0);
}

#[test]
fn every_cpu_engine_keeps_to_the_target_cpu() {
    for event in ["cpu", "ctimer", "itimer"] {
        let on_cpu_0 = |target: u32| {
            let launch = default_jvm().workload("Split").arg("100").wrapped_in(["taskset", "-c", "0"]);
            profile(launch, &format!("event={event},interval=1ms,target-cpu={target}")).0.total()
        };
        assert!(on_cpu_0(0) > 50 && on_cpu_0(1) == 0, "{event}");
    }
    let refusal = |options: &str| default_jvm().workload("Hello").agent(options).succeed().stdout;
    assert!(refusal("start,event=ctimer,target-cpu=9999").contains("no CPU 9999"));
}
