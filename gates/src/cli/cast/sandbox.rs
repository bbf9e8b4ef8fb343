//! What a cast says about the sandbox: what is open here, and which host it could open.

use std::{
    io::{self, IsTerminal},
    sync::Arc,
};

use pacts::{
    child::{Ending, Order},
    decide::{Form, Operator, Question},
    engine::App,
    failure::{FailureKind, Result},
    memory::MemoryKey,
    process::HostPattern,
};

use crate::view::{screen::Screen, tree::Tree};

/// Says what this system leaves open, unless an earlier cast has said just that.
pub fn tell_of_gaps(app: &dyn App, order: &Order) -> Result<()> {
    let gaps = app.processes(&order.project).gaps();
    if gaps.is_empty() {
        return Ok(());
    }
    let screen = Arc::new(Screen::stderr());
    let services = app.services(&order.project, Arc::new(Tree::new(screen.clone())))?;
    let key = MemoryKey::of("sandbox-gaps", &gaps)?;
    if services.memory().read(&key).is_none() {
        for gap in &gaps {
            screen.line(&format!("note: {gap}"));
        }
        services.memory().remember(&key, &true);
    }
    Ok(())
}

/// Whether somebody at a terminal has seen this cast end without its work done.
pub fn can_offer_hosts(order: &Order, ending: &Ending) -> bool {
    let is_undone = match &ending.result {
        Ok(finish) => finish.gave_up,
        Err(failure) => !matches!(failure.kind, FailureKind::Stopped(_)),
    };
    is_undone && order.attended && io::stdin().is_terminal()
}

/// The default is no, since a branch chooses the hosts that its tests ask for.
pub async fn offer_hosts(
    app: &dyn App,
    order: &Order,
    hosts: &[HostPattern],
    operator: &dyn Operator,
    screen: &Screen,
) -> Result<()> {
    for host in hosts {
        let text = format!(
            "The sandbox refused {host}. Open it to the agents and gates of every branch of this \
             project?"
        );
        let question = Question { text, form: Form::YesNo, default: Some(false.into()) };
        if operator.ask(None, &question).await? == true.into() {
            let file = app.grant_host(&order.project.root, host)?;
            screen.line(&format!("{} now allows {host}; cast again to use it", file.display()));
        }
    }
    Ok(())
}
