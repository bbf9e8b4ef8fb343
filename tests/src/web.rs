//! Plain HTTP on loopback, with one exchange per connection and no runtime.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{SocketAddr, TcpListener, TcpStream},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread,
    time::Instant,
};

use serde_json::Value;

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    /// With the query.
    pub path: String,
    pub authorization: Option<String>,
    /// Null unless it is JSON.
    pub body: Value,
    pub arrived: Instant,
}

#[derive(Clone, Debug)]
pub struct Response {
    pub status: u16,
    headers: String,
    pub body: String,
}

impl Response {
    pub fn new(status: u16, body: impl ToString) -> Self {
        Self { status, headers: String::new(), body: body.to_string() }
    }

    #[must_use]
    pub fn header(mut self, name: &str, value: impl std::fmt::Display) -> Self {
        self.headers += &format!("{name}: {value}\r\n");
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_default()
    }
}

/// One segment of a path, without its percent-encoding.
pub(crate) fn decode(segment: &str) -> String {
    let as_form = segment.replace('+', "%2B").replace('&', "%26").replace('=', "%3D");
    url::form_urlencoded::parse(as_form.as_bytes()).map(|(text, _)| text).collect()
}

/// Serves each request on a thread of its own, until it is dropped.
pub struct Server {
    address: SocketAddr,
    stopped: Arc<AtomicBool>,
}

impl Server {
    pub fn start(answer: impl Fn(Request) -> Response + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { address: listener.local_addr().unwrap(), stopped: Arc::default() };
        let stopped = server.stopped.clone();
        let answer = Arc::new(answer);
        thread::spawn(move || {
            let running = |_: &_| !stopped.load(Ordering::SeqCst);
            for stream in listener.incoming().take_while(running).flatten() {
                let answer = answer.clone();
                thread::spawn(move || serve(&stream, &*answer));
            }
        });
        server
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stopped.store(true, Ordering::SeqCst);
        let _wakes_the_listener = TcpStream::connect(self.address);
    }
}

fn serve(mut stream: &TcpStream, answer: &dyn Fn(Request) -> Response) -> io::Result<()> {
    let mut reader = BufReader::new(stream);
    let lines = reader.by_ref().lines().map_while(Result::ok);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let header = |wanted: &str| {
        let mut headers = head.iter().filter_map(|line| line.split_once(": "));
        headers.find(|(name, _)| name.eq_ignore_ascii_case(wanted)).map(|(_, v)| v.to_owned())
    };
    let mut body = vec![0; header("content-length").map_or(0, |length| length.parse().unwrap())];
    reader.read_exact(&mut body)?;
    let mut words = head.first().into_iter().flat_map(|line| line.split(' ').map(str::to_owned));
    let (Some(method), Some(path)) = (words.next(), words.next()) else { return Ok(()) };
    let Response { status, headers, body } = answer(Request {
        method,
        path,
        authorization: header("authorization"),
        body: serde_json::from_slice(&body).unwrap_or_default(),
        arrived: Instant::now(),
    });
    let length = body.len();
    let head = format!("HTTP/1.1 {status} \r\nconnection: close\r\ncontent-length: {length}\r\n");
    stream.write_all(format!("{head}{headers}\r\n{body}").as_bytes())
}

/// Sends JSON to a server that the test started. `headers` are whole lines.
pub fn call(
    port: u16,
    method: &str,
    path: &str,
    headers: &[String],
    body: &Value,
) -> io::Result<Response> {
    let mut stream = TcpStream::connect(("127.0.0.1", port))?;
    let body = if body.is_null() { String::new() } else { body.to_string() };
    let headers: String = headers.iter().map(|line| format!("{line}\r\n")).collect();
    // Version 1.0, so that the answer is not chunked.
    let request = format!(
        "{method} {path} HTTP/1.0\r\nhost: 127.0.0.1:{port}\r\ncontent-type: application/json\r\n\
         content-length: {}\r\n{headers}\r\n{body}",
        body.len()
    );
    stream.write_all(request.as_bytes())?;
    let answer = io::read_to_string(stream)?;
    let (head, body) = answer.split_once("\r\n\r\n").ok_or(io::ErrorKind::UnexpectedEof)?;
    let response = Response::new(head.split(' ').nth(1).unwrap().parse().unwrap(), body);
    let is_framing = |name: &str| ["connection", "content-length"].contains(&&*name.to_lowercase());
    let headers = head.lines().filter_map(|line| line.split_once(": "));
    let headers = headers.filter(|(name, _)| !is_framing(name));
    Ok(headers.fold(response, |response, (name, value)| response.header(name, value)))
}
