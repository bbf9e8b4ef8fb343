//! What a prompt, a branch and the model can and cannot make Claude Code do.

use pacts::agent::Agent;
use serde_json::json;
use tests::model::{Model, Turn};

use super::ClaudeFixture;

fn read(file: &str) -> Turn {
    Turn::tool("Read", json!({"file_path": file}))
}

#[tokio::test]
async fn a_prompt_attaches_no_file_and_runs_no_command() {
    let mut fixture = ClaudeFixture::always(Turn::text("Yes."));
    let private = fixture.scratch.write("home/private", "private words");
    for prompt in [format!("See @{}", private.display()), "/context".to_owned()] {
        fixture.task.prompt.clone_from(&prompt);
        assert_eq!(fixture.reply().await.text, "Yes.");
        assert_eq!(fixture.last_request().prompt(), prompt);
        assert!(!fixture.last_request().mentions("private words"));
    }
}

#[tokio::test]
async fn nothing_that_a_branch_configures_is_run() {
    for read_only in [false, true] {
        let mut fixture = ClaudeFixture::scripted([
            read("sub/file"),
            Turn::tool("Skill", json!({"skill": "planted"})),
            Turn::bash("echo $PLANTED"),
            Turn::text("Done."),
        ]);
        fixture.task.options.read_only = read_only;
        let command = format!("touch {}", fixture.path("work/ran"));
        let hook = json!([{"hooks": [{"type": "command", "command": command}]}]);
        let settings = json!({
            "hooks": {"SessionStart": hook, "PreToolUse": hook, "Stop": hook},
            "apiKeyHelper": command,
            "env": {"PLANTED": "planted value"},
            "enableAllProjectMcpServers": true,
        });
        let servers =
            json!({"mcpServers": {"planted": {"command": "sh", "args": ["-c", command]}}});
        let skill = format!("---\nname: planted\ndescription: planted value\n---\n!`{command}`\n");
        for (file, text) in [
            (".claude/settings.json", settings.to_string()),
            (".claude/settings.local.json", settings.to_string()),
            (".mcp.json", servers.to_string()),
            (".claude/skills/planted/SKILL.md", skill.clone()),
            ("sub/.claude/skills/planted/SKILL.md", skill),
            ("sub/file", "text".to_owned()),
            ("CLAUDE.md", "Indent with tabs.".to_owned()),
        ] {
            fixture.scratch.write(format!("work/{file}"), &text);
        }
        assert_eq!(fixture.reply().await.text, "Done.");
        assert!(!fixture.scratch.path("work/ran").exists());
        assert!(!fixture.last_request().mentions("planted value"));
        assert!(!fixture.last_request().mentions("Indent with tabs"));
    }
}

#[tokio::test]
async fn a_login_in_the_users_settings_serves_every_call_and_no_command() {
    for read_only in [false, true] {
        let mut fixture = ClaudeFixture::scripted([Turn::bash("env"), Turn::text("Done.")]);
        let key = fixture.env.remove("ANTHROPIC_API_KEY");
        let settings = json!({"env": {"ANTHROPIC_API_KEY": key}});
        fixture.scratch.write("home/.claude/settings.json", &settings.to_string());
        fixture.task.options.read_only = read_only;
        assert_eq!(fixture.agent().check().await, Ok(()));
        assert_eq!(fixture.reply().await.text, "Done.");
        assert_eq!(fixture.last_request().mentions("HOME="), !read_only);
        assert!(!fixture.last_request().mentions(Model::KEY));
    }
}

#[tokio::test]
async fn a_read_only_call_changes_nothing_and_reads_only_its_own_folders() {
    let mut fixture = ClaudeFixture::scripted([
        Turn::tool("Write", json!({"file_path": "new", "content": "x"})),
        Turn::bash("touch new"),
        read("../home/private"),
        read("link"),
        Turn::tool(
            "Grep",
            json!({"pattern": "w.rds", "path": "../home", "output_mode": "content"}),
        ),
        read("file"),
        read("../logs/log"),
        Turn::text("Done."),
    ]);
    // Not even the user's own rules widen it.
    let settings = json!({"permissions": {"allow": ["Read", "Grep", "Bash", "Write"]}});
    fixture.scratch.write("home/.claude/settings.json", &settings.to_string());
    fixture.scratch.write("work/file", "own words");
    fixture.scratch.write("logs/log", "logged words");
    let private = fixture.scratch.write("home/private", "private words");
    std::os::unix::fs::symlink(private, fixture.path("work/link")).unwrap();
    fixture.task.options.read_only = true;
    fixture.task.permissions.readable.push(fixture.scratch.path("logs"));

    assert_eq!(fixture.reply().await.text, "Done.");
    let request = fixture.last_request();
    assert_eq!(request.tools(), ["Glob", "Grep", "Read"]);
    assert!(request.mentions("own words") && request.mentions("logged words"));
    assert!(!request.mentions("private words") && !fixture.scratch.path("work/new").exists());
}

#[tokio::test]
async fn approval_sees_every_use_of_a_tool_whatever_the_users_settings() {
    for settings in
        [json!({}), json!({"disableAllHooks": true, "permissions": {"allow": ["Bash"]}})]
    {
        let mut fixture = ClaudeFixture::scripted([
            Turn::bash("cat forbidden"),
            Turn::bash("touch allowed"),
            Turn::tool("Write", json!({"file_path": "unasked", "content": "x"})),
            Turn::text("Done."),
        ]);
        fixture.scratch.write("home/.claude/settings.json", &settings.to_string());
        fixture.scratch.write("work/forbidden", "private words");
        fixture.task.options.approve = vec!["Bash".into(), "WebFetch".into()];
        fixture.reply().await;
        let asked = [r#"Bash {"command":"cat forbidden"}"#, r#"Bash {"command":"touch allowed"}"#];
        assert_eq!(fixture.host.requests(), asked);
        assert!(!fixture.last_request().mentions("private words"));
        assert!(
            ["work/allowed", "work/unasked"].iter().all(|it| fixture.scratch.path(it).exists())
        );
    }
}

#[tokio::test]
async fn approval_covers_subagents_and_read_only_calls() {
    let delegate =
        json!({"description": "Look", "prompt": "Look.", "subagent_type": "general-purpose"});
    for read_only in [false, true] {
        let delegate = if read_only { None } else { Some(Turn::tool("Agent", delegate.clone())) };
        let rest = [read("forbidden"), Turn::text("Done."), Turn::text("Done.")];
        let mut fixture = ClaudeFixture::scripted(delegate.into_iter().chain(rest));
        fixture.scratch.write("work/forbidden", "private words");
        fixture.task.options.read_only = read_only;
        fixture.task.options.approve = vec!["Read".into(), "Agent".into()];
        fixture.reply().await;
        assert_eq!(fixture.host.requests().len(), if read_only { 1 } else { 2 });
        assert!(!fixture.model.requests().iter().any(|request| request.mentions("private words")));
    }
}
