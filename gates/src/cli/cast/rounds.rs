//! Runs a cast request in this process: once, or round after round.

use std::{
    future::pending,
    io::{self, IsTerminal},
    process::ExitCode,
    sync::Arc,
    time::{Duration, Instant},
};

use async_trait::async_trait;
use futures_util::future::BoxFuture;
use pacts::{
    background::{Background, CastRequest},
    child::{Ending, RunStatus},
    clock::Clock,
    decide::{Answer, Operator, Question},
    engine::App,
    failure::{Failure, FailureKind, Result, Signal},
    journal::CastId,
    lock::Locks,
};

use super::{
    events::Events,
    notifier::{Notifier, Outputs},
    sandbox,
    series::Series,
};
use crate::{
    background::{self, cancelled},
    cli::{json_line, login, safe_to_print, show_refusal, signals},
    view::{
        ask::Terminal,
        screen::Screen,
        tree::{Detail, Tree},
    },
};

const REDRAW_INTERVAL: Duration = Duration::from_millis(100);
const CLOCK_CHECK_INTERVAL: Duration = Duration::from_secs(60);

/// The hidden command that `--detach` starts.
pub async fn detached(app: &dyn App) -> Result<ExitCode> {
    if io::stdin().is_terminal() {
        return Err(Failure::setup("this command is not for typing").hint("use `cast --detach`"));
    }
    let background = app.background();
    let request = background.receive()?;
    // The config is loaded only so that the secrets in it are hidden from now on.
    let _ = app.load(&request.order.project.root);
    run(app, request, false, Detail::EveryRite, Some(background)).await
}

pub async fn run(
    app: &dyn App,
    request: CastRequest,
    json: bool,
    detail: Detail,
    background: Option<Arc<dyn Background>>,
) -> Result<ExitCode> {
    let CastRequest { mut order, every, events, notify } = request;
    let stream: fn() -> Screen = if background.is_some() { Screen::stderr } else { Screen::stdout };
    // With `--json`, the progress goes to standard error, and only results to the stream.
    let results = Arc::new(stream().detached());
    let screen = if json { Arc::new(Screen::stderr().detached()) } else { results.clone() };
    let operator: Arc<dyn Operator> = match background {
        Some(_) => Arc::new(JournalOnly),
        None => Arc::new(Terminal::new(screen.clone())),
    };
    let mut series = every.map(|every| Series::begin(app, &order, every)).transpose()?;
    let outputs = Arc::new(Outputs {
        screen: screen.clone(),
        detail,
        events: events.as_deref().map(Events::open).transpose()?,
        notify: notify.map(|command| (command, app.processes(&order.project))),
        background,
        began: Instant::now(),
    });
    sandbox::tell_of_gaps(app, &order)?;
    let locks = app.locks()?;
    let first_id = order.id.clone();
    let queue = background::queue(app, &order, Arc::new(Tree::new(screen.clone()))).await?;
    let mut signal = listen_for_stop(app, &screen, &results)?;
    loop {
        order.round = series.as_ref().map(|series| series.round(outputs.background.is_some()));
        let notifier = Arc::new(Notifier::new(outputs.clone(), order.clone()));
        let engine =
            app.engine(&order.project, notifier.clone(), operator.clone(), queue.clone())?;
        let stopped = Box::pin(signal_or_cancel(&mut signal, &*locks, [&first_id, &order.id]));
        let ending = tokio::select! {
            ending = engine.cast(order.clone(), stopped) => ending,
            never = redraw(&notifier.tree) => never,
        };
        let wanted_hosts = engine.wanted_hosts();
        let missing_login = engine.missing_login();
        drop(engine);
        let is_interrupted = ending.result.as_ref().is_err_and(Failure::is_interruption);
        if let Some(failure) = missing_login
            && !is_interrupted
        {
            let has_signed_in = tokio::select! {
                biased;
                offered = login::offer(app, &order, &failure, &*operator, &screen) => offered?,
                signal = &mut signal => return Err(Failure::stopped(signal)),
            };
            if has_signed_in {
                // The same id resumes a cast that failed. A heal has gone on and finished instead.
                if ending.result.is_ok() {
                    order.id = match &mut series {
                        Some(series) => series.next(&order.id)?,
                        None => app.journal()?.new_id(),
                    };
                }
                continue;
            }
        }
        let result_line = |json_value: &serde_json::Value| {
            if json {
                Some(json_line(json_value))
            } else {
                notifier.tree.result_line(&json_line(json_value))
            }
        };

        let Some(series) = series.as_mut().filter(|series| series.goes_on_after(&ending)) else {
            signals::exit_on_signal(app.ignores_hangups(), ending.result.as_ref().err());
            notifier.ended(&ending, true, app.secrets()).await;
            if sandbox::can_offer_hosts(&order, &ending) {
                let offer = sandbox::offer_hosts(app, &order, &wanted_hosts, &*operator, &screen);
                // The cast has ended, so a signal or an error ends only the offer.
                tokio::select! {
                    biased;
                    offered = offer => {
                        if let Err(failure) = offered {
                            screen.line(&format!("note: nothing more was granted: {failure}"));
                        }
                    }
                    _ = &mut signal => {}
                }
            }
            return print_ending(app, &order.id, ending, &screen, &stream(), result_line);
        };
        let after = series.after(app, &ending);
        if let Err(failure) = series.tidy(app, &order.id, &ending, after.differs) {
            screen.line(&format!("note: old casts were not pruned: {failure}"));
        }
        notifier.ended(&ending, after.is_news, app.secrets()).await;
        match &ending.result {
            Ok(finish) => {
                if let Some(line) = result_line(&finish.value) {
                    results.line(&line);
                }
            }
            Err(failure) => {
                screen.line(&format!("error: {}", safe_to_print(app, &failure.in_full())))
            }
        }
        let wait = humantime::format_duration(after.wait);
        let reminder = format!("again in {wait}; stop with: rituals cancel {first_id}");
        screen.line(&screen.paint.dim(reminder).to_string());
        results.draw(&[]);
        screen.draw(&[]);

        let next = tokio::select! {
            biased;
            signal = signal_or_cancel(&mut signal, &*locks, [&first_id, &order.id]) => Err(Failure::stopped(signal)),
            () = sleep_by_the_clock(app.clock(), after.wait) => {
                if after.resumes { Ok(order.id.clone()) } else { series.next(&order.id) }
            }
        };
        order.id = next.inspect_err(|why| signals::exit_on_signal(true, Some(why)))?;
        if let Some(background) = &outputs.background {
            let _ = screen.flush();
            background.empty_log();
        }
    }
}

/// A timer stands still while the machine is suspended, and the clock does not.
async fn sleep_by_the_clock(clock: &dyn Clock, wait: Duration) {
    let end = clock.now().plus(wait);
    while clock.now() < end {
        clock.sleep(end.since(clock.now()).min(CLOCK_CHECK_INTERVAL)).await;
    }
}

/// Never ends, so that it can be raced with the cast.
async fn redraw(tree: &Tree) -> Ending {
    loop {
        tokio::time::sleep(REDRAW_INTERVAL).await;
        tree.draw();
    }
}

fn print_ending(
    app: &dyn App,
    id: &CastId,
    ending: Ending,
    screen: &Screen,
    results: &Screen,
    result_line: impl Fn(&serde_json::Value) -> Option<String>,
) -> Result<ExitCode> {
    let shown = screen.flush();
    if let (RunStatus::Refused, Err(failure)) = (ending.run, &ending.result)
        && failure.kind == FailureKind::Paused
    {
        return Ok(show_refusal(app, failure));
    }
    let finish = ending.result.map_err(|failure| {
        let failure = match (failure.kind, shown) {
            (FailureKind::Stopped(Signal::ClosedPipe), Err(cause)) => cause,
            _ => failure,
        };
        let resume = format!("resume with: rituals cast --continue {id}");
        match (failure.kind, &failure.hint) {
            (FailureKind::Setup, _) => failure,
            (_, Some(hint)) => Failure { hint: Some(format!("{hint}\n{resume}")), ..failure },
            (_, None) => failure.hint(resume),
        }
    })?;
    if let Some(line) = result_line(&finish.value) {
        results.line(&line);
    }
    results.flush().map_err(|failure| {
        Failure::failed(failure.message)
            .hint(format!("the cast has finished, and `rituals log {id}` shows its result"))
    })?;
    if let Err(failure) = background::prune(app) {
        Screen::stderr().line(&format!("note: old casts were not pruned: {failure}"));
    }
    Ok(ExitCode::from(u8::from(finish.gave_up)))
}

/// Resolves when this process is to stop. The signals are caught from this call on.
fn listen_for_stop<'a>(
    app: &dyn App,
    screen: &'a Screen,
    results: &'a Screen,
) -> Result<BoxFuture<'a, Signal>> {
    let signal = signals::next(app.ignores_hangups())?;
    Ok(Box::pin(async move {
        tokio::select! {
            biased;
            signal = signal => signal,
            () = screen.closed.notified() => Signal::ClosedPipe,
            () = results.closed.notified() => Signal::ClosedPipe,
        }
    }))
}

async fn signal_or_cancel(
    signal: &mut BoxFuture<'_, Signal>,
    locks: &dyn Locks,
    ids: [&CastId; 2],
) -> Signal {
    tokio::select! {
        biased;
        signal = signal => signal,
        () = cancelled(locks, ids) => Signal::Cancel,
    }
}

/// The operator of a detached cast, whose answers come through the journal.
struct JournalOnly;

#[async_trait]
impl Operator for JournalOnly {
    async fn ask(&self, _: Option<&str>, _: &Question) -> Result<Answer> {
        pending().await
    }
}
