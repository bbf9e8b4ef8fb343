//! How a write ended.

use pacts::{
    failure::Result,
    forge::{Comment, Opened, Posted, Rerun, WriteResult},
};
use reqwest::StatusCode;
use serde::{Deserialize, de::DeserializeOwned};

use super::Reply;
use crate::forge::Notice;

pub enum Written<T> {
    /// The effect was there already, and nothing was sent.
    Before(T),
    /// The answer was lost, but the read-back found the write.
    Found(T),
    /// The server answered, perhaps with a refusal.
    Answered(Reply),
}

#[derive(Deserialize)]
struct Page {
    html_url: Option<String>,
}

#[derive(Deserialize)]
struct Created<N> {
    #[serde(alias = "iid")]
    number: N,
    #[serde(alias = "web_url")]
    html_url: Option<String>,
}

impl<T> Written<T> {
    /// A refusal becomes a failure.
    pub fn change(&self) -> Result<WriteResult> {
        match self {
            Self::Before(_) => Ok(WriteResult::Needless),
            Self::Answered(reply) if !reply.status.is_success() => Err(reply.refusal()),
            Self::Found(_) | Self::Answered(_) => Ok(WriteResult::Made),
        }
    }

    /// Not every role may rerun a job. A refusal is only a notice, so that the heal goes on.
    pub fn rerun(&self, notice: &Notice) -> Result<Rerun> {
        match self {
            Self::Answered(reply) if reply.status == StatusCode::FORBIDDEN => {
                notice(&format!("cannot rerun a job: {}", reply.refusal()));
                Ok(Rerun::Unsupported)
            }
            _ => self.change().map(|_| Rerun::Started),
        }
    }
}

impl Written<Comment> {
    pub fn posted(self) -> Result<Posted> {
        let change = self.change()?;
        let url = match self {
            Self::Before(found) | Self::Found(found) => found.url,
            Self::Answered(reply) => reply.json::<Page>()?.html_url,
        };
        Ok(Posted { change, url })
    }
}

impl<N: DeserializeOwned> Written<Opened<N>> {
    pub fn opened(self) -> Result<Opened<N>> {
        let change = self.change()?;
        match self {
            Self::Before(found) | Self::Found(found) => Ok(Opened { change, ..found }),
            Self::Answered(reply) => {
                let Created { number, html_url: url } = reply.json()?;
                Ok(Opened { change, number, url, closed: false })
            }
        }
    }
}
