//! The closed network. Every listener is the test's own, on loopback.

use std::{
    io::{BufRead, BufReader, ErrorKind, IoSlice, Read, Write},
    net::{SocketAddr, TcpListener, TcpStream, UdpSocket},
    os::{
        linux::net::SocketAddrExt,
        unix::net::{self as unix, UnixDatagram, UnixListener, UnixStream},
    },
    thread::{self, JoinHandle},
};

use pacts::{failure::Cause, process::HostPattern};
use socket2::{Domain, MsgHdr, SockAddr, SockRef, Socket, Type};
use tests::programs::alone;

use super::SandboxFixture;

/// A listener outside the sandbox, for TCP and UDP.
struct Outside {
    tcp: TcpListener,
    udp: UdpSocket,
    port: u16,
}

impl Outside {
    fn new() -> Self {
        loop {
            let tcp = TcpListener::bind("127.0.0.1:0").unwrap();
            let port = tcp.local_addr().unwrap().port();
            if let Ok(udp) = UdpSocket::bind(("127.0.0.1", port)) {
                tcp.set_nonblocking(true).unwrap();
                udp.set_nonblocking(true).unwrap();
                return Self { tcp, udp, port };
            }
        }
    }

    fn greeting(&self, protocol: &str) -> String {
        format!("echo hello > /dev/{protocol}/127.0.0.1/{}", self.port)
    }

    /// Whether anything has come by TCP, and by UDP.
    fn was_reached(&self) -> [bool; 2] {
        [self.tcp.accept().is_ok(), self.udp.recv(&mut [0; 16]).is_ok()]
    }
}

/// Answers one request with `hello`, and gives that request's head.
fn http_server() -> (u16, JoinHandle<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let serve = move || {
        let (mut stream, _) = listener.accept().unwrap();
        let lines = BufReader::new(&stream).lines().map(Result::unwrap);
        let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        let length = if head[0].starts_with("CONNECT") { "" } else { "content-length: 5\r\n" };
        write!(stream, "HTTP/1.1 200 OK\r\n{length}\r\n").unwrap();
        if length.is_empty() {
            // A tunnel's client speaks first.
            stream.read_exact(&mut [0]).unwrap();
        }
        stream.write_all(b"hello").unwrap();
        head.join("\n").to_lowercase()
    };
    (port, thread::spawn(serve))
}

/// Bash that sends a request to the sandbox's proxy, with the connection as descriptor 3.
fn ask_proxy(request: &str) -> String {
    format!(
        r"exec 3<> /dev/tcp/127.0.0.1/${{HTTPS_PROXY##*:}}
          printf '{request} HTTP/1.1\r\nhost: other.test\r\n\r\n' >&3"
    )
}

#[tokio::test]
async fn a_port_is_closed_until_it_is_granted_and_its_refusal_names_the_grant() {
    let mut fixture = SandboxFixture::new();
    let [wanted, other] = [Outside::new(), Outside::new()];
    for protocol in ["tcp", "udp"] {
        let denial = fixture.denial_of(&wanted.greeting(protocol)).await.unwrap();
        assert_eq!(denial.cause, Some(Cause::HostClosed));
        assert!(denial.hint.unwrap().contains(&format!("add {} to `ports`", wanted.port)));
    }
    assert_eq!(wanted.was_reached(), [false, false]);

    fixture.grants.ports.push(wanted.port);
    for protocol in ["tcp", "udp"] {
        let refused = format!("! {}", other.greeting(protocol));
        fixture.assert_succeed(&[&wanted.greeting(protocol), &refused]).await;
    }
    assert_eq!([wanted.was_reached(), other.was_reached()], [[true, true], [false, false]]);
}

#[tokio::test]
async fn no_other_way_of_sending_reaches_a_closed_port() {
    if let Some(port) = alone() {
        for host in ["127.0.0.1", "0.0.0.0", "[::ffff:127.0.0.1]"] {
            let to: SocketAddr = format!("{host}:{port}").parse().unwrap();
            let address = SockAddr::from(to);
            // A machine may have no IPv6.
            let Ok(udp) = Socket::new(Domain::for_address(to), Type::DGRAM, None) else { continue };
            let tcp = Socket::new(Domain::for_address(to), Type::STREAM, None).unwrap();
            let data = [IoSlice::new(b"hello")];
            let message = MsgHdr::new().with_addr(&address).with_buffers(&data);
            assert!(udp.send_to(b"hello", &address).is_err() && udp.sendmsg(&message, 0).is_err());
            assert!(tcp.sendmsg(&message, libc::MSG_FASTOPEN).is_err());
            assert!(tcp.connect(&address).is_err());
        }
        return;
    }
    let outside = Outside::new();
    SandboxFixture::new().assert_passes_inside(&outside.port.to_string()).await;
    assert_eq!(outside.was_reached(), [false, false]);
}

#[tokio::test]
async fn its_own_servers_need_no_grant() {
    if alone().is_none() {
        return SandboxFixture::new().assert_passes_inside("").await;
    }
    for address in ["127.0.0.1:0", "0.0.0.0:0"] {
        let server = TcpListener::bind(address).unwrap();
        let port = server.local_addr().unwrap().port();
        let greeting = format!("echo hello > /dev/tcp/127.0.0.1/{port}");
        let mut client = std::process::Command::new("bash");
        assert!(client.args(["-c", &greeting]).status().unwrap().success());
        assert_eq!(std::io::read_to_string(server.accept().unwrap().0).unwrap(), "hello\n");
        drop(server);
        let error = TcpStream::connect(("127.0.0.1", port)).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::ConnectionRefused);
    }

    let [server, client] = [(); 2].map(|()| UdpSocket::bind("127.0.0.1:0").unwrap());
    let mut got = [0; 4];
    client.send_to(b"ping", server.local_addr().unwrap()).unwrap();
    let (_, sender) = server.recv_from(&mut got).unwrap();
    server.send_to(b"pong", sender).unwrap();
    client.recv(&mut got).unwrap();
    assert_eq!(&got, b"pong");

    let file = std::env::temp_dir().join("own.sock");
    let name = unix::SocketAddr::from_abstract_name(uuid::Uuid::new_v4().to_string()).unwrap();
    let _listeners = [UnixListener::bind(&file).unwrap(), UnixListener::bind_addr(&name).unwrap()];
    UnixStream::connect(file).unwrap();
    UnixStream::connect_addr(&name).unwrap();
}

#[tokio::test]
async fn unix_sockets_outside_are_closed_until_they_are_granted() {
    let named = |name: &str| unix::SocketAddr::from_abstract_name(name).unwrap();
    if let Some(root) = alone() {
        let link = std::env::temp_dir().join("link");
        std::os::unix::fs::symlink(format!("{root}/closed"), &link).unwrap();
        assert!(UnixStream::connect(format!("{root}/closed")).is_err());
        assert!(UnixStream::connect(link).is_err());
        assert!(UnixStream::connect(format!("{root}/work/in-worktree")).is_err());
        assert!(UnixStream::connect_addr(&named(&root)).is_err());
        assert!(UnixDatagram::unbound().unwrap().send_to(b"x", format!("{root}/log")).is_err());
        UnixStream::connect(format!("{root}/granted")).unwrap();
        return;
    }
    let mut fixture = SandboxFixture::new();
    let path = |name| fixture.scratch.path(name);
    let root = path("").display().to_string();
    let _streams =
        ["closed", "granted", "work/in-worktree"].map(|it| UnixListener::bind(path(it)).unwrap());
    let _abstract = UnixListener::bind_addr(&named(&root)).unwrap();
    let _datagrams = UnixDatagram::bind(path("log")).unwrap();
    fixture.grants.sockets.push(path("granted"));
    fixture.assert_passes_inside(&root).await;
}

#[tokio::test]
async fn a_message_between_its_threads_arrives_whole() {
    if alone().is_none() {
        return SandboxFixture::new().assert_passes_inside("").await;
    }
    let (sender, receiver) = UnixStream::pair().unwrap();
    let reading = thread::spawn(|| std::io::read_to_string(receiver).unwrap());
    let long = "x".repeat(1 << 20);
    let parts = [IoSlice::new(long.as_bytes()), IoSlice::new(b"end")];
    SockRef::from(&sender).sendmsg(&MsgHdr::new().with_buffers(&parts), 0).unwrap();
    drop(sender);
    assert!(reading.join().unwrap() == long + "end");
}

#[tokio::test]
async fn no_proxy_is_named_unless_the_user_has_one() {
    SandboxFixture::new().assert_succeed(&["! env | grep -i '^[a-z_]*proxy='"]).await;
}

#[tokio::test]
async fn a_mirror_in_the_users_settings_is_open_and_one_in_the_branchs_is_not() {
    let fixture = SandboxFixture::new();
    let [users, branchs] = [Outside::new(), Outside::new()];
    for (file, mirror) in [("home/.npmrc", &users), ("work/.npmrc", &branchs)] {
        fixture.scratch.write(file, &format!("registry=http://127.0.0.1:{}/\n", mirror.port));
    }
    let refused = format!("! {}", branchs.greeting("tcp"));
    fixture.assert_succeed(&[&users.greeting("tcp"), &refused]).await;
    assert_eq!([users.was_reached()[0], branchs.was_reached()[0]], [true, false]);
}

#[tokio::test]
async fn a_granted_host_is_reached_through_the_users_proxy_whose_login_stays_outside() {
    for (request, line) in [
        ("GET http://files.test/a", "get http://files.test/a "),
        ("CONNECT files.test:443", "connect files.test:443 "),
    ] {
        let (port, users_proxy) = http_server();
        let mut fixture = SandboxFixture::new();
        for name in ["HTTP_PROXY", "HTTPS_PROXY"] {
            fixture.env.insert(name.into(), format!("http://me:hush@127.0.0.1:{port}"));
        }
        fixture.grants.hosts.push(HostPattern::parse("files.test").unwrap());
        let fetch = r"while read -r line <&3 && [ ${#line} -gt 1 ]; do :; done
                      echo >&3; [ $(head -c5 <&3) = hello ]";
        fixture
            .assert_succeed(&[
                &format!("{}; {fetch}", ask_proxy(request)),
                &format!("! env | grep hush && ! : > /dev/tcp/127.0.0.1/{port}"),
            ])
            .await;
        let head = users_proxy.join().unwrap();
        assert!(head.starts_with(line) && head.contains("host: files.test"), "{head}");
        assert!(head.contains("proxy-authorization: basic"), "{head}");
    }
}

#[tokio::test]
async fn the_proxy_refuses_other_hosts_and_ports_and_names_the_grant() {
    let [users_proxy, local] = [Outside::new(), Outside::new()];
    let mut fixture = SandboxFixture::new();
    fixture.env.insert("ALL_PROXY".into(), format!("http://127.0.0.1:{}", users_proxy.port));
    fixture.grants.hosts.push(HostPattern::parse("files.test").unwrap());
    for (request, grant) in [
        ("CONNECT shop.test:443".to_owned(), r#""shop.test" to `hosts`"#.to_owned()),
        ("GET http://files.test:8080/".into(), r#""files.test:8080" to `hosts`"#.into()),
        (format!("CONNECT localhost:{}", local.port), format!("{} to `ports`", local.port)),
    ] {
        let line = format!("{}; head -1 <&3 >&2; false", ask_proxy(&request));
        let denial = fixture.denial_of(&line).await.unwrap();
        assert_eq!(denial.cause, Some(Cause::HostClosed), "{request}");
        assert!(denial.hint.unwrap().contains(&grant), "{request}");
    }
    assert_eq!([users_proxy.was_reached(), local.was_reached()], [[false; 2]; 2]);
}
