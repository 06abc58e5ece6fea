use pyrite_options::*;
use std::time::Duration;

fn ok(text: &str) -> Arguments {
    parse(text).unwrap_or_else(|error| panic!("{text}: {error}"))
}

#[test]
fn a_launcher_command() {
    let arguments =
        ok("start,quiet,file=/tmp/a.jfr,,EVENT=itimer,interval=10000000,alloc=512k,lock=10ms,log=/l");
    assert_eq!(arguments.action, Some(Action::Start));
    assert_eq!(arguments.output, Some(Output::Jfr));
    assert_eq!(arguments.event.as_deref(), Some("itimer"));
    assert_eq!((arguments.interval, arguments.lock), (Some(10_000_000), Some(10_000_000)));
    assert_eq!(arguments.alloc, Some(524_288));
    assert_eq!(arguments.engine_count(), 3);
    assert_eq!(arguments.given, ["start", "quiet", "file", "event", "interval", "alloc", "lock", "log"]);
    assert!(arguments.warnings.is_empty());
}

#[test]
fn engines_and_their_defaults() {
    assert_eq!(ok(""), Arguments::default());
    assert_eq!(ok("start").event.as_deref(), Some("cpu"));
    assert_eq!(ok("start,event=alloc").event, None);
    assert_eq!(ok("alloc=2m,event=alloc").alloc, Some(2 << 20));
    assert_eq!(ok("alloc=0").alloc, Some(DEFAULT_ALLOC_BYTES));
    assert_eq!(ok("lock=0").lock, Some(0));
    assert_eq!(ok("start,event=cpu,cpu,alloc,lock").engine_count(), 3);
    assert_eq!(ok("start,event=wall,wall=1ms").engine_count(), 1);
    assert_eq!(ok("lock=1s,all").lock, Some(1_000_000_000));
    assert_eq!(ok("trace=a.B.c(I)V:50ms").traces[0].threshold_nanos, 50_000_000);
}

#[test]
fn numbers() {
    for (text, nanos) in
        [("1m", 1_000_000), ("2US", 2000), ("0x10", 16), ("010", 8), ("1k", 1024), ("3 s", 3e9 as u64)]
    {
        assert_eq!(ok(&format!("interval={text}")).interval, Some(nanos), "{text}");
    }
    assert_eq!(ok("loop=1m").loop_every, Some(Deadline::After(Duration::from_secs(60))));
    assert!(ok("loop=100ms").warnings[0].contains("read as minutes"));
    assert_eq!(ok("chunksize=1,chunktime=0").jfr.chunk_size, Some(256 << 10));
    assert_eq!(ok("chunktime=0").jfr.chunk_time, None);
    assert_eq!(ok("jstackdepth=100/10").depth, StackDepth { limit: 100, keep: 10 });
    assert_eq!(ok("filter=120-127;132").thread_filter, Some(vec![120..=127, 132..=132]));
}

#[test]
fn formats() {
    for (text, output) in [
        ("file=a.HTML", Output::FlameGraph),
        ("file=a.folded", Output::Collapsed),
        ("file=a.svg,collapsed", Output::Collapsed),
        ("file=/tmp/asprof.1.2", Output::Text { traces: 100, flat: 200 }),
        ("flat", Output::Text { traces: 0, flat: usize::MAX }),
        ("summary,traces=5,flat=7", Output::Text { traces: 5, flat: 7 }),
        ("collapsed,summary", Output::Collapsed),
        ("summary=json,file=a.json", Output::Summary { json: true }),
        ("callers=Shop.pay", Output::Summary { json: false }),
        ("jfrsync", Output::Jfr),
    ] {
        let arguments = ok(text);
        assert_eq!((arguments.action, arguments.output), (Some(Action::Dump), Some(output)), "{text}");
    }
    assert_eq!(ok("stop").output, None);
}

#[test]
fn errors_name_the_fault_and_reach_the_log() {
    for (text, start) in [
        ("interval=0", "Invalid interval"),
        ("interval=-1", "Invalid interval"),
        ("interval=1.5s", "Invalid interval"),
        ("interval=99999999999999999s", "Invalid interval"),
        ("timeout=x", "Invalid timeout"),
        ("loop=25:00", "Invalid loop duration"),
        ("event=cpu,event=wall", "Duplicate event argument"),
        ("event=", "event must not be empty"),
        ("jstackdepth=0", "jstackdepth must be > 0"),
        ("file=a.svg", "SVG format is obsolete, use .html for FlameGraph"),
        ("minwidth=NaN", "Invalid minwidth"),
        ("perfmap=fold", "Invalid perf map option"),
    ] {
        let error = parse(&format!("{text},log=/l")).unwrap_err();
        assert!(error.to_string().starts_with(start), "{text}: {error}");
        assert_eq!(error.log.target, LogTarget::File("/l".into()));
    }
}

#[test]
fn unknown_keys_warn_and_obsolete_ones_do_not() {
    assert_eq!(ok("start,foo=secret,bar").warnings, ["Unknown argument: foo"]);
    let arguments = ok("safemode=0,framebuf=9,frameBufferSize:9,allkernel,width=1,height=1");
    assert_eq!(arguments, Arguments::default());
}

#[test]
fn commands_of_2017() {
    assert_eq!(ok("start 1 10").action, Some(Action::Start));
    assert_eq!(ok("interval:5,start").interval, Some(5_000_000));
    assert_eq!(ok("interval:1000000,start").interval, Some(1_000_000));
    assert_eq!(ok("duration:9,start").timeout, Some(Deadline::After(Duration::from_secs(9))));
    for (text, action, output, file) in [
        ("dumpRawTraces", Action::Dump, Output::RawTraces, None),
        ("dumpRawTraces:/a=b%", Action::Stop, Output::RawTraces, Some("/a=b%%")),
        ("dumpMethods:/m", Action::Dump, Output::Methods, Some("/m")),
        ("summary", Action::Dump, Output::Counts, None),
        ("summary:/s", Action::Dump, Output::Counts, Some("/s")),
    ] {
        let arguments = ok(text);
        assert_eq!((arguments.action, arguments.output), (Some(action), Some(output)), "{text}");
        assert_eq!(arguments.file.as_deref(), file);
    }
}

#[test]
fn encoded_values_come_back_whole() {
    let text = "a, <b> &amp; 100% é";
    assert_eq!(ok(&format!("title={}", escape_title(text))).title.as_deref(), Some(text));
    assert_eq!(ok(&format!("app={}", percent_encode(text))).app.as_deref(), Some(text));
    let address = "http://me:a,b%2Cc%25d%2Fe@host";
    assert_eq!(ok(&format!("pyroscope={}", escape_address(address))).pyroscope.as_deref(), Some(address));
    assert_eq!(
        ok("pyroscope-set=pyroscope.labels=a=b%2Cc=d").pyroscope_settings,
        [("LABELS".into(), "a=b,c=d".into())]
    );
}

#[test]
fn times_of_day() {
    let remaining = |text, now| Deadline::parse(text).unwrap().remaining(now).as_secs();
    let noon = 12 * 3600;
    assert_eq!(remaining("12:30", noon), 1800);
    assert_eq!(remaining("12:00", noon), 86_400);
    assert_eq!(remaining("08:09:10", noon), 20 * 3600 + 550);
    assert_eq!(remaining("*:00", noon + 60), 3540);
    assert_eq!(remaining("::30", noon + 40), 50);
}

#[test]
fn file_patterns() {
    let context = PatternContext {
        pid: 42,
        time: LocalTime { year: 2026, month: 1, day: 2, hour: 3, minute: 4, second: 5 },
        index: 7,
        variable: &|name| (name == "HOST").then(|| "web%p".to_owned()),
    };
    let expand = |pattern: &str| expand_pattern(pattern, &context);
    assert_eq!(expand("%p-%t-%n-%n{3}-%n{0}"), "42-20260102-030405-7-1-7");
    assert_eq!(expand("%{HOST} %{NONE} %% %é %{ %"), "web%p {NONE} % %é %{ %");
    assert_eq!(expand(&escape_pattern("/a,b/%p")), "/a,b/%p");
}

#[test]
fn no_key_or_flag_is_defined_twice() {
    let mut seen = std::collections::HashSet::new();
    for name in OPTIONS.iter().flat_map(|spec| spec.flags.iter().chain([&spec.key])) {
        assert!(seen.insert(name), "{name}");
    }
}

#[test]
fn an_option_is_honoured_or_refused() {
    assert_eq!(ok("start,event=alloc,interval=1k").alloc, Some(1024));
    assert_eq!(ok("start,event=lock,interval=2ms").lock, Some(2_000_000));
    assert_eq!(ok("start,alloc,cpu,interval=1k").alloc, Some(DEFAULT_ALLOC_BYTES));
    assert_eq!(ok("start,threads=false,live=0"), ok("start"));
    assert_eq!(ok("file=a.pprof").output, Some(Output::Pprof));
    for options in [
        "",
        "event=alloc,interval=1k",
        "live",
        "all,tlab",
        "filter",
        "flat,file=a.json",
        "trace=a.B.c,interval=9",
    ] {
        assert_eq!(ok(&format!("start,{options}")).check_start(), Ok(()), "{options}");
    }
    for (options, start) in [
        ("alloc,lock,interval=1k", "interval"),
        ("alloc=2k,interval=1k", "interval"),
        ("cpu,live", "live"),
        ("tlab", "tlab"),
        ("nostop", "nostop"),
        ("filter=7", "filter"),
        ("event=wall,target-cpu=0", "target-cpu"),
        ("jfrsync,collapsed", "jfrsync"),
        ("loop=1m", "loop"),
        ("app=shop", "app"),
        ("file=a.pb.gz", "Only jfrconv"),
        ("file=a.jfr,exclude=a", "A JFR file"),
        ("pprof,reverse", "reverse"),
        ("collapsed,minwidth=1", "minwidth"),
    ] {
        assert!(
            ok(&format!("start,{options}")).check_start().unwrap_err().to_string().starts_with(start),
            "{options}"
        );
    }
}

#[test]
fn the_rest_of_a_password_with_a_comma_is_not_repeated() {
    let warnings = ok("start,pyroscope=http://me:pass,word@host").warnings;
    assert!(warnings.len() == 1 && !warnings[0].contains("word"), "{warnings:?}");
}
