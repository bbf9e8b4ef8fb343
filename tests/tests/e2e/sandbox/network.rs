//! Real resolvers and clients, in a network namespace that has only loopback.

use std::process::Command;

use tests::{
    binary::Run,
    probe::sh,
    programs::{alone, installed, this_test_alone},
    scratch::Scratch,
};

/// `SIOCSIFFLAGS`, with `IFF_UP`.
const START_LOOPBACK: &str = "import fcntl, socket, struct
fcntl.ioctl(socket.socket(), 0x8914, struct.pack('16sH22x', b'lo', 1))";

#[test]
fn a_client_that_knows_of_no_proxy_reaches_a_granted_host_and_no_other() {
    let tools = format!("{}/bin", installed("RITUALS_E2E_TOOLCHAINS"));
    if alone().is_none() {
        let script = format!("{tools}/python3 -c \"$0\" && {}", this_test_alone(""));
        let mut unshare = Command::new("unshare");
        unshare.args(["--map-root-user", "--net", "bash", "-c", &script, START_LOOPBACK]);
        return assert!(unshare.run().exits(0).stdout.contains(" 1 passed"));
    }
    // It stands for the user's proxy, and answers for every host.
    let proxy = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = proxy.local_addr().unwrap();
    let asked = std::thread::spawn(move || {
        use std::io::{BufRead, BufReader, Write};

        let (stream, _) = proxy.accept().unwrap();
        let mut lines = BufReader::new(&stream).lines().map(Result::unwrap);
        let mut read_head = || lines.by_ref().take_while(|it| !it.is_empty()).collect::<Vec<_>>();
        let tunnel = read_head();
        (&stream).write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
        read_head();
        (&stream).write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 5\r\n\r\nhello").unwrap();
        tunnel[0].clone()
    });

    let scratch = Scratch::default();
    scratch.write("home/.config/vekna/config.toml", "sandbox.hosts = ['files.test']");
    let cast = |script: &str| {
        let mut cast = scratch.cast(&[sh(&format!("unset HTTP_PROXY http_proxy; {script}"))]);
        cast.env("PATH", format!("{tools}:{}", installed("PATH")));
        cast.env("HTTP_PROXY", format!("http://{address}")).run().exits(0);
    };
    let fetch = |host: &str| {
        let url = format!("http://{host}/");
        format!("python3 -c 'import urllib.request as r; print(r.urlopen(\"{url}\").read())' 2>&1")
    };
    cast(&format!("{} | grep hello", fetch("files.test")));
    assert_eq!(asked.join().unwrap(), "CONNECT files.test:80 HTTP/1.1");
    cast(&format!("{} | grep 'service not known'", fetch("other.test")));
    cast(&format!("{} | grep 'Permission denied'", fetch("files.test:8080")));
    // Node's own resolver is c-ares, which checks where a reply comes from.
    cast("node -e 'dns.promises.resolve4(\"files.test\").then(console.log)' | grep 198.19");
}
