//! What `-v` prints: each decision, after the cast, step and call in which it was made.
//! `-vv` adds each program that is started, git among them, and each request to a forge.

use std::{
    io::{self, Write},
    sync::Arc,
    time::Instant,
};

use pacts::{secret::Secrets, text::printable};
use tracing::{Event, Subscriber, level_filters::LevelFilter};
use tracing_subscriber::{
    filter::Targets,
    fmt::{self, FmtContext, FormatEvent, FormatFields, FormattedFields, format::Writer},
    prelude::*,
    registry::LookupSpan,
};

/// Only our own crates are shown: an HTTP library's diagnostics could hold a token.
const CRATES: [&str; 3] = ["mills", "links", "gates"];

/// With a `verbosity` of 0 nothing is installed, so each span and event costs one comparison.
pub fn install(verbosity: u8, secrets: Arc<dyn Secrets>) {
    let level = match verbosity {
        0 => return,
        1 => LevelFilter::DEBUG,
        _ => LevelFilter::TRACE,
    };
    let targets = Targets::new().with_targets(CRATES.map(|name| (name, level)));
    let lines = fmt::layer()
        .event_format(Line(Instant::now()))
        .with_writer(move || RedactingStderr(secrets.clone()));
    let subscriber = tracing_subscriber::registry().with(lines).with(targets);
    // This fails only if an author's `main` has installed a subscriber of its own.
    let _ = tracing::subscriber::set_global_default(subscriber);
}

/// Writes an event as the time since the start, `CAST > STEP > CALL`, and the message.
struct Line(Instant);

impl<S, N> FormatEvent<S, N> for Line
where
    S: Subscriber + for<'a> LookupSpan<'a>,
    N: for<'a> FormatFields<'a> + 'static,
{
    fn format_event(
        &self,
        context: &FmtContext<'_, S, N>,
        mut writer: Writer<'_>,
        event: &Event<'_>,
    ) -> std::fmt::Result {
        let mut path = Vec::new();
        for span in context.event_scope().into_iter().flatten() {
            let extensions = span.extensions();
            match extensions.get::<FormattedFields<N>>() {
                Some(fields) if !fields.is_empty() => path.push(fields.to_string()),
                _ => path.push(span.name().to_owned()),
            }
            // A child's id includes its parent's, so the parent's spans would add nothing.
            if span.name() == "cast" {
                break;
            }
        }
        path.reverse();
        write!(writer, "{:.3}s ", self.0.elapsed().as_secs_f64())?;
        if !path.is_empty() {
            write!(writer, "{}: ", path.join(" > "))?;
        }
        context.format_fields(writer.by_ref(), event)?;
        writeln!(writer)
    }
}

/// Each event comes in one write, so no secret is split between two.
struct RedactingStderr(Arc<dyn Secrets>);

impl Write for RedactingStderr {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        let text = String::from_utf8_lossy(event);
        io::stderr().write_all(printable(&self.0.hide(&text)).as_bytes())?;
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stderr().flush()
    }
}
