//! Estimates what tokens cost, from the providers' list prices of late 2026.

use pacts::budget::Usd;
use serde::Deserialize;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Tokens {
    /// Neither read from the cache nor written to it.
    pub input: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    pub output: u64,
}

/// US dollars for a million tokens: input, input from the cache, and output.
type Rates = (f64, f64, f64);

/// The first row that is a part of the model's name counts. A new model of a known family gets the
/// rates of that family's latest.
const RATES: &[(&str, Rates)] = &[
    ("claude-fable", (10.0, 0.25, 50.0)),
    ("claude-mythos", (10.0, 0.25, 50.0)),
    ("claude-opus-4", (5.0, 0.5, 25.0)),
    ("claude-opus", (4.0, 0.2, 20.0)),
    ("claude-sonnet-4", (3.0, 0.3, 15.0)),
    ("claude-sonnet", (2.0, 0.1, 10.0)),
    ("claude-haiku-4", (1.0, 0.1, 5.0)),
    ("claude-haiku", (0.1, 0.01, 0.5)),
    ("-astra", (10.0, 1.0, 50.0)),
    ("gpt-5.6-sol", (4.0, 0.4, 20.0)),
    ("gpt-5.6-luna", (0.2, 0.02, 1.2)),
    ("gpt-5.5", (5.0, 0.5, 30.0)),
    ("-sol", (2.0, 0.1, 10.0)),
    ("-terra", (2.0, 0.2, 12.0)),
    ("-luna", (0.1, 0.01, 0.5)),
    ("gpt-5-mini", (0.25, 0.025, 2.0)),
    ("gpt-5-nano", (0.05, 0.005, 0.4)),
];

/// Those of a large model, so that a budget stops an unknown one too.
const OTHER_RATES: Rates = (4.0, 0.2, 20.0);

const CACHE_WRITE_FACTOR: f64 = 1.25;

/// The fields of a request that decide its price.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Tariff {
    model: String,
    service_tier: Option<String>,
}

impl Tariff {
    pub fn cost(&self, tokens: Tokens) -> Usd {
        let row = RATES.iter().find(|(part, _)| self.model.contains(part));
        let (input, cache_read, output) = row.map_or(OTHER_RATES, |(_, rates)| *rates);
        let factor = match self.service_tier.as_deref() {
            Some("ultrafast") => 6.0,
            Some("fast" | "priority") => 2.0,
            Some("flex") => 0.5,
            _ => 1.0,
        };
        let millionths = tokens.input as f64 * input
            + tokens.cache_write as f64 * input * CACHE_WRITE_FACTOR
            + tokens.cache_read as f64 * cache_read
            + tokens.output as f64 * output;
        Usd(millionths * factor / 1e6)
    }
}
