//! What a prompt, a branch and the model can and cannot make it do.

use pacts::agent::Agent;
use serde_json::json;
use tests::model::{Model, Turn};

use super::Bench;

fn read(file: &str) -> Turn {
    Turn::tool("Read", json!({"file_path": file}))
}

#[tokio::test]
async fn a_prompt_attaches_no_file_and_runs_no_command() {
    let mut bench = Bench::always(Turn::text("Yes."));
    let private = bench.scratch.write("home/private", "private words");
    for prompt in [format!("See @{}", private.display()), "/context".to_owned()] {
        bench.task.prompt.clone_from(&prompt);
        assert_eq!(bench.reply().await.text, "Yes.");
        assert_eq!(bench.last_request().prompt(), prompt);
        assert!(!bench.last_request().mentions("private words"));
    }
}

#[tokio::test]
async fn nothing_that_a_branch_configures_is_run() {
    for read_only in [false, true] {
        let mut bench = Bench::scripted([
            read("sub/file"),
            Turn::tool("Skill", json!({"skill": "planted"})),
            Turn::bash("echo $PLANTED"),
            Turn::text("Done."),
        ]);
        bench.task.options.read_only = read_only;
        let command = format!("touch {}", bench.path("work/ran"));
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
            bench.scratch.write(format!("work/{file}"), &text);
        }
        assert_eq!(bench.reply().await.text, "Done.");
        assert!(!bench.scratch.path("work/ran").exists());
        assert!(!bench.last_request().mentions("planted value"));
        assert!(!bench.last_request().mentions("Indent with tabs"));
    }
}

#[tokio::test]
async fn a_login_in_the_users_settings_serves_every_call_and_no_command() {
    for read_only in [false, true] {
        let mut bench = Bench::scripted([Turn::bash("env"), Turn::text("Done.")]);
        let key = bench.env.remove("ANTHROPIC_API_KEY");
        let settings = json!({"env": {"ANTHROPIC_API_KEY": key}});
        bench.scratch.write("home/.claude/settings.json", &settings.to_string());
        bench.task.options.read_only = read_only;
        assert_eq!(bench.agent().check().await, Ok(()));
        assert_eq!(bench.reply().await.text, "Done.");
        assert_eq!(bench.last_request().mentions("HOME="), !read_only);
        assert!(!bench.last_request().mentions(Model::KEY));
    }
}

#[tokio::test]
async fn a_read_only_call_changes_nothing_and_reads_only_its_own_folders() {
    let mut bench = Bench::scripted([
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
    bench.scratch.write("home/.claude/settings.json", &settings.to_string());
    bench.scratch.write("work/file", "own words");
    bench.scratch.write("logs/log", "logged words");
    let private = bench.scratch.write("home/private", "private words");
    std::os::unix::fs::symlink(private, bench.path("work/link")).unwrap();
    bench.task.options.read_only = true;
    bench.task.permissions.readable.push(bench.scratch.path("logs"));

    assert_eq!(bench.reply().await.text, "Done.");
    let request = bench.last_request();
    assert_eq!(request.tools(), ["Glob", "Grep", "Read"]);
    assert!(request.mentions("own words") && request.mentions("logged words"));
    assert!(!request.mentions("private words") && !bench.scratch.path("work/new").exists());
}

#[tokio::test]
async fn approval_sees_every_use_of_a_tool_whatever_the_users_settings() {
    for settings in
        [json!({}), json!({"disableAllHooks": true, "permissions": {"allow": ["Bash"]}})]
    {
        let mut bench = Bench::scripted([
            Turn::bash("cat forbidden"),
            Turn::bash("touch allowed"),
            Turn::tool("Write", json!({"file_path": "unasked", "content": "x"})),
            Turn::text("Done."),
        ]);
        bench.scratch.write("home/.claude/settings.json", &settings.to_string());
        bench.scratch.write("work/forbidden", "private words");
        bench.task.options.approve = vec!["Bash".into(), "WebFetch".into()];
        bench.reply().await;
        let asked = [r#"Bash {"command":"cat forbidden"}"#, r#"Bash {"command":"touch allowed"}"#];
        assert_eq!(bench.host.requests(), asked);
        assert!(!bench.last_request().mentions("private words"));
        assert!(["work/allowed", "work/unasked"].iter().all(|it| bench.scratch.path(it).exists()));
    }
}

#[tokio::test]
async fn approval_covers_subagents_and_read_only_calls() {
    let delegate =
        json!({"description": "Look", "prompt": "Look.", "subagent_type": "general-purpose"});
    for read_only in [false, true] {
        let delegate = (!read_only).then(|| Turn::tool("Agent", delegate.clone()));
        let rest = [read("forbidden"), Turn::text("Done."), Turn::text("Done.")];
        let mut bench = Bench::scripted(delegate.into_iter().chain(rest));
        bench.scratch.write("work/forbidden", "private words");
        bench.task.options.read_only = read_only;
        bench.task.options.approve = vec!["Read".into(), "Agent".into()];
        bench.reply().await;
        assert_eq!(bench.host.requests().len(), if read_only { 1 } else { 2 });
        assert!(!bench.model.requests().iter().any(|request| request.mentions("private words")));
    }
}
