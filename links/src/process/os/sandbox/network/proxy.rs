//! The HTTP proxy of confined programs. It tunnels TLS without reading it.

use std::{io, net::TcpListener, sync::Arc};

use http_body_util::{Either, Full};
use hyper::{
    HeaderMap, Method, Request, Response, StatusCode,
    body::{Bytes, Incoming},
    client::conn::http1,
    ext::ReasonPhrase,
    header::{self, HeaderValue},
};
use hyper_util::rt::TokioIo;
use tokio::{
    io::{AsyncRead, AsyncWrite, copy_bidirectional_with_sizes},
    net::TcpStream,
};

use super::{
    Destination, Network,
    upstream::{Peer, Traffic},
};

const BUFFER_BYTES: usize = 64 * 1024;

/// These concern one connection, and so are not passed on.
const HOP_HEADERS: [&str; 5] =
    ["connection", "keep-alive", "proxy-authorization", "proxy-connection", "upgrade"];

type Reply = Response<Either<Incoming, Full<Bytes>>>;

pub(super) async fn serve(network: Arc<Network>, listener: TcpListener) {
    crate::http_server::serve(listener, move |request| answer(network.clone(), request)).await;
}

async fn answer(network: Arc<Network>, request: Request<Incoming>) -> Reply {
    let Some(destination) = destination_of(&request) else {
        return reply(StatusCode::BAD_REQUEST, "this proxy takes CONNECT and http:// addresses\n");
    };
    if !network.policy.allows(&destination) && !is_own_server(&network, &destination) {
        let refusal = network.refusals.record(destination);
        let mut response = reply(StatusCode::FORBIDDEN, &format!("{}\n", refusal.in_full()));
        // Of a refused tunnel, clients show at most the status line.
        if let Ok(reason) = ReasonPhrase::try_from(refusal.message) {
            response.extensions_mut().insert(reason);
        }
        return response;
    }
    let answered = if request.method() == Method::CONNECT {
        tunnel(&network, &destination, request).await
    } else {
        forward(&network, &destination, request).await
    };
    answered.unwrap_or_else(|error| {
        tracing::debug!("the sandbox's proxy cannot reach {destination}: {error}");
        let text = format!("the sandbox's proxy cannot reach {destination}: {error}\n");
        reply(StatusCode::BAD_GATEWAY, &text)
    })
}

fn destination_of(request: &Request<Incoming>) -> Option<Destination> {
    let uri = request.uri();
    let port = match uri.scheme_str() {
        None if request.method() == Method::CONNECT => uri.port_u16()?,
        Some("http") => uri.port_u16().unwrap_or(80),
        _ => return None,
    };
    Destination::new(uri.host()?, port)
}

/// Some clients ignore `NO_PROXY`, and ask the proxy for the servers of their own tests.
#[cfg(target_os = "linux")]
fn is_own_server(network: &Network, destination: &Destination) -> bool {
    use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

    use super::{Listener, Protocol};

    if !destination.is_this_machine() {
        return false;
    }
    let loopback: [IpAddr; 2] = [Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()];
    let addresses = destination.address().map_or(loopback.to_vec(), |address| vec![address]);
    let listener_at =
        |address| network.own_sockets.listener(Protocol::Tcp, (address, destination.port).into());
    let listeners: Vec<_> = addresses.into_iter().map(listener_at).collect();
    listeners.contains(&Listener::Own) && !listeners.contains(&Listener::Other)
}

/// Here all of loopback is open.
#[cfg(not(target_os = "linux"))]
fn is_own_server(_: &Network, destination: &Destination) -> bool {
    destination.is_this_machine()
}

async fn tunnel(
    network: &Network,
    destination: &Destination,
    request: Request<Incoming>,
) -> io::Result<Reply> {
    let (host, _) = network.upstream.connect(destination, Traffic::Opaque, &network.policy).await?;
    network.spawn(async move {
        if let Ok(program) = hyper::upgrade::on(request).await {
            relay(TokioIo::new(program), host).await;
        }
    });
    Ok(reply(StatusCode::OK, ""))
}

pub(super) async fn relay(mut program: impl AsyncRead + AsyncWrite + Unpin, mut host: TcpStream) {
    // Each side learns of an error when its connection closes.
    let _ =
        copy_bidirectional_with_sizes(&mut program, &mut host, BUFFER_BYTES, BUFFER_BYTES).await;
}

async fn forward(
    network: &Network,
    destination: &Destination,
    mut request: Request<Incoming>,
) -> io::Result<Reply> {
    let (stream, peer) =
        network.upstream.connect(destination, Traffic::PlainHttp, &network.policy).await?;
    remove_hop_headers(request.headers_mut());
    // Another `Host` could select another site on the same server.
    let host = destination.to_string();
    let host = HeaderValue::from_str(host.strip_suffix(":80").unwrap_or(&host));
    request.headers_mut().insert(header::HOST, host.map_err(io::Error::other)?);
    match peer {
        Peer::Host => {
            let path = request.uri().path_and_query().map_or("/", |path| path.as_str());
            *request.uri_mut() = path.parse().map_err(io::Error::other)?;
        }
        Peer::HttpProxy(Some(login)) => {
            request.headers_mut().insert(header::PROXY_AUTHORIZATION, login);
        }
        Peer::HttpProxy(None) => {}
    }
    let handshake = http1::handshake(TokioIo::new(stream));
    let (mut sender, connection) = handshake.await.map_err(io::Error::other)?;
    network.spawn(connection);
    let mut response = sender.send_request(request).await.map_err(io::Error::other)?;
    remove_hop_headers(response.headers_mut());
    Ok(response.map(Either::Left))
}

fn remove_hop_headers(headers: &mut HeaderMap) {
    for name in HOP_HEADERS {
        headers.remove(name);
    }
}

fn reply(status: StatusCode, text: &str) -> Reply {
    let mut response = Response::new(Either::Right(Full::from(text.to_owned())));
    *response.status_mut() = status;
    response
}
