//! What the user is told and asked.

use pacts::checkout_rituals::{CheckoutNotice, TicketSize, TicketSummary};

pub fn notice(notice: &CheckoutNotice) -> String {
    match notice {
        CheckoutNotice::AgentChangedNothing => "the agent changed no file that git sees".to_owned(),
        CheckoutNotice::PassesWithHeldEdits => {
            "the checks pass, but with edits that the guard wants you to look at; \
             they are in your checkout"
                .to_owned()
        }
        CheckoutNotice::GaveUpOnTests => no_call_left("the tests still fail"),
        CheckoutNotice::GaveUpOnChecks => no_call_left("the checks still fail"),
        CheckoutNotice::GaveUpOnCoverage => no_call_left("the coverage check is not met"),
        CheckoutNotice::StillFails { command } => format!("`{command}` still fails"),
        CheckoutNotice::OnlyDeadCodeIsUncovered => {
            "only the lines that you chose to leave are uncovered".to_owned()
        }
        CheckoutNotice::AskAboutDeadCode { gap, reason } => {
            format!(
                "The agent thinks that {gap} is dead code: {reason}\nRemove it, test it or leave it?"
            )
        }
        CheckoutNotice::Summary(ticket) => summary(ticket),
        CheckoutNotice::AskAboutTicket => {
            "Fix it in your checkout, file it in TODO.md, or ignore it?".to_owned()
        }
    }
}

fn no_call_left(problem: &str) -> String {
    format!(
        "{problem}, and no agent call is left (--bound); what the agent changed stays in your checkout"
    )
}

pub fn summary(TicketSummary { headline, asks, touches, size }: &TicketSummary) -> String {
    let size = match size {
        TicketSize::Small => "small",
        TicketSize::Large => "large",
        TicketSize::Unclear => "unclear",
    };
    format!("{headline}\nasks: {asks}\ntouches: {}\nsize: {size}", touches.join(", "))
}
