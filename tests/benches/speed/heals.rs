//! Surveys beside cabinet's pattern of requests, and heals beside the time that their calls need.

use std::{
    thread::sleep,
    time::{Duration, Instant},
};

use tests::{
    binary::Run,
    forge::Fixture,
    github::Github,
    heal::{HealFixture, failed},
    web::{Response, Server},
};

use crate::measure::{Sample, heading, median, once, program, span};

const LATENCY: Duration = Duration::from_millis(100);

fn cast(fixture: &HealFixture<Github<'static>>, words: &str, code: i32) -> Sample {
    once(&program("BINARY"), &fixture.command(words), code)
}

pub fn surveys() {
    heading(&["Survey, at 100 ms a request", "Rituals", "1 + 3N `gh api` calls in turn", "Ratio"]);
    let server = Server::start(|_| {
        sleep(LATENCY);
        Response::new(200, "{}")
    });
    for pulls in [20, 100] {
        let survey = || {
            let fixture = HealFixture::github();
            fixture.open_mixed(pulls);
            fixture.before_each_answer(|_| sleep(LATENCY));
            cast(&fixture, "heal.mine --plan-only", 0)
        };
        let ours = median(5, survey);

        let (scratch, began) = (tests::scratch::Scratch::default(), Instant::now());
        for _ in 0..1 + 3 * pulls {
            let mut gh = scratch.command(program("GH"), "");
            gh.env("GH_TOKEN", "dummy")
                .envs(["GH_NO_UPDATE_NOTIFIER", "DO_NOT_TRACK"].map(|name| (name, "1")));
            gh.args(["api", &format!("{}/pulls", server.url())]).run().exits(0);
        }
        let theirs = began.elapsed().as_secs_f64();
        println!(
            "| {pulls} pull requests | {ours} | {} | {:.0}x faster |",
            span(theirs),
            theirs / ours.seconds
        );
    }
}

pub fn heals() {
    heading(&["Heal", "Time", "Agent calls", "Gate runs", "API requests"]);
    let show = |work: &str, fixture: &HealFixture<Github<'static>>, words: &str, code| {
        ["agents", "gates"]
            .iter()
            .for_each(|name| drop(fixture.scratch.write(format!("shared/{name}"), "")));
        let before = fixture.request_count();
        let sample = cast(fixture, words, code);
        let requests = fixture.request_count() - before;
        let [agents, gates] = ["agents", "gates"].map(|name| fixture.noted(name).len());
        println!("| {work} | {sample} | {agents} | {gates} | {requests} |");
        (sample.seconds, agents, gates)
    };
    let twenty = |text: fn(usize) -> &'static str| {
        let fixture = HealFixture::github();
        fixture.open_many(20, |n| (format!("src/b{n}"), text(n), failed("test")));
        fixture
    };

    let fixture = twenty(|_| "bug");
    fixture.agent("sleep 2 & mend; wait");
    fixture.gate("sleep 1 & tests; code=$?; wait; exit $code");
    let (took, agents, gates) = show(
        "20 red pull requests, 4 jobs, agent 2 s, gate 1 s",
        &fixture,
        "heal.mine --jobs 4",
        0,
    );
    let needed = (2 * agents + gates) as f64 / 4.0;
    println!("| Those calls alone | {}, so {:.2}x | | | |", span(needed), took / needed);

    let fixture = twenty(|n| if n % 4 == 0 { "hopeless" } else { "bug" });
    show(
        "20 red, 5 of them beyond repair, instant agent and gate",
        &fixture,
        "heal.mine --jobs 4",
        1,
    );
    show("The same sweep again", &fixture, "heal.mine --jobs 4", 1);
}

/// One red pull request, beside version 0.1.0. A warm pool has healed another one before.
pub fn repository_sizes() {
    heading(&["Files", "Pool", "Rituals", "0.1.0", "Ratio"]);
    for files in [50, 50_000] {
        let [ours, released] = ["BINARY", "RELEASED"].map(|name| {
            let fixture = HealFixture::github();
            fixture.bulk(files);
            let mut count = 0;
            let mut heal = || {
                count += 1;
                let branch = format!("topic{count}");
                let changed = format!("src/{branch}");
                fixture.pull_with(&branch, &[(&changed, "bug\n")], &[failed("test")]);
                let sample = once(&program(name), &fixture.command("heal.mine"), 0);
                fixture.close(&branch);
                sample
            };
            [heal(), median(5, heal)]
        });
        for (pool, (ours, released)) in ["New", "Warm"].iter().zip(ours.iter().zip(released)) {
            let ratio = ours.seconds / released.seconds;
            println!("| {files} | {pool} | {ours} | {released} | {ratio:.2}x |");
        }
    }
}
