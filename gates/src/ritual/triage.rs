//! Has an agent summarise an issue or a pull request, and asks the user what to do about it.

use pacts::{
    checkout_rituals::{CheckoutNotice, EditTask, FixMove, Script, Setback, TicketSummary},
    prelude::*,
};

use super::editing::{choose, edit, rules, run_script, say};

const FIX_ATTEMPTS: u32 = 2;

const ACTIONS: [(&str, Action); 3] =
    [("fix", Action::Fix), ("file", Action::File), ("ignore", Action::Ignore)];

/// Size up an issue or a pull request, and ask what to do
///
/// An agent that can change nothing reads it against your checkout. Nothing is posted.
#[derive(clap::Args)]
pub struct Triage {
    /// Its address on this repository's forge, or an issue's number
    #[arg(long, value_name = "URL")]
    link: String,
}

impl Ritual for Triage {
    const NAME: &'static str = "triage";
    type First = SizeUp;

    fn first(self) -> SizeUp {
        SizeUp { link: self.link }
    }
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
enum Action {
    Fix,
    File,
    Ignore,
}

#[derive(Serialize)]
pub struct Triaged {
    link: String,
    #[serde(rename = "reading")]
    summary: TicketSummary,
    #[serde(rename = "took")]
    action: Action,
}

/// Has the ticket summarised by an agent that can change nothing.
#[derive(Serialize, Deserialize)]
pub struct SizeUp {
    link: String,
}

impl Step for SizeUp {
    type Exits = (Choose,);

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        let ticket = cast.forge().ticket(&self.link).await?;
        let request = rules(cast).summary_request(&ticket);
        let call = cast.coding(request.prompt).title(request.title).job(AgentJob::Plan);
        let summary = call.read_only().output().await?.value;
        next(Choose { link: ticket.url.clone().unwrap_or(self.link), ticket, summary })
    }
}

/// Shows the summary, and asks the user what to do.
#[derive(Serialize, Deserialize)]
pub struct Choose {
    link: String,
    ticket: Ticket,
    #[serde(rename = "reading")]
    summary: TicketSummary,
}

impl Choose {
    fn into_result(self, action: Action) -> Triaged {
        Triaged { link: self.link, summary: self.summary, action }
    }
}

impl Step for Choose {
    type Exits = (Fix, File, Done<Triaged>);

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        say(cast, &CheckoutNotice::Summary(self.summary.clone()));
        match choose(cast, &CheckoutNotice::AskAboutTicket, ACTIONS).await? {
            Action::Fix => next(Fix { case: self, calls_left: FIX_ATTEMPTS, setback: None }),
            Action::File => next(File(self)),
            Action::Ignore => done(self.into_result(Action::Ignore)),
        }
    }
}

/// Has an agent make the change that the ticket asks for.
#[derive(Serialize, Deserialize)]
pub struct Fix {
    case: Choose,
    #[serde(rename = "left")]
    calls_left: u32,
    setback: Option<Setback>,
}

impl Step for Fix {
    type Exits = (Fix, Done<Triaged>);

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        let Self { case, calls_left, setback } = self;
        cast.hold_checkout()?;
        let task = EditTask::FixTicket { ticket: &case.ticket, summary: &case.summary };
        let reply = edit(cast, task, setback.as_ref()).await?;
        match rules(cast).next_fix_move(calls_left, reply) {
            FixMove::Finish => done(case.into_result(Action::Fix)),
            FixMove::Retry { calls_left, setback } => {
                next(Fix { case, calls_left, setback: Some(setback) })
            }
            FixMove::GiveUp => gave_up(case.into_result(Action::Fix)),
        }
    }
}

/// Adds the ticket to TODO.md.
#[derive(Serialize, Deserialize)]
pub struct File(Choose);

impl Step for File {
    type Exits = (Done<Triaged>,);

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        let Self(case) = self;
        cast.hold_checkout()?;
        let run =
            run_script(cast, Script::AddTodo { link: &case.link, summary: &case.summary }).await?;
        rules(cast).check_todo_added(&run)?;
        done(case.into_result(Action::File))
    }
}
