use rituals::prelude::*;
use tests::{
    forge::{Fixture, User},
    heal::HealFixture,
};

fn reading() -> Value {
    json!({ "headline": "Crash on\n$(start)", "asks": "A fix.", "touches": ["a.py"], "size": "small" })
}

#[test]
fn an_issue_is_filed_once_and_a_link_elsewhere_asks_nobody() {
    let fixture = HealFixture::github();
    fixture.agent(&format!("cat <<'END'\n{}\nEND", reading()));
    let number = Fixture::file(&*fixture, User::Stranger, "Crash", "At the start.");
    fixture.scratch.write("repo/TODO.md", "- [ ] Older");
    let link = format!("{}/author/project/issues/{number}", fixture.url());
    for _ in 0..2 {
        fixture.answering(&format!("triage --link={link}"), "file\n").exits(0);
    }
    let page = format!("https://github.invalid/author/project/issues/{number}");
    let filed = format!("- [ ] Older\n- [ ] Crash on $(start) ({page})\n");
    assert_eq!(fixture.scratch.read("repo/TODO.md"), filed);
    assert!(fixture.prompts().contains("author: stranger\nstate: open\n\nAt the start."));
    fixture.cast("triage --link=99").refuses(&["there is no #99 on"]);

    let (other, asked) = (HealFixture::github(), fixture.requests().len());
    let link = format!("triage --link={}/author/project/issues/{number}", other.url());
    fixture.cast(&link).refuses(&["the link is to 127.0.0.1:"]);
    assert_eq!((other.requests().len(), fixture.requests().len()), (0, asked));
}
