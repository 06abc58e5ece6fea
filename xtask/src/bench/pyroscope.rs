//! What pyroscope.jar costs: its size, its share of a JVM's start and exit, and a label scope.

use std::fs::File;
use std::io::{self, Write};
use std::net::TcpListener;
use std::path::Path;

use anyhow::{Result, bail};
use xshell::cmd;

use super::{Setup, compare, goal};
use crate::provision::pins;

const JAR: &str = "pyroscope.jar";
const ROUNDS: usize = 31;

pub fn run(setup: &Setup) -> Result<()> {
    let (sh, jar, work) = (setup.project.shell()?, setup.stage.join(JAR), &setup.work);
    let classes = setup.workloads(&["Hello", "LabelCost"])?;
    let jdk = setup.jdk(pins::MAIN_JDK)?;
    let java = jdk.join("bin/java");
    sh.change_dir(work);
    // System properties win over whatever server the caller's environment names.
    let server = format!("http://127.0.0.1:{}", start_receiver()?);
    let agent = [
        format!("-javaagent:{}", jar.display()),
        format!("-Dpyroscope.adhoc.server.address={server}"),
        format!("-Dpyroscope.tmp.dir={}", work.display()),
        "-Dpyroscope.application.name=bench".to_owned(),
        "-Dpyroscope.log.level=warn".to_owned(),
    ];
    let agent = &agent;
    // Any Java agent makes the JVM load the instrumentation classes and rebuild its module graph.
    sh.write_file("empty.mf", "Premain-Class: Hello\n")?;
    cmd!(sh, "{jdk}/bin/jar cfm empty.jar empty.mf").quiet().run()?;

    let [plain, idle, profiled] = compare(
        ROUNDS,
        [
            cmd!(sh, "{java} -cp {classes} Hello"),
            cmd!(sh, "{java} -javaagent:empty.jar -cp {classes} Hello"),
            cmd!(sh, "{java} {agent...} -cp {classes} Hello"),
        ],
    )?;
    println!("A hello world on JDK {}, from launch to exit, median of {ROUNDS}", pins::MAIN_JDK);
    for (name, cost) in [("no agent", plain), ("an empty Java agent", idle), (JAR, profiled)] {
        println!("  {name:<24} {:>6.1} ms {:>5.0} MiB", cost.seconds * 1e3, cost.peak_mebibytes);
    }
    goal("ms that the agent adds, its last upload included", (profiled.seconds - plain.seconds) * 1e3, 60.0);

    println!("  of which any Java agent adds {:.1}", (idle.seconds - plain.seconds) * 1e3);

    let costs = cmd!(sh, "{java} {agent...} -cp {classes} LabelCost").read()?;
    let [kept, made] = costs.lines().collect::<Vec<_>>()[..] else { bail!("LabelCost printed {costs}") };
    goal("ns for a label scope", kept.parse()?, 100.0);
    goal("ns for a label scope whose set is made each time", made.parse()?, 100.0);

    let released = setup.project.root.join("release/dist").join(JAR);
    [jar, released].iter().filter(|jar| jar.exists()).try_for_each(|jar| describe(setup, jar))
}

fn describe(setup: &Setup, jar: &Path) -> Result<()> {
    let archive = zip::ZipArchive::new(File::open(jar)?)?;
    let names = archive.file_names().collect::<Result<Vec<_>, _>>()?;
    let count = |test: fn(&str) -> bool| names.iter().filter(|name| test(name)).count();
    let libraries = count(|name| name.contains("libasyncProfiler"));
    let megabytes = jar.metadata()?.len() as f64 / 1e6;
    if libraries == setup.project.targets.platforms(&["all".to_owned()])?.len() {
        goal(&format!("MB of {}", jar.display()), megabytes, 6.0);
    } else {
        println!(
            "{}: {megabytes:.2} MB with {libraries} of the platforms; `release` makes the whole one",
            jar.display()
        );
    }
    let foreign = count(|name| name.ends_with(".class") && !name.starts_with("io/pyroscope/"));
    goal("its classes outside io.pyroscope", foreign as f64, 0.0);
    Ok(())
}

/// Says yes to every upload, on loopback.
fn start_receiver() -> Result<u16> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let port = listener.local_addr()?.port();
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let answered = client.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n");
            let _ = answered.and_then(|()| io::copy(&mut client, &mut io::sink()));
        }
    });
    Ok(port)
}
