//! Temporal: each child cast is a workflow with one activity, on its ritual's task queue.

mod follow;
mod serve;
mod workflows;

use std::sync::Arc;

use async_trait::async_trait;
use futures_util::future::BoxFuture;
use pacts::{
    failure::{Cause, Failure, Result, Signal},
    journal::CastId,
    queue::{Delivery, Offer, ParentChannel, Queue, RemoteCast, Scheduler},
    step::Finish,
    text::printable,
};
use temporalio_client::{
    Client, ClientOptions, envconfig::LoadClientConfigProfileOptions, tonic::Status,
};
use tokio::sync::mpsc;

use self::follow::Follower;

const HOW_TO_CONNECT: &str = "start one with `temporal server start-dev --db-filename temporal.db`, \
    or set TEMPORAL_ADDRESS, and TEMPORAL_API_KEY if it needs one";
const HOW_TO_GET_ACCESS: &str = "check TEMPORAL_NAMESPACE, and the API key or the certificate";

pub type Notice = Arc<dyn Fn(&str) + Send + Sync>;

pub struct Temporal {
    client: Client,
    server: String,
    /// Starts the name of each task queue, and each workflow's id.
    prefix: String,
    notice: Notice,
}

impl Temporal {
    pub async fn connect(repository: &str, notice: Notice) -> Result<Self> {
        let (client, server) = connect().await?;
        // Connecting says nothing of the namespace, or of our rights in it.
        let query = "WorkflowId = 'none'";
        client.count_workflows(query, Default::default()).await.map_err(|error| {
            Failure::setup(format!("Temporal at {server}: {}", root_message(&error)))
                .with_source(error)
                .hint(HOW_TO_GET_ACCESS)
        })?;
        Ok(Self { client, server, prefix: format!("rituals/{repository}"), notice })
    }
}

/// The address, the namespace, TLS and the API key are from Temporal's own settings.
async fn connect() -> Result<(Client, String)> {
    let loaded = ClientOptions::load_from_config(LoadClientConfigProfileOptions::default());
    let (connection, options) = loaded.map_err(|error| {
        // This error cannot be sent between threads, so it cannot be kept as the source.
        Failure::setup(format!("cannot read Temporal's settings: {}", root_message(&error)))
            .hint("correct the TEMPORAL_ variables, or temporal.toml")
    })?;
    let target = &connection.target;
    let port = target.port_or_known_default().unwrap_or_default();
    let server = format!("{}:{port}", target.host_str().unwrap_or_default());
    let client = Client::connect(connection, options).await.map_err(|error| {
        Failure::setup(format!("cannot reach Temporal at {server}: {}", root_message(&error)))
            .with_cause(Cause::Unreachable)
            .with_source(error)
            .hint(HOW_TO_CONNECT)
    })?;
    Ok((client, server))
}

/// The deepest source says what happened. The errors above it only say what was being done.
fn root_message(error: &(dyn std::error::Error + 'static)) -> String {
    let deepest = std::iter::successors(Some(error), |error| error.source()).last();
    let deepest = deepest.unwrap_or(error);
    let message = deepest.downcast_ref::<Status>().map(|status| status.message().to_owned());
    printable(&message.unwrap_or_else(|| deepest.to_string()))
}

#[async_trait]
impl Queue for Temporal {
    fn name(&self) -> String {
        format!("{} at {}", self.prefix, self.server)
    }

    async fn run(&self, cast: RemoteCast, channel: ParentChannel) -> Result<Finish> {
        Follower::new(self, &cast.order.id).run(cast, channel).await
    }

    async fn withdraw(&self, child: &CastId) -> Result<bool> {
        Follower::new(self, child).cancel().await
    }
}

#[async_trait]
impl Scheduler for Temporal {
    fn machine(&self) -> String {
        rustix::system::uname().nodename().to_string_lossy().into_owned()
    }

    async fn serve(
        &self,
        offer: Offer,
        deliveries: mpsc::UnboundedSender<Delivery>,
        stop: BoxFuture<'static, Signal>,
    ) -> Result<()> {
        serve::on_own_thread(self.prefix.clone(), offer, deliveries, stop).await
    }
}
