//! JSON-RPC on an agent's input and output, with one request of ours open at a time.

use std::io;

use serde::Deserialize;
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tracing::debug;

use super::{
    super::lines::Lines,
    wire::{METHOD_NOT_FOUND, Permission, PermissionRequest, RpcError, ToolKind, Update},
};

pub(super) enum Incoming {
    Update(Update),
    /// To our latest request.
    Answer(Result<Value, RpcError>),
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Message {
    id: Option<Value>,
    method: Option<String>,
    params: Value,
    result: Value,
    error: Option<RpcError>,
}

pub(super) struct Connection {
    stdin: Box<dyn AsyncWrite + Send + Unpin>,
    lines: Lines,
    /// It is written while we read, so that neither side waits on a full pipe.
    unsent: Vec<u8>,
    latest_request: u64,
    read_only: bool,
}

impl Connection {
    pub fn new(
        stdin: Box<dyn AsyncWrite + Send + Unpin>,
        stdout: Box<dyn AsyncRead + Send + Unpin>,
        read_only: bool,
    ) -> Self {
        Self { stdin, lines: Lines::new(stdout), unsent: Vec::new(), latest_request: 0, read_only }
    }

    pub fn request(&mut self, method: &str, params: Value) {
        self.latest_request += 1;
        self.send(json!({ "id": self.latest_request, "method": method, "params": params }));
    }

    pub fn notify(&mut self, method: &str, params: Value) {
        self.send(json!({ "method": method, "params": params }));
    }

    fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = json!("2.0");
        self.unsent.extend(format!("{message}\n").as_bytes());
    }

    /// Answers the agent's own requests meanwhile. Safe to cancel.
    pub async fn next(&mut self) -> io::Result<Incoming> {
        loop {
            let line = self.next_line().await?;
            match serde_json::from_slice(&line).and_then(|message| self.take(message)) {
                Ok(Some(incoming)) => return Ok(incoming),
                Ok(None) => {}
                Err(error) => debug!(%error, "skipped a line from the ACP agent"),
            }
        }
    }

    async fn next_line(&mut self) -> io::Result<Vec<u8>> {
        loop {
            tokio::select! {
                biased;
                written = self.stdin.write(&self.unsent), if !self.unsent.is_empty() => {
                    match written {
                        Ok(count @ 1..) => drop(self.unsent.drain(..count)),
                        // The agent no longer reads, and what it has printed may say why.
                        _ => self.unsent.clear(),
                    }
                }
                line = self.lines.next() => {
                    return line?.ok_or_else(|| io::Error::other("it closed its output"));
                }
            }
        }
    }

    fn take(&mut self, message: Message) -> serde_json::Result<Option<Incoming>> {
        let Message { id, method, params, result, error } = message;
        match (id, method.as_deref()) {
            (Some(id), None) if id == self.latest_request => {
                return Ok(Some(Incoming::Answer(error.map_or(Ok(result), Err))));
            }
            (None, Some("session/update")) => {
                return Ok(Some(Incoming::Update(Update::deserialize(&params["update"])?)));
            }
            (Some(id), Some("session/request_permission")) => {
                let request = PermissionRequest::deserialize(&params).unwrap_or_default();
                let outcome = match permit(&request, self.read_only) {
                    Some(option) => json!({ "outcome": "selected", "optionId": option }),
                    None => json!({ "outcome": "cancelled" }),
                };
                self.send(json!({ "id": id, "result": { "outcome": outcome } }));
            }
            (Some(id), Some(_)) => {
                let error = json!({ "code": METHOD_NOT_FOUND, "message": "Method not found" });
                self.send(json!({ "id": id, "error": error }));
            }
            _ => {}
        }
        Ok(None)
    }
}

/// Allows everything, since the sandbox sets the limits. Only a read-only call is refused its
/// edits, because that is clearer to the agent than an error from the sandbox.
fn permit(request: &PermissionRequest, read_only: bool) -> Option<&str> {
    use Permission::{AllowAlways, AllowOnce, RejectAlways, RejectOnce};
    let edits =
        matches!(request.tool_call.kind, ToolKind::Edit | ToolKind::Delete | ToolKind::Move);
    let wanted =
        if read_only && edits { [RejectOnce, RejectAlways] } else { [AllowOnce, AllowAlways] };
    let offered = |kind| request.options.iter().find(|option| option.kind == Some(kind));
    wanted.into_iter().find_map(offered).map(|option| option.option_id.as_str())
}
