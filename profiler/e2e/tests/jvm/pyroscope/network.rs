//! TLS and proxies, as the JVM is set up for them.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::mpsc;
use std::{io, thread};

use pyrite_e2e::{Launch, Process, Receiver, Reply, Scratch, default_jvm, jvm};

use super::profiled;

/// HTTPS in front of a receiver, with a self-signed certificate.
pub struct Tls {
    port: u16,
    keys: Scratch,
    _relay: Process,
}

impl Tls {
    pub fn before(server: &Receiver) -> Self {
        let keys = Scratch::new();
        for words in [
            "-genkeypair -keystore key.p12 -keyalg EC -dname CN=test -ext san=ip:127.0.0.1 -ext bc=ca:true",
            "-exportcert -keystore key.p12 -rfc -file trust.pem",
            "-importcert -keystore trust.p12 -noprompt -file trust.pem",
        ] {
            let keytool = default_jvm().tool("keytool").current_dir(keys.path());
            let common = ["-J-XX:TieredStopAtLevel=1", "-storepass", "changeme", "-alias", "a"];
            keytool.args(common).args(words.split(' ')).succeed();
        }
        let relay = default_jvm().workload("TlsRelay").arg(server.port().to_string());
        let mut relay = with_store(relay, "keyStore", &keys.file("key.p12")).spawn();
        let port = relay.wait_for_line("port ")["port ".len()..].trim().parse().unwrap();
        Self { port, keys, _relay: relay }
    }

    fn addressed_by(&self, app: Launch) -> Launch {
        app.env("PYROSCOPE_SERVER_ADDRESS", format!("https://127.0.0.1:{}", self.port))
    }

    pub fn trusted_by(&self, app: Launch) -> Launch {
        with_store(self.addressed_by(app), "trustStore", &self.keys.file("trust.p12"))
    }

    /// A proxy that reports the head of each CONNECT, and leads only to this server.
    pub fn tunnel(&self) -> (u16, mpsc::Receiver<String>) {
        let (listener, port) = (TcpListener::bind("127.0.0.1:0").unwrap(), self.port);
        let (own_port, (sender, heads)) = (listener.local_addr().unwrap().port(), mpsc::channel());
        thread::spawn(move || {
            for mut client in listener.incoming().flatten() {
                let head: Vec<_> = BufReader::new(&client)
                    .lines()
                    .map_while(Result::ok)
                    .take_while(|line| !line.is_empty())
                    .collect();
                if sender.send(head.join("\n")).is_ok()
                    && client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").is_ok()
                {
                    relay(&client, port);
                }
            }
        });
        (own_port, heads)
    }
}

fn with_store(java: Launch, kind: &str, file: &str) -> Launch {
    java.flags([format!("-Djavax.net.ssl.{kind}={file}"), format!("-Djavax.net.ssl.{kind}Password=changeme")])
}

pub fn with_proxy(app: Launch, scheme: &str, port: u16) -> Launch {
    let proxy = [format!("-D{scheme}.proxyHost=127.0.0.1"), format!("-D{scheme}.proxyPort={port}")];
    app.flags(proxy).flag("-Dhttp.nonProxyHosts=")
}

/// Joins a client to the test's own server, until both are done.
pub fn relay(client: &TcpStream, port: u16) {
    let server = TcpStream::connect(("127.0.0.1", port)).unwrap();
    thread::scope(|scope| {
        for (mut from, mut to) in [(client, &server), (&server, client)] {
            scope.spawn(move || (io::copy(&mut from, &mut to), to.shutdown(Shutdown::Write)));
        }
    });
}

#[test]
fn https_trusts_what_the_jvm_trusts() {
    let (server, tmp) = (Receiver::start(), Scratch::new());
    let tls = Tls::before(&server);
    let app = || tls.addressed_by(profiled(&jvm(21), "Smoke", &server, &tmp));

    let mut stranger = app().spawn();
    assert!(stranger.wait_for_error_line("invalid peer certificate").contains("PYROSCOPE_CA_FILE"));
    stranger.kill();
    let another_name = format!("https://localhost:{}", tls.port);
    let mut misnamed = tls.trusted_by(app()).env("PYROSCOPE_SERVER_ADDRESS", another_name).spawn();
    misnamed.wait_for_error_line("not valid for name");
    misnamed.kill();
    assert!(server.requests().is_empty());

    let by_file = app().env("PYROSCOPE_CA_FILE", tls.keys.file("trust.pem")).spawn();
    server.wait_for(1);
    by_file.kill();
}

#[test]
fn plain_http_goes_through_the_jvms_proxy() {
    let (server, proxy, tmp) = (Receiver::start(), Receiver::start(), Scratch::new());
    with_proxy(profiled(&default_jvm(), "Budget", &server, &tmp), "http", proxy.port())
        .args(["cpu", "100"])
        .flags(["-Dhttp.proxyUser=u", "-Dhttp.proxyPassword=p"])
        .succeed();
    let request = &proxy.requests()[0];
    assert_eq!(request.path(), format!("{}/ingest", server.url()));
    assert_eq!(request.header("proxy-authorization"), Some("Basic dTpw"));
    assert!(server.requests().is_empty());
}

#[test]
fn an_at_sign_in_the_path_does_not_change_the_host() {
    let (server, other, tmp) = (Receiver::start(), Receiver::start(), Scratch::new());
    let path = format!("/team@127.0.0.1:{}", other.port());
    let address = server.url().replace("//", "//me:pa55word@") + &path;
    let launch = profiled(&default_jvm(), "Budget", &server, &tmp).env("PYROSCOPE_SERVER_ADDRESS", address);
    launch.args(["cpu", "100"]).succeed();
    assert!(other.requests().is_empty());
    let request = &server.requests()[0];
    assert_eq!(request.path(), format!("{path}/ingest"));
    assert_eq!(request.header("authorization"), Some("Basic bWU6cGE1NXdvcmQ="));
}

#[test]
fn a_proxy_that_is_given_as_a_url_is_refused_without_its_password() {
    let (server, tmp) = (Receiver::start(), Scratch::new());
    let proxy = format!("-Dhttp.proxyHost=http://me:pa55word@127.0.0.1:{}", server.port());
    let mut app =
        profiled(&default_jvm(), "Smoke", &server, &tmp).flags([&proxy, "-Dhttp.nonProxyHosts="]).spawn();
    let message = app.wait_for_error_line("proxy");
    assert!(message.contains("must be a bare host") && !message.contains("pa55word"), "{message}");
    app.kill();
}

#[test]
fn an_escaped_slash_in_a_password_stays_in_the_password() {
    let server = Receiver::start();
    let address = server.url().replace("//", "//me:pa%2Fss%2Cword@");
    let launch = default_jvm().workload("Budget").args(["cpu", "200"]);
    let output = launch.agent(format!("start,pyroscope={address},app=shop")).succeed();
    assert!(!server.requests().is_empty(), "{output}");
    assert_eq!(server.requests()[0].header("authorization"), Some("Basic bWU6cGEvc3Msd29yZA=="));
}

#[test]
fn a_refusal_that_comes_before_the_body_is_read_is_heard() {
    let (door, tmp) = (std::net::TcpListener::bind("127.0.0.1:0").unwrap(), Scratch::new());
    let url = format!("http://{}", door.local_addr().unwrap());
    let mut app = super::profiled_at(&default_jvm(), "Smoke", &url, &tmp).spawn();
    let (mut connection, _) = door.accept().unwrap();
    connection.read_exact(&mut [0; 5]).unwrap();
    connection.write_all(b"HTTP/1.1 413 No\r\nContent-Length: 9\r\n\r\ntoo large").unwrap();
    drop((connection, door));
    app.wait_for_error_line("Error uploading snapshot: 413 too large");
    app.finish().assert_success();
}

#[test]
fn redirects_are_followed_and_credentials_stay_with_their_origin() {
    let (other, tmp) = (Receiver::start(), Scratch::new());
    let other_url = other.url();
    let server = Receiver::with(move |request| {
        Some(match request.target.strip_prefix("/moved") {
            Some(rest) => Reply::status(308).header("Location", &format!("{other_url}{rest}")),
            None => Reply::status(307).header("Location", &format!("/moved{}", request.target)),
        })
    });
    let app = profiled(&default_jvm(), "Budget", &server, &tmp).env("PYROSCOPE_UPLOAD_INTERVAL", "1h");
    let app = app.env("PYROSCOPE_AUTH_TOKEN", "s3cret").env("PYROSCOPE_HTTP_HEADERS", r#"{"X-Key":"k"}"#);
    let output = app.args(["cpu", "100"]).succeed();
    let ([first, moved], [arrived]) = (&server.requests()[..], &other.requests()[..]) else {
        panic!("{output}")
    };
    assert_eq!(moved.header("authorization"), Some("Bearer s3cret"));
    assert_eq!([arrived.header("authorization"), arrived.header("x-key")], [None, None]);
    assert!(arrived.target == first.target && arrived.body == first.body);
}

#[test]
fn uploads_go_through_the_jvms_socks_proxy() {
    let (server, tmp) = (Receiver::start(), Scratch::new());
    let door = TcpListener::bind("127.0.0.1:0").unwrap();
    let flags = [
        "-DsocksProxyHost=127.0.0.1".to_owned(),
        format!("-DsocksProxyPort={}", door.local_addr().unwrap().port()),
    ];
    // Only the proxy knows that name.
    let app =
        super::profiled_at(&default_jvm(), "Smoke", "http://profiles.invalid:81", &tmp).flags(flags).spawn();
    let (mut client, _) = door.accept().unwrap();
    let mut exchange = |expected: &[u8], answer: &[u8]| {
        let mut asked = vec![0; expected.len()];
        client.read_exact(&mut asked).unwrap();
        assert_eq!(asked, expected);
        client.write_all(answer).unwrap();
    };
    exchange(&[5, 1, 0], &[5, 0]);
    exchange(b"\x05\x01\x00\x03\x10profiles.invalid\x00\x51", &[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]);
    relay(&client, server.port());
    assert_eq!(server.wait_for(1)[0].header("host"), Some("profiles.invalid:81"));
    app.kill();
}
