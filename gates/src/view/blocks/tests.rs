use std::time::Duration;

use super::*;

const WIDTH: usize = 60;

struct Scene(Blocks);

impl Scene {
    /// Child `n` is the rite `n`.
    fn with_children(children: u64) -> Self {
        let mut blocks = Blocks::new(Paint(false));
        for child in 1..=children {
            blocks.open(RiteId(child), &format!("heal.pr #{child}"), id(child));
        }
        Self(blocks)
    }

    fn record(&mut self, child: u64, event: Event<'_>) -> Vec<String> {
        self.0.record(&id(child), &event, WIDTH)
    }

    fn begin(&mut self, child: u64, rite: u64, medium: &str, title: &str) -> Vec<String> {
        self.record(child, Event::CallBegan { rite: RiteId(rite), medium, title })
    }

    fn end(&mut self, child: u64, rite: u64, mark: Mark, detail: &str) {
        let took = Duration::from_secs(2);
        self.record(child, Event::CallEnded { rite: RiteId(rite), mark, detail, took });
    }

    fn close(&mut self, child: u64) -> String {
        self.0.close(RiteId(child), Mark::Passed, "(9.0s)", WIDTH).unwrap().join("\n")
    }
}

fn id(child: u64) -> CastId {
    CastId::new(child.to_string())
}

#[test]
fn a_failed_command_shows_its_cause_and_not_its_last_lines() {
    let mut scene = Scene::with_children(1);
    scene.begin(1, 10, "shell", "make test");
    scene.record(1, Event::Output { rite: RiteId(10), text: "FAILED sum\na\nb\nTOTAL 91%\n" });
    scene.record(1, Event::Cause { rite: RiteId(10), text: "FAILED sum\n[… 3 lines cut …]\n" });
    scene.end(1, 10, Mark::Failed, "exit 1");
    let shown = scene.close(1);
    assert!(shown.contains("FAILED sum") && !shown.contains("TOTAL"), "{shown}");
}

#[test]
fn children_that_ran_side_by_side_are_printed_one_by_one() {
    let mut scene = Scene::with_children(2);
    scene.begin(1, 10, "shell", "make test");
    scene.begin(2, 20, "shell", "make test");
    scene.record(1, Event::Output { rite: RiteId(10), text: "a\nb\n\nc\n" });
    scene.record(2, Event::Output { rite: RiteId(20), text: "all is well\n" });
    scene.record(1, Event::Output { rite: RiteId(10), text: "1 failed\n" });
    scene.end(1, 10, Mark::Failed, "exit 1");
    scene.begin(1, 11, "coding", "repair lint, test (3.12), test (3.13) and 4 more");
    scene.end(2, 20, Mark::Passed, "");
    let tools =
        (1..=8).map(|n| AgentEvent::Tool { name: "Read".into(), detail: format!("src/{n}.rs") });
    let said = "\x1b[2JThe function returned the discount, and not the price after it.";
    for event in tools.chain([AgentEvent::Text(said.into())]) {
        scene.record(1, Event::Agent { rite: RiteId(11), event: &event });
    }
    scene.end(1, 11, Mark::Passed, "9 turns, $0.12");

    insta::assert_snapshot!(format!("▶ Summon\n{}\n{}", scene.close(2), scene.close(1)), @r"
    ▶ Summon
      ✓ cast  heal.pr #2  (9.0s)
        ✓ shell  make test  (2.0s)
      ✓ cast  heal.pr #1  (9.0s)
        ✗ shell  make test  (exit 1, 2.0s)
            b
            c
            1 failed
        ✓ coding  repair lint, test (3.…  (9 turns, $0.12, 2.0s)
            … 2 lines
            · Read src/3.rs
            · Read src/4.rs
            · Read src/5.rs
            · Read src/6.rs
            · Read src/7.rs
            · Read src/8.rs
            The function returned the discount, and not the
            price after it.
    ");
    assert!(scene.0.draw(24, WIDTH).is_empty());
}

#[test]
fn running_children_share_the_rows_and_show_their_newest_lines() {
    let mut scene = Scene::with_children(3);
    for (child, line) in (1..=3).flat_map(|child| (1..=9).map(move |line| (child, line))) {
        scene.record(child, Event::Said(&format!("{child}.{line}")));
    }
    let drawn = |rows| {
        let words = |line: &String| line.split_whitespace().take(4).collect::<Vec<_>>().join(" ");
        scene.0.draw(rows, WIDTH).iter().map(words).collect::<Vec<_>>().join("|")
    };
    assert_eq!(drawn(7), "↳ cast heal.pr #1|1.9|↳ cast heal.pr #2|2.9|↳ cast heal.pr #3|3.9");
    assert_eq!(drawn(0), "↳ cast heal.pr #1|↳ cast heal.pr #2|↳ cast heal.pr #3");
}

#[test]
fn what_led_to_a_question_is_printed_before_it_and_not_again() {
    let mut scene = Scene::with_children(1);
    assert!(scene.record(1, Event::Said("it is approved")).is_empty());
    assert_eq!(scene.begin(1, 10, "decide", "Push?")[1..], ["    it is approved"]);
    scene.end(1, 10, Mark::Passed, "yes");
    assert_eq!(scene.close(1), "  ✓ cast  heal.pr #1  (9.0s)\n    ✓ decide  Push?  (yes, 2.0s)");
}

#[test]
fn a_long_child_is_printed_in_parts_and_loses_no_line() {
    let mut scene = Scene::with_children(1);
    let early: Vec<_> = (0..250).flat_map(|_| scene.record(1, Event::Said("line"))).collect();
    assert_eq!(early.join("\n").matches("line").count(), 200);
    assert_eq!(scene.close(1).matches("line").count(), 50);
}
