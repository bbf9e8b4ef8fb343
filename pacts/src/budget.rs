//! Money and time: what a cast may spend, and what it has spent.

use std::{fmt, ops, str::FromStr, time::Duration};

use serde::{Deserialize, Serialize};

/// US dollars.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, Serialize, Deserialize)]
pub struct Usd(pub f64);

impl Usd {
    #[must_use]
    pub fn min(self, other: Self) -> Self {
        Self(self.0.min(other.0))
    }
}

impl ops::Add for Usd {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        // Whole millionths, so that sums print without floating-point dust.
        Self(((self.0 + other.0) * 1e6).round() / 1e6)
    }
}

impl ops::Sub for Usd {
    type Output = Self;

    /// Never below zero.
    fn sub(self, other: Self) -> Self {
        Self((self + Self(-other.0)).0.max(0.0))
    }
}

impl fmt::Display for Usd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digits = if self.0 > 0.0 && self.0 < 0.01 { 4 } else { 2 };
        write!(f, "${:.digits$}", self.0)
    }
}

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("expected an amount in US dollars, such as 10 or 2.50")]
pub struct NotAnAmount;

impl FromStr for Usd {
    type Err = NotAnAmount;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let dollars = text.parse::<f64>().ok().filter(|usd| usd.is_finite() && *usd >= 0.0);
        dollars.map(Self).ok_or(NotAnAmount)
    }
}

/// What agent calls have come to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[warn(missing_docs)]
pub struct Spend {
    /// How many there were.
    pub agent_calls: u32,
    /// What they cost together.
    pub cost: Usd,
    /// Some of the cost is what the calls would have cost without a subscription.
    pub estimated: bool,
    /// Some calls went to an agent that reports no cost, or were cut off before their last report.
    pub unpriced: bool,
}

impl Spend {
    #[doc(hidden)]
    #[must_use]
    pub fn less(self, part: Self) -> Self {
        let agent_calls = self.agent_calls.saturating_sub(part.agent_calls);
        Self { agent_calls, cost: self.cost - part.cost, ..self }
    }
}

impl ops::Add for Spend {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            agent_calls: self.agent_calls + other.agent_calls,
            cost: self.cost + other.cost,
            estimated: self.estimated || other.estimated,
            unpriced: self.unpriced || other.unpriced,
        }
    }
}

impl fmt::Display for Spend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self { unpriced: true, cost: Usd(0.0), .. } => write!(f, "cost not reported"),
            Self { unpriced: true, estimated: true, cost, .. } => {
                write!(f, "at least {cost} at API prices")
            }
            Self { unpriced: true, cost, .. } => write!(f, "at least {cost}"),
            Self { estimated: true, cost, .. } => write!(f, "about {cost} at API prices"),
            Self { cost, .. } => write!(f, "{cost}"),
        }
    }
}

/// The most that a cast may use, with its children.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Budget {
    pub max_cost: Usd,
    /// For each child cast, which in a heal is each pull request.
    pub max_cost_each: Usd,
    /// For all of this user's casts in any 24 hours.
    pub max_cost_daily: Usd,
    /// The same, in agent calls, since an agent may report no cost.
    pub max_calls_daily: u32,
    pub max_time: Option<Duration>,
}

impl Budget {
    /// This budget, with the daily limits of `machine`.
    #[must_use]
    pub fn on_machine(self, machine: Self) -> Self {
        let Self { max_cost_daily, max_calls_daily, .. } = machine;
        Self { max_cost_daily, max_calls_daily, ..self }
    }
}

impl Default for Budget {
    fn default() -> Self {
        Self {
            max_cost: Usd(25.0),
            max_cost_each: Usd(5.0),
            max_cost_daily: Usd(100.0),
            max_calls_daily: 200,
            max_time: None,
        }
    }
}
