//! An ACP agent, through the binary.

use tests::{agent::ACP_PRELUDE, binary::Run, scratch::Scratch};

#[test]
fn doctor_starts_it_from_the_home_folder_and_knows_one_that_does_not_speak() {
    let scratch = Scratch::default();
    scratch.write("home/node_modules/agent/prelude", ACP_PRELUDE);
    scratch.script("home/node_modules/agent/main", r#". "${0%/*}/prelude"; greet"#);
    for (command, speaks) in
        [("~/node_modules/agent/main", true), ("cat", false), ("echo hi", false)]
    {
        scratch.write("home/.config/vekna/config.toml", &format!("agent.acp = '{command}'"));
        let text = scratch.rituals(&["doctor"]).run().stdout;
        assert_eq!(text.contains("✓ agent  "), speaks, "{text}");
    }
}
