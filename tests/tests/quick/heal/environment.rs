//! Which Python a heal's programs get. The installers are scripts here.

use tests::heal::HealFixture;

#[test]
fn gates_hooks_and_agents_find_the_worktrees_own_venv_first() {
    let fixture = HealFixture::local();
    fixture.advance("main", &[("uv.lock", ""), ("pyproject.toml", "")]);
    fixture.pull("a", &[("src/code", "bug\n"), ("notes", "")]);
    fixture.program("uv", "mkdir -p .venv/bin; echo : > .venv/bin/tool; chmod +x .venv/bin/tool");
    fixture.program("tool", "exit 1");
    fixture.script("repo/.git/hooks/pre-commit", "tool");
    fixture.gate(r#"tool && [ "$VIRTUAL_ENV" = "$PWD/.venv" ] && ! grep bug src/code"#);
    fixture.agent("tool && echo fix > src/code");
    fixture.cast("heal.mine").ends("healed").agent_calls(1);
}

#[test]
fn with_no_declared_dependencies_the_users_venv_runs_the_worktrees_code() {
    let fixture = HealFixture::local();
    fixture.advance("main", &[(".gitignore", "/venv\n"), ("pyproject.toml", ""), ("src/a.py", "")]);
    fixture.pull("a", &[("src/code", "bug\n"), ("notes", "")]);
    fixture.scratch.write("repo/venv/pyvenv.cfg", "");
    fixture.script("repo/venv/bin/python", r#"cd "$PYTHONPATH" && ! grep bug code"#);
    fixture.gate("python");
    fixture.agent("echo fix > src/code");
    fixture.cast("heal.mine").ends("healed").agent_calls(1);
}
