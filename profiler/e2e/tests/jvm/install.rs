//! `release/install.sh`, against a release on a loopback server.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use pyrite_e2e::{
    Cmd, Collapsed, Output, Receiver, Reply, Scratch, default_jvm, external_tool, library, platform,
    repository, staged, wait_until,
};

/// Serves an archive of the staged product, after `tamper` has seen it.
fn serve(tamper: fn(&mut Vec<u8>)) -> Receiver {
    external_tool("curl");
    let (work, name) = (Scratch::new(), format!("pyrite-9.9.9-{}.tar.gz", platform()));
    let top = work.path().join(name.trim_end_matches(".tar.gz"));
    for (file, folder) in
        [(staged("bin/asprof"), "bin"), (library(), "lib"), (repository().join("LICENSE"), "")]
    {
        fs::create_dir_all(top.join(folder)).unwrap();
        fs::copy(&file, top.join(folder).join(file.file_name().unwrap())).unwrap();
    }
    let script = r#"tar -c "${0%.tar.gz}" | gzip -1 > "$0" && { sha256sum "$0" || shasum -a 256 "$0"; }"#;
    let line = Cmd::new("sh").args(["-c", script, &name]).current_dir(work.path()).succeed().stdout;
    let sums = format!("{}  {}\n{line}", "0".repeat(64), name.replace(".tar", "-debug.tar"));
    let mut archive = fs::read(work.path().join(&name)).unwrap();
    tamper(&mut archive);
    Receiver::with(move |request| {
        Some(match request.path().strip_prefix("/release/") {
            Some("SHA256SUMS") => Reply::status(200).body(sums.clone()),
            Some(file) if file == name => Reply::status(200).body(archive.clone()),
            _ => Reply::status(404),
        })
    })
}

fn install(url: &str, prefix: &str, more: &[&str]) -> Output {
    let script = Cmd::new("sh")
        .args(["-c", r#"umask 077; exec sh "$@""#, "sh"])
        .arg(repository().join("release/install.sh"));
    script.args(["--prefix", prefix, url]).args(more).env("NO_PROXY", "127.0.0.1").run()
}

#[test]
fn the_installed_asprof_profiles_a_jvm_that_survives_an_upgrade() {
    let (server, scratch) = (serve(|_| {}), Scratch::new());
    let (url, prefix) = (format!("{}/release/", server.url()), scratch.file("my tools $HOME"));
    install(&url, &prefix, &[]).assert_success();
    let installed = Path::new(&prefix).join("lib").join(library().file_name().unwrap());
    assert_eq!(installed.metadata().unwrap().permissions().mode() & 0o777, 0o755);
    assert!(Path::new(&prefix).join("share/doc/pyrite/LICENSE").exists());

    let mut app = default_jvm().workload("Smoke").spawn();
    app.wait_for_line("ready");
    let asprof =
        |args: &[&str]| Cmd::new(format!("{prefix}/bin/asprof")).args(args).arg(app.pid_arg()).succeed();
    asprof(&["start"]);
    let loaded = installed.metadata().unwrap().ino();
    install(&url, &prefix, &[]).assert_success();
    assert_ne!(installed.metadata().unwrap().ino(), loaded, "the loaded library was overwritten");
    wait_until("the profile has samples", || {
        (Collapsed::parse(&asprof(&["dump", "-o", "collapsed"]).stdout).count("Smoke.main") > 5).then_some(())
    });
    app.finish().assert_success();
}

#[test]
fn a_bad_download_installs_nothing() {
    let (server, scratch) = (serve(|archive| archive.push(0)), Scratch::new());
    for (path, more, message) in [
        ("/release", &[][..], "does not have the hash"),
        ("/elsewhere", &[], "must name the folder that has SHA256SUMS"),
        ("/release", &["--platform", "linux-sparc"], "lists no archive for linux-sparc"),
    ] {
        let output = install(&(server.url() + path), &scratch.file("prefix"), more);
        assert!(!output.status.success() && output.stderr.contains(message), "{output}");
        assert!(!scratch.path().join("prefix").exists());
    }
}
