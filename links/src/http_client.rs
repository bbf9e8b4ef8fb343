//! What all our HTTP clients have in common.

use std::{error::Error, time::Duration};

use pacts::{
    failure::{Failure, Result},
    process::HostPattern,
};
use reqwest::{Client, ClientBuilder, redirect::Policy};
use url::Url;

/// A client for `server` that follows no redirect, and uses no proxy to reach this machine.
pub(crate) fn build(
    server: &Url,
    configure: impl FnOnce(ClientBuilder) -> ClientBuilder,
) -> Result<Client> {
    // An error means that a provider is installed already.
    #[expect(deprecated, reason = "ring has no post-quantum exchange, but is far lighter to build")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let builder =
        Client::builder().redirect(Policy::none()).connect_timeout(Duration::from_secs(10));
    let mut builder = configure(builder);
    if HostPattern::of_url(server.as_str()).is_some_and(|host| host.is_this_machine()) {
        builder = builder.no_proxy();
    }
    builder.build().map_err(|error| {
        let cause = error.source().unwrap_or(&error);
        Failure::setup(format!("cannot set up HTTPS: {cause}"))
            .hint("install the system's CA certificates, or set SSL_CERT_FILE")
            .with_source(error)
    })
}

/// Why a request got no answer. The URL is left out, since it may hold a secret.
pub(crate) fn reason(error: &reqwest::Error) -> String {
    let sources = std::iter::successors(error.source(), |&source| source.source());
    sources.last().map_or("no answer".to_owned(), ToString::to_string)
}
