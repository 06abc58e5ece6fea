//! What pyroscope.jar costs: its size, its share of a JVM's start and exit, and a label scope.

use std::fs::File;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Result, bail};
use pyrite_e2e::{Receiver, with_only_loopback};
use xshell::cmd;

use super::{Setup, goal, measure, median};
use crate::provision::jdk::Jdk;
use crate::provision::{maven, pins};
use crate::{files, jars};

const JAR: &str = "pyroscope.jar";
const ROUNDS: usize = 31;
/// The folder that the agent keeps its library in.
const DEPLOYED: &str = "tmp";

pub fn run(setup: &Setup) -> Result<()> {
    let (sh, jar, work) = (setup.project.shell()?, setup.stage.join(JAR), &setup.work);
    let classes = setup.workloads(&["LabelCost"])?;
    let jdk = setup.jdk(pins::MAIN_JDK)?;
    let java = jdk.join("bin/java");
    let hello = setup.project.root.join("profiler/e2e/workloads/Hello.java");
    let compiler = Jdk::compiler(&setup.project.cache)?;
    jars::javac(setup.project, &compiler, jars::java_8(&compiler), &[hello], &classes)?;
    sh.change_dir(work);
    // Any Java agent makes the JVM load the instrumentation classes and rebuild its module graph.
    sh.write_file("empty.mf", "Premain-Class: Hello\n")?;
    cmd!(sh, "{jdk}/bin/jar cfm empty.jar empty.mf").quiet().run()?;

    let released_agent = maven::jar(&setup.project.cache, pins::PYROSCOPE_AGENT)?;
    for version in [8, pins::MAIN_JDK, 25] {
        let java = setup.jdk(version)?.join("bin/java");
        println!("A hello world on JDK {version}, from launch to exit, median of {ROUNDS}");
        with_only_loopback(|| hello_world(&java, work, &classes, [&jar, &released_agent]))??;
    }

    let server = Receiver::start();
    let agent = agent_flags(&jar, &server, work);
    let costs = cmd!(sh, "{java} {agent...} -cp {classes} LabelCost").read()?;
    let [kept, made] = costs.lines().collect::<Vec<_>>()[..] else { bail!("LabelCost printed {costs}") };
    goal("ns for a label scope", kept.parse()?, 100.0);
    goal("ns for a label scope whose set is made each time", made.parse()?, 100.0);

    let released = setup.project.root.join("release/dist").join(JAR);
    [jar, released].iter().filter(|jar| jar.exists()).try_for_each(|jar| describe(jar))
}

/// System properties win over whatever server the caller's environment names.
fn agent_flags(jar: &Path, server: &Receiver, work: &Path) -> Vec<String> {
    vec![
        format!("-javaagent:{}", jar.display()),
        format!("-Dpyroscope.adhoc.server.address={}", server.url()),
        format!("-Djava.io.tmpdir={}", work.join(DEPLOYED).display()),
        "-Dpyroscope.application.name=bench".to_owned(),
        "-Dpyroscope.log.level=warn".to_owned(),
    ]
}

/// Our time includes the last upload, which the released agent does not make.
fn hello_world(java: &Path, work: &Path, classes: &Path, jars: [&Path; 2]) -> Result<()> {
    let (server, empty) = (Receiver::start(), ["-javaagent:empty.jar".to_owned()]);
    let [ours, theirs] = jars.map(|jar| agent_flags(jar, &server, work));
    let cases = [
        ("no agent", &[][..]),
        ("an empty Java agent", &empty),
        ("first start, which unpacks the library", &ours),
        ("later start", &ours),
        (pins::PYROSCOPE_AGENT, &theirs),
    ];
    let mut millis = cases.map(|_| Vec::new());
    for _ in 0..ROUNDS {
        files::empty_folder(&work.join(DEPLOYED))?;
        for ((_, flags), millis) in cases.iter().zip(&mut millis) {
            let mut command = Command::new(java);
            command.current_dir(work).args(*flags).arg("-cp").arg(classes).arg("Hello").stderr(Stdio::null());
            millis.push(measure(&mut command)?.seconds * 1e3);
        }
    }
    let millis @ [plain, empty, first, later, theirs] = millis.map(median);
    for ((name, _), millis) in cases.iter().zip(millis) {
        println!("  {name:<40} {millis:>6.1} ms {:>+6.1}", millis - plain);
    }
    for (start, millis) in [("first", first), ("later", later)] {
        goal(&format!("ms beyond an empty agent at a {start} start"), millis - empty, 25.0);
        goal("  as a share of the released agent's", (millis - empty) / (theirs - empty), 0.333);
    }
    Ok(())
}

fn describe(jar: &Path) -> Result<()> {
    let archive = zip::ZipArchive::new(File::open(jar)?)?;
    let names = archive.file_names().collect::<Result<Vec<_>, _>>()?;
    let count = |test: fn(&str) -> bool| names.iter().filter(|name| test(name)).count();
    let libraries = count(|name| name.contains("libasyncProfiler"));
    let megabytes = jar.metadata()?.len() as f64 / 1e6;
    println!("{}: {megabytes:.2} MB, with the libraries of {libraries} platforms", jar.display());
    let foreign = count(|name| name.ends_with(".class") && !name.starts_with("io/pyroscope/"));
    goal("its classes outside io.pyroscope", foreign as f64, 0.0);
    Ok(())
}
