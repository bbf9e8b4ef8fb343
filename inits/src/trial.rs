//! Tests a ritual with no agent, shell, forge or person.
//!
//! A trial runs the real engine, so prompts are fenced, typed output is validated, conversations
//! are kept and the guard reads edits. Only the outside world is scripted. A call with no reply fails
//! the test, and so does a reply that no call takes.

mod clock;
mod doubles;
mod ports;
mod replies;
mod run;
mod script;
mod services;

use std::{collections::BTreeMap, sync::Arc};

use links::{
    journal::sqlite::{Retention, Sqlite},
    lock::file::FileLocks,
    process::os::Os,
};
use mills::{
    cast::{CastEngine, Ports},
    redact::Redactor,
};
use pacts::{
    child::Order,
    failure::{Doing, Failure, Result},
    journal::CastId,
    recording::Recording,
    ritual::{Catalogue, Ritual},
    step::{Graph, Hop, Payload, Step},
};

use self::{
    doubles::Doubles,
    script::{CallPattern, Party},
    services::Scripted,
};
pub use self::{
    replies::{Agent, Child, Operator, Port, Scripting, Shell},
    run::{AgentCall, Run},
};
use crate::services::{Bound, Parts};

/// One test's script. In a pattern, `*` stands for any text; replies that fit are used in order.
#[derive(Default)]
pub struct Trial {
    doubles: Arc<Doubles>,
    config: String,
    unattended: bool,
}

impl Trial {
    /// An attended trial, in a project with no config.
    pub fn new() -> Self {
        Self::default()
    }

    /// Gives the project this text as its `.vekna.toml`.
    #[must_use]
    pub fn config(self, toml: impl Into<String>) -> Self {
        Self { config: toml.into(), ..self }
    }

    /// Nobody is there: each question takes its default, or fails.
    #[must_use]
    pub fn unattended(self) -> Self {
        Self { unattended: true, ..self }
    }

    /// Scripts a command.
    pub fn shell(&self, command: &str) -> Scripting<'_, Shell> {
        self.scripting(Party::Shell, command)
    }

    /// Scripts an agent call, by its whole prompt.
    pub fn agent(&self, prompt: &str) -> Scripting<'_, Agent> {
        self.scripting(Party::Agent, prompt)
    }

    /// Scripts the answer to a question: the ritual's, the agent's or the guard's.
    pub fn operator(&self, question: &str) -> Scripting<'_, Operator> {
        self.scripting(Party::Operator, question)
    }

    /// Scripts a child cast, by its ritual and flags: `heal.pr --number *`.
    pub fn child(&self, typed: &str) -> Scripting<'_, Child> {
        self.scripting(Party::Child, typed)
    }

    /// Scripts a call to the forge, by its method and arguments: `pull(*)`.
    pub fn forge(&self, call: &str) -> Scripting<'_, Port> {
        self.scripting(Party::Forge, call)
    }

    /// Scripts a call to git, by its method and arguments: `current_branch()`.
    pub fn git(&self, call: &str) -> Scripting<'_, Port> {
        self.scripting(Party::Git, call)
    }

    /// Casts the ritual with flags as they would be typed. Panics if the script is not met.
    #[track_caller]
    pub fn cast<R: Ritual>(self, flags: &[&str]) -> Run {
        let flags = flags.iter().map(|&flag| flag.to_owned()).collect();
        let exit = self.with_engine(Catalogue::default().with::<R>(), async |engine, order| {
            let order = Order { ritual: R::NAME.to_owned(), flags, ..order };
            engine.run(order, None).await.result.map(Hop::End)
        });
        Run { exit, ..self.finish() }
    }

    /// Takes one step, and stops at its exit. Panics if the script is not met.
    #[track_caller]
    pub fn walk<S: Step>(self, step: S) -> Run {
        let exit = self.with_engine(Catalogue::default(), async |engine, order| {
            engine.take_step(order, &Graph::from::<S>()?, &Payload::of(&step)?).await
        });
        Run { exit, ..self.finish() }
    }

    /// Casts the ritual against what `rituals log ID --fixture` printed, which answers every call.
    /// Panics with the first place where the ritual now does something else.
    #[track_caller]
    pub fn replay<R: Ritual>(self, fixture: &str) {
        let replayed = self.with_engine(Catalogue::default().with::<R>(), async |engine, _| {
            let recording =
                serde_json::from_str::<Recording>(fixture.trim_start_matches('\u{feff}'));
            let recording = recording
                .map_err(|error| Failure::setup(format!("this is not a fixture: {error}")))?;
            engine.play_back(recording).await
        });
        if let Err(failure) = replayed {
            panic!("{}", failure.in_full());
        }
        self.finish();
    }

    fn scripting<P: Default>(&self, party: Party, pattern: &str) -> Scripting<'_, P> {
        let calls = CallPattern { party, pattern: pattern.to_owned(), always: false };
        Scripting { script: &self.doubles.script, calls, party: P::default() }
    }

    /// Binds the engine to the doubles, in a folder that is gone afterwards.
    fn with_engine<T>(
        &self,
        catalogue: Catalogue,
        run: impl AsyncFnOnce(CastEngine, Order) -> Result<T>,
    ) -> Result<T> {
        let setting_up = || "set up a trial".to_owned();
        let folder = tempfile::tempdir().doing(setting_up)?;
        let folder = folder.path();
        let env = BTreeMap::new();
        std::fs::write(folder.join(".vekna.toml"), &self.config).doing(setting_up)?;
        let project = Arc::new(crate::config::load(folder, &env)?.project);

        let doubles = &self.doubles;
        let redactor = Arc::new(Redactor::new(&env));
        let processes = Arc::new(Os::new(env.clone(), project.sandbox.clone()));
        let locks = Arc::new(FileLocks { folder: folder.join("locks") });
        let bound = Bound::new(Parts {
            project: project.clone(),
            env,
            pools: links::scm::git::pool::location::Location::choose(folder, None),
            state_folder: folder.to_owned(),
            secrets: redactor.clone(),
            processes: processes.clone(),
            locks: locks.clone(),
            view: doubles.clone(),
            upstreams: Arc::default(),
        });
        let engine = CastEngine::new(Ports {
            catalogue,
            journal: Arc::new(Sqlite::new(
                folder.join("journal"),
                Retention::default(),
                Box::new(|_| ()),
            )),
            view: doubles.clone(),
            operator: doubles.clone(),
            clock: Arc::new(clock::SimulatedClock::default()),
            locks,
            processes,
            services: Arc::new(Scripted {
                doubles: doubles.clone(),
                project: project.clone(),
                bound,
            }),
            redactor,
            queue: Some(doubles.clone()),
            other_projects: None,
        });
        let order = Order::new(CastId::new("trial"), "trial", Vec::new(), project);
        let order = Order { attended: !self.unattended, ..order };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        runtime.doing(setting_up)?.block_on(run(engine, order))
    }

    #[track_caller]
    fn finish(self) -> Run {
        let mistakes = self.doubles.script.mistakes().join("\n");
        let run = std::mem::take(&mut *self.doubles.script.calls());
        assert!(mistakes.is_empty(), "{mistakes}\nsteps taken: {}", run.steps.join(", "));
        run
    }
}
