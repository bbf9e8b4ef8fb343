//! Requests through the sandbox's network and through the key proxy, beside the same ones sent directly.

use std::time::Instant;

use tests::{
    binary::Run,
    heal::HealFixture,
    model::Model,
    web::{Response, Server},
};

use crate::measure::{heading, program, repeated, span};

/// How many requests, and the bytes of each answer.
const LOADS: [(usize, usize); 3] = [(1, 1_000), (200, 1_000), (5, 20_000_000)];

fn requests(count: usize, options: &str, url: &str) -> String {
    format!("for _ in $(seq {count}); do curl -fsS -o /dev/null {options} {url} || exit; done")
}

pub fn run() {
    heading(&["Through", "Requests", "The whole cast", "The requests alone"]);
    for (count, bytes) in LOADS {
        let answer = format!(r#"{{"content": "{}"}}"#, "x".repeat(bytes));
        let server = Server::start(move |_| Response::new(200, &answer));
        let mut fixture = HealFixture::local();
        let model = [("ANTHROPIC_API_KEY", Model::KEY), ("ANTHROPIC_BASE_URL", &server.url())];
        fixture.env.extend(model.map(|(name, value)| (name.to_owned(), value.to_owned())));

        let download = requests(count, "", &server.url());
        let began = Instant::now();
        fixture.scratch.command("bash", "").args(["-c", &download]).run().exits(0);
        let direct = span(began.elapsed().as_secs_f64());
        let show = |through: &str, words: &str| {
            let cast = repeated(3, &program("BINARY"), &fixture.command(words), 0);
            println!("| {through} | {count} of {} kB | {cast} | {direct} |", bytes / 1000);
        };

        let url = server.url();
        fixture.set(&format!("sandbox.ports = [{}]", url.rsplit(':').next().unwrap()));
        fixture.program("download", &download);
        fixture.set("heal.tests = 'download'");
        show("The sandbox", "fix_tests");

        fixture.set("sandbox.agent_variables = ['ANTHROPIC_API_KEY']");
        let options = r#"-H "x-api-key: $ANTHROPIC_API_KEY" -d '{"model": "any"}'"#;
        fixture.agent(&requests(count, options, "$ANTHROPIC_BASE_URL/v1/messages"));
        show("The key proxy", "--prompt Ask");
    }
}
