use pacts::{cast::Cast, step::*};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
struct Check;

impl Step for Check {
    type Exits = (Check, Done<bool>);

    async fn run(self, _: &Cast) -> Outcome<Self> {
        done("green")
    }
}

fn main() {}
