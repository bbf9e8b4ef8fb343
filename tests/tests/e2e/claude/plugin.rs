//! The plugin in this repository, as Claude Code reads it.

use std::path::Path;

use tests::{binary::Run, model::Model, scratch::Scratch};

use super::{Turn, env, program};

#[test]
fn the_plugin_is_valid_and_installs_with_its_skills() {
    let scratch = Scratch::default();
    let model = Model::playing(|_| Turn::text("Hello."));
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap().to_str().unwrap();
    let claude = |args: &[&str]| {
        let mut command = scratch.command(program(), "bin");
        command.envs(env(&scratch, &model)).args(args).run().exits(0).stdout
    };
    for folder in [root, &format!("{root}/.plugins/ritual-scribe")] {
        claude(&["plugin", "validate", "--strict", folder]);
    }
    claude(&["plugin", "marketplace", "add", root]);
    claude(&["plugin", "install", "ritual-scribe@rituals"]);

    let session = claude(&["--print", "--verbose", "--output-format=stream-json", "Hello."]);
    for skill in ["ritual-scribe", "heal"] {
        assert!(session.contains(&format!(r#""ritual-scribe:{skill}""#)), "{session}");
    }
}
