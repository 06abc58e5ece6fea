//! TLS and proxies, as the JVM is set up for them.

use std::io::{BufRead, BufReader, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::mpsc;
use std::{io, thread};

use pyrite_e2e::{Process, Receiver, Scratch, default_jvm, jvm};

use super::profiled;

/// An HTTPS server on loopback with a self-signed certificate, which `trust.p12` and `trust.pem` hold.
fn tls_server(tmp: &Scratch) -> (Process, u16) {
    let keytool = |words: &str| {
        let keytool = default_jvm().tool("keytool").current_dir(tmp.path());
        keytool
            .args(["-J-XX:TieredStopAtLevel=1", "-storepass", "changeme", "-alias", "a"])
            .args(words.split(' '))
            .succeed()
    };
    keytool("-genkeypair -keystore key.p12 -keyalg EC -dname CN=test -ext san=ip:127.0.0.1 -ext bc=ca:true");
    keytool("-exportcert -keystore key.p12 -rfc -file trust.pem");
    keytool("-importcert -keystore trust.p12 -noprompt -file trust.pem");
    let keys = [
        format!("-Djavax.net.ssl.keyStore={}", tmp.file("key.p12")),
        "-Djavax.net.ssl.keyStorePassword=changeme".into(),
    ];
    let mut server = default_jvm().workload("TlsReceiver").flags(keys).spawn();
    let port = server.wait_for_line("port ")["port ".len()..].trim().parse().unwrap();
    (server, port)
}

/// A proxy that reports one CONNECT's head, and leads only to the test's own server.
fn tunnel_to(port: u16) -> (u16, mpsc::Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (own_port, (sender, heads)) = (listener.local_addr().unwrap().port(), mpsc::channel());
    thread::spawn(move || {
        let client = listener.accept().unwrap().0;
        let head: Vec<_> =
            BufReader::new(&client).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
        sender.send(head.join("\n")).unwrap();
        let server = TcpStream::connect(("127.0.0.1", port)).unwrap();
        (&client).write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
        thread::scope(|scope| {
            for (mut from, mut to) in [(&client, &server), (&server, &client)] {
                scope.spawn(move || (io::copy(&mut from, &mut to), to.shutdown(Shutdown::Write)));
            }
        });
    });
    (own_port, heads)
}

#[test]
fn https_trusts_what_the_jvm_trusts() {
    let (unused, tmp) = (Receiver::start(), Scratch::new());
    let (mut server, port) = tls_server(&tmp);
    let app = |name: &str| {
        let app = profiled(&jvm(21), "Smoke", &unused, &tmp).env("PYROSCOPE_APPLICATION_NAME", name);
        app.env("PYROSCOPE_SERVER_ADDRESS", format!("https://127.0.0.1:{port}"))
    };
    let trust = [
        format!("-Djavax.net.ssl.trustStore={}", tmp.file("trust.p12")),
        "-Djavax.net.ssl.trustStorePassword=changeme".into(),
    ];

    let mut stranger = app("stranger").spawn();
    assert!(stranger.wait_for_error_line("invalid peer certificate").contains("PYROSCOPE_CA_FILE"));
    stranger.kill();
    let mut misnamed = app("stranger")
        .flags(&trust)
        .env("PYROSCOPE_SERVER_ADDRESS", format!("https://localhost:{port}"))
        .spawn();
    misnamed.wait_for_error_line("not valid for name");
    misnamed.kill();

    let by_file = app("by-file").env("PYROSCOPE_CA_FILE", tmp.file("trust.pem")).spawn();
    server.wait_for_line("/ingest?name=by-file.itimer");
    by_file.kill();

    let (proxy, heads) = tunnel_to(port);
    let proxy = [
        "-Dhttps.proxyHost=127.0.0.1".to_owned(),
        format!("-Dhttps.proxyPort={proxy}"),
        "-Dhttp.nonProxyHosts=".into(),
    ];
    let by_store = app("by-store").flags(&trust).flags(proxy).spawn();
    server.wait_for_line("/ingest?name=by-store.itimer");
    by_store.kill();
    assert!(heads.try_recv().unwrap().starts_with(&format!("CONNECT 127.0.0.1:{port} HTTP/1.1")));
    assert!(!server.finish().stdout.contains("stranger"));
}

#[test]
fn plain_http_goes_through_the_jvms_proxy() {
    let (server, proxy, tmp) = (Receiver::start(), Receiver::start(), Scratch::new());
    profiled(&default_jvm(), "Budget", &server, &tmp)
        .args(["cpu", "100"])
        .flags([
            "-Dhttp.proxyHost=127.0.0.1",
            &format!("-Dhttp.proxyPort={}", proxy.port()),
            "-Dhttp.nonProxyHosts=",
        ])
        .flags(["-Dhttp.proxyUser=u", "-Dhttp.proxyPassword=p"])
        .succeed();
    let request = &proxy.requests()[0];
    assert_eq!(request.path(), format!("{}/ingest", server.url()));
    assert_eq!(request.header("proxy-authorization"), Some("Basic dTpw"));
    assert!(server.requests().is_empty());
}
