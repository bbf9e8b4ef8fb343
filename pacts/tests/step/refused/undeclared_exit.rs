use pacts::{cast::Cast, step::*};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
struct Check;

#[derive(Serialize, Deserialize)]
struct Repair;

impl Step for Repair {
    type Exits = (Check,);

    async fn run(self, _: &Cast) -> Outcome<Self> {
        next(Check)
    }
}

impl Step for Check {
    type Exits = (Check, Done<bool>);

    async fn run(self, _: &Cast) -> Outcome<Self> {
        next(Repair)
    }
}

fn main() {}
