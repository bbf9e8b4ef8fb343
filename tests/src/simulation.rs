//! Weeks in the life of two repositories, generated from a seed.
//!
//! Each day something happens, CI reports, and the real binary heals both repositories on a clock
//! that shows that day. `promises` then compares the repositories with what the world knows it has
//! done. One is on the GitHub stand-in, and the other has only local branches.

pub mod clock;
mod events;
mod promises;
mod world;

use proptest::{
    prelude::Rng,
    test_runner::{RngAlgorithm, TestRng},
};

use self::world::{Reliability, World};

/// Panics if a promise is broken. The same seed gives the same days.
pub fn run(seed: u64, days: u32) -> Totals {
    let mut world = World::new(seed);
    for _ in 0..days {
        world.day += 1;
        world.something_happens();
        world.report_checks(Reliability::Mostly);
        world.heal(&[]);
        world.bots_answer_pushes();
    }
    world.everything_is_healed_in_the_end();
    world.totals
}

/// What a run has been through, which shows that it tested something.
#[derive(Clone, Copy, Debug, Default)]
pub struct Totals {
    pub casts: usize,
    pub kills: usize,
    pub agent_calls: usize,
    pub pushes: usize,
    pub decisions: usize,
}

impl std::iter::Sum for Totals {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |sum, one| Self {
            casts: sum.casts + one.casts,
            kills: sum.kills + one.kills,
            agent_calls: sum.agent_calls + one.agent_calls,
            pushes: sum.pushes + one.pushes,
            decisions: sum.decisions + one.decisions,
        })
    }
}

struct Dice(TestRng);

impl Dice {
    fn new(seed: u64) -> Self {
        Self(TestRng::from_seed(RngAlgorithm::ChaCha, &seed.to_le_bytes().repeat(4)))
    }

    fn below(&mut self, end: usize) -> usize {
        self.0.next_u32() as usize % end
    }

    fn one_in(&mut self, times: usize) -> bool {
        self.below(times) == 0
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }
}
