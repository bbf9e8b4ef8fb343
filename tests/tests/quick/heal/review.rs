//! `review`, by name and as a task.

use serde_json::json;
use tests::{
    forge::{Fixture, REPO, User},
    heal::{HealFixture, talk::TOPIC},
};

const TASK: &str = "heal.mine --tasks review";

/// The prompt of the last call that is shown a diff.
fn last_diff<F: Fixture>(fixture: &HealFixture<F>) -> String {
    fixture.prompts().rsplit("The diff:\n").next().unwrap().to_owned()
}

#[test]
fn by_name_it_prints_and_posts_only_on_a_yes_or_with_post() {
    let fixture = HealFixture::github();
    fixture.topic();
    fixture.cast("review").refuses(&["no open pull request from main", "--base main"]);
    fixture.git("switch -q topic");
    fixture.cast("review --plan-only").ends("planned").agent_calls(0);
    let cast = fixture.cast("review").ends("waiting");
    assert!(cast.stdout.contains("Blocker  README.md:1\n      Stale."));
    assert_eq!(
        (&cast.result()["posted"], &cast.result()["findings"][1]["line"]),
        (&json!(false), &json!(3))
    );
    fixture.answering("review", "\n").ends("waiting");
    assert_eq!(fixture.seen().reviews().len(), 0);

    fixture.answering("review", "y\n").ends("healed");
    fixture.cast("review --post").ends("healthy").agent_calls(0);
    let seen = fixture.seen();
    assert_eq!((seen.reviews().len(), seen.pull.labels), (1, vec!["pr::thermo".to_owned()]));
}

#[test]
fn somebody_elses_pull_request_is_reviewed_and_not_labelled() {
    let fixture = HealFixture::github();
    fixture.topic();
    fixture.edit(TOPIC, |pull| pull.someone_elses = true);
    fixture.cast("review --number 1 --post").ends("healed");
    fixture.cast("review --number 1 --post").ends("healthy").agent_calls(0);
    fixture.cast("review --number 2").refuses(&["no open pull request #2"]);
    let seen = fixture.seen();
    assert_eq!(
        (seen.reviews().len(), seen.pull.labels.len(), fixture.noted("gates").len()),
        (1, 0, 0)
    );
}

#[test]
fn against_a_base_it_needs_no_forge_and_no_token() {
    let mut fixture = HealFixture::github();
    fixture.topic();
    fixture.env.retain(|(name, _)| name != "GH_TOKEN");
    fixture.git("switch -q topic");
    let cast = fixture.cast("review --base main").exits(0);
    assert_eq!(cast.result()["findings"].as_array().unwrap().len(), 2);
    assert!(last_diff(&fixture).contains("    3 +third"));
    fixture.cast("review --base HEAD").exits(0).agent_calls(0);
    fixture.cast("review --base nowhere").refuses(&["`nowhere` names no commit"]);
    fixture.cast("review --base main --post").refuses(&["--post"]);
    assert_eq!(fixture.request_count(), 0);
}

#[test]
fn a_narrowed_review_keeps_to_its_paths_and_does_not_stand_for_a_whole_one() {
    let fixture = HealFixture::github();
    fixture.topic();
    fixture.advance(TOPIC, &[("docs/page", "words\n")]);
    fixture.cast("review --number 1 --only ../x").refuses(&["below the root"]);
    fixture.cast("review --number 1 --only lib").refuses(&["nothing changes in lib"]);
    let narrowed = "review --number 1 --only ./src/ --focus naming --post";
    let cast = fixture.cast(narrowed).ends("healed");
    assert_eq!(cast.result()["findings"].as_array().unwrap().len(), 1);
    assert!(
        fixture.prompts().contains("this concern: naming")
            && !last_diff(&fixture).contains("docs/")
    );
    fixture.cast(narrowed).ends("healthy").agent_calls(0);
    fixture.cast(TASK).ends("healed").says(TOPIC, "a review with 1 finding");
    assert!(last_diff(&fixture).contains("docs/page"));
}

#[test]
fn after_new_commits_it_reads_only_those_and_repeats_no_point() {
    let fixture = HealFixture::github();
    fixture.topic();
    fixture.cast(TASK).ends("healed");
    fixture.advance("main", &[("src/theirs", "from the base\n")]);
    fixture.bash("git switch -q topic; git merge -q --no-edit main; git switch -q main");
    fixture.publish(TOPIC);
    fixture.cast(TASK).ends("healthy").agent_calls(0);

    fixture.advance(TOPIC, &[("src/more", "fresh\n")]);
    fixture.cast(TASK).ends("healed").says(TOPIC, "a review with no findings");
    let told = last_diff(&fixture);
    assert!(told.contains("+fresh") && !told.contains("+third") && !told.contains("from the base"));
    assert!(told.contains("- src/code:3 (open): **Minor** Why third?"));
    fixture.cast(TASK).ends("healthy").agent_calls(0);
}

#[test]
fn a_point_that_was_defused_for_posting_is_not_repeated_either() {
    let fixture = HealFixture::github();
    fixture.topic();
    fixture.talker(r#"findings() { finding src/code 1 minor "Ask @somebody about <T>"; }"#);
    fixture.cast(TASK).ends("healed").says(TOPIC, "a review with 1 finding");
    fixture.advance(TOPIC, &[("src/more", "fresh\n")]);
    fixture.cast(TASK).ends("healed").says(TOPIC, "a review with no findings");
}

#[test]
fn a_finding_off_the_diff_goes_in_the_body_of_the_one_review() {
    let fixture = HealFixture::github();
    fixture.topic();
    fixture.talker(
        r#"findings() { echo "$(finding src/code 1 minor A),$(finding src/code 2 minor B),$(finding src/code 99 minor C)"; }"#,
    );
    fixture.cast(TASK).ends("healed");
    let seen = fixture.seen();
    assert_eq!(
        (seen.texts(1), seen.texts(2)),
        (vec!["**Minor**\n\nA".into()], vec!["**Minor**\n\nB".to_owned()])
    );
    assert!(seen.reviews()[0].ends_with("**`src/code:99`**\n\n**Minor**\n\nC"));
    assert_eq!(fixture.requests().iter().filter(|it| it.path.ends_with("/reviews")).count(), 1);
}

#[test]
fn a_skill_replaces_the_method_and_foreign_text_stays_evidence() {
    let fixture = HealFixture::github();
    let head = fixture.topic();
    fixture.scratch.write(format!("{REPO}/skill.md"), "Count the commas.");
    fixture.set("cabinet.review_skill = 'skill.md'");
    fixture.edit(TOPIC, |pull| {
        (pull.title, pull.talk.description) = ("canary".into(), "canary".into())
    });
    fixture.remark(User::Stranger, 2, "canary");
    fixture.talker("echo planted > src/planted");
    fixture.cast(TASK).ends("healed");
    let prompts = fixture.prompts();
    let (trusted, fenced) = prompts.split_once("<evidence-").unwrap();
    assert!(trusted.contains("Count the commas.") && !trusted.contains("Wrong behaviour"));
    assert_eq!((trusted.matches("canary").count(), fenced.matches("canary").count()), (0, 3));
    assert_eq!(fixture.published_head(TOPIC), head);
}

#[test]
fn a_wait_label_that_comes_during_the_review_stops_the_post() {
    let fixture = HealFixture::github();
    fixture.topic();
    fixture.talker("pause");
    fixture
        .interrupted(TASK, |_| fixture.label(TOPIC, "pr::wait"))
        .says(TOPIC, "labelled pr::wait");
    assert_eq!(fixture.seen().reviews().len(), 0);
}
