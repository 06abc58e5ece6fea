use insta::assert_snapshot;
use pyrite_formats::model::*;
use pyrite_formats::read::{self, ReadOptions};
use pyrite_formats::testing::fixture::{self, MILLI, text};
use pyrite_formats::{Format, Pattern, View, analysis, write_difference};
use pyrite_options::Question;

const SERVICE: &str = "\
java/lang/Thread.run;org/apache/Valve.invoke;com/shop/Api.order;com/shop/Cart.price;java/util/regex/Pattern.compile;java/util/regex/Pattern.expr 500
java/lang/Thread.run;org/apache/Valve.invoke;com/shop/Api.order;com/shop/Cart.price 100
java/lang/Thread.run;org/apache/Valve.invoke;com/shop/Api.list;com/shop/Api$$Lambda/0x10.run;com/shop/Cart.price 50
java/lang/Thread.run;org/apache/Valve.invoke;com/shop/Api.list;com/shop/Json.value;com/shop/Json.array;com/shop/Json.value 150
java/lang/Thread.run;org/apache/Poller.run;sun/nio/ch/EPoll.wait;epoll_wait 100
start_thread;WorkerThread::run;G1ParTask::work 60
start_thread;CompileBroker::compiler_thread_loop;Compile::Optimize 40";

fn collapsed(stacks: &str) -> Profile {
    read::read(stacks.as_bytes(), &ReadOptions::default()).unwrap().profile
}

fn recording() -> Profile {
    let mut profile = fixture::every_event();
    profile.process = Process {
        application: "demo.App".into(),
        pid: 42,
        host: "web1".into(),
        jdk: "21.0.1+12".into(),
        cores: 4,
    };
    profile
}

fn comparison(old: &str, new: &str, view: &View) -> String {
    let mut output = Vec::new();
    write_difference(&collapsed(old), &collapsed(new), Format::Summary, view, &mut output).unwrap();
    String::from_utf8(output).unwrap()
}

fn fails(old: &str, new: &str, same_total: bool) -> bool {
    let view = View { fail_over: Some(0.25), same_total, ..View::default() };
    analysis::compare(&collapsed(old), &collapsed(new), &view).has_failed
}

#[test]
fn overview() {
    let given = View {
        own: vec!["org.apache".into()],
        exclude: vec![Pattern::wildcard("*Json*")],
        ..View::default()
    };
    let all =
        [(collapsed(SERVICE), View::default()), (collapsed(SERVICE), given), (recording(), View::default())];
    assert_snapshot!(all.map(|(profile, view)| text(&profile, Format::Summary, &view)).join("-----\n"));
}

#[test]
fn overview_as_json() {
    let view = View { json: true, event: Some(Event::Cpu), ..View::default() };
    assert_snapshot!(text(&recording(), Format::Summary, &view));
}

#[test]
fn callers_and_callees() {
    let questions = [
        Question::Callers("Cart.price".into()),
        Question::Callers("value".into()),
        Question::Callees("com/shop/Api.*".into()),
        Question::Callees("Shop.Price".into()),
    ];
    let answer = |question| {
        text(&collapsed(SERVICE), Format::Summary, &View { question: Some(question), ..View::default() })
    };
    assert_snapshot!(questions.map(answer).join("-----\n"));
}

#[test]
fn changes() {
    let new = SERVICE
        .replace("expr 500", "expr 1000")
        .replace("value 150", "value 20")
        .replace("Optimize 40", "Optimize 200");
    let view = View { fail_over: Some(0.25), ..View::default() };
    let json = comparison("a.B.c 100", "a.B.c 200", &View { json: true, ..view.clone() });
    assert_snapshot!(
        [comparison(SERVICE, &new, &view), comparison(SERVICE, SERVICE, &view), json].join("-----\n")
    );
}

#[test]
fn the_gate_fails_only_on_growth_beyond_both_the_limit_and_the_noise() {
    assert!(fails("A.a 1000\nA.b 1000", "A.a 1300\nA.b 1000", false));
    assert!(fails("A.a 1000", "A.a 1000\nA.new 50", false));
    assert!(!fails("A.a 10000\nA.b 1000", "A.a 12000\nA.b 1000", false), "within the limit");
    assert!(!fails("A.a 10\nA.b 100", "A.a 25\nA.b 100", false), "within the noise");
    assert!(!fails("A.a 1000\nA.b 1000", "A.a 1000\nA.b 100", false), "another frame got faster");
    let inlining =
        |library: u32| format!("A.a;java/util/A.b {library}\nA.a;java/util/A.c {}", 1000 - library);
    assert!(!fails(&inlining(100), &inlining(500), false), "only a library's frame grew");
    assert!(fails("A.a 900\nio/netty/Loop.run 100", "A.a 900\nio/netty/Loop.run 300", false));
    let longer = ["A.a 1000\nA.b 500", "A.a 3000\nA.b 1500"];
    assert!(fails(longer[0], longer[1], false) && !fails(longer[0], longer[1], true));
}

#[test]
fn the_gate_compares_time_when_the_intervals_differ() {
    let at = |interval: u64| {
        let mut profile = collapsed(&format!("A.a {}", 10_000 * MILLI / interval));
        profile.series[0] = Series { event: Event::Cpu, interval, ..profile.series[0].clone() };
        profile.series[0].samples[0].weight = 10_000 * MILLI;
        profile
    };
    let view = View { fail_over: Some(0.0), ..View::default() };
    assert!(!analysis::compare(&at(10 * MILLI), &at(2 * MILLI), &view).has_failed);
}

#[test]
fn any_profile_fits_fifty_lines_and_six_kilobytes() {
    let long = "\u{4e16}".repeat(400);
    let stacks: String =
        (0..300).map(|index| format!("a/{long}.m{};a/B.{long}{index};a/C.hot 9\n", index % 7)).collect();
    let mut profile = collapsed(&(stacks.replace(";a/C.hot", "") + &stacks));
    profile.process.application = long;
    profile.series = vec![profile.series[0].clone(); 70];
    for question in [None, Some(Question::Callers("hot".into())), Some(Question::Callees("*".into()))] {
        let summary = text(&profile, Format::Summary, &View { question, ..View::default() });
        assert!((10..=50).contains(&summary.lines().count()) && summary.len() <= 6000, "{summary}");
    }
    assert!(!text(&fixture::awkward_profile(), Format::Summary, &View::default()).contains('\r'));
}
