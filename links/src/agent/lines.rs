//! An agent's output, as lines of JSON.

use std::io;

use pacts::failure::{Doing, Result};
use serde::{Deserialize, Deserializer, de::DeserializeOwned};
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};

/// A line holds whole files that the agent reads or writes.
const MAX_LINE_BYTES: u64 = 64 * 1024 * 1024;

pub(super) struct Lines {
    stdout: BufReader<Box<dyn AsyncRead + Send + Unpin>>,
    line: Vec<u8>,
}

impl Lines {
    pub fn new(stdout: Box<dyn AsyncRead + Send + Unpin>) -> Self {
        Self { stdout: BufReader::new(stdout), line: Vec::new() }
    }

    /// `None` at the end of the output. Safe to cancel.
    pub async fn next(&mut self) -> io::Result<Option<Vec<u8>>> {
        let room = MAX_LINE_BYTES - self.line.len() as u64;
        (&mut self.stdout).take(room).read_until(b'\n', &mut self.line).await?;
        let line = std::mem::take(&mut self.line);
        if line.len() as u64 == MAX_LINE_BYTES {
            return Err(io::Error::other(format!(
                "it printed a line of over {} MiB",
                MAX_LINE_BYTES >> 20
            )));
        }
        if line.is_empty() { Ok(None) } else { Ok(Some(line)) }
    }

    /// The next line, parsed. A line that is not understood gives the default value.
    pub async fn message<T: DeserializeOwned + Default>(
        &mut self,
        from: &str,
    ) -> Result<Option<T>> {
        let line = self.next().await.doing(|| format!("read from {from}"))?;
        Ok(line.map(|line| {
            serde_json::from_slice(&line).unwrap_or_else(|error| {
                tracing::debug!(%error, "skipped a line from {from}");
                T::default()
            })
        }))
    }

    /// Reads and drops the rest, so that the program never blocks on a full pipe.
    pub async fn discard(&mut self) {
        let _ = tokio::io::copy_buf(&mut self.stdout, &mut tokio::io::sink()).await;
    }
}

/// For `deserialize_with`: a field of another shape counts as empty.
pub(super) fn lenient<'de, D: Deserializer<'de>, T: DeserializeOwned + Default>(
    from: D,
) -> Result<T, D::Error> {
    Ok(T::deserialize(&Value::deserialize(from)?).unwrap_or_default())
}
