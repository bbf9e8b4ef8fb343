use super::*;
use crate::land::failure::tests::failing;

const IGNORED: [&str; 10] = [
    ".env",
    "api/.env.test",
    "build",
    "config/master.key",
    "fixtures/large",
    "node_modules",
    "src/shop/_version.py",
    "tmp",
    "web/config.local.ts",
    "web/node_modules",
];

fn diagnosis(failure: &GateFailure) -> Option<SetupFault> {
    diagnose(failure, Path::new("/home/me/shop"), &IGNORED.map(str::to_owned))
}

#[test]
fn an_ignored_path_is_named_when_the_output_misses_it() {
    for (output, path) in [
        ("cat: .env: No such file or directory", ".env"),
        ("check.sh: 1: .: cannot open ./.env: No such file", ".env"),
        ("Error: ENOENT: no such file or directory, open '/p/1/tree/shop/.env'", ".env"),
        ("Error: ENOENT: no such file or directory, open '/p/1/tree/other/.env'", ".env"),
        ("open .env.test: no such file or directory", "api/.env.test"),
        (
            "Missing encryption key. Write it to /p/1/tree/shop/config/master.key.",
            "config/master.key",
        ),
        ("FileNotFoundError: [Errno 2] No such file: 'fixtures/large/a b.csv'", "fixtures/large"),
        ("ls: cannot access 'tmp': No such file or directory", "tmp"),
        ("E   ModuleNotFoundError: No module named 'shop._version'", "src/shop/_version.py"),
        ("Error: Cannot find module '../config.local'", "web/config.local.ts"),
        ("cat: /home/me/shop/.env: Permission denied", ".env"),
        ("error: copy .env from a colleague first", ".env"),
    ] {
        let fault = diagnosis(&failing(output));
        assert_eq!(fault, Some(SetupFault::IgnoredPath(path.into())), "{output}");
    }
}

#[test]
fn a_failure_of_the_code_is_no_fault_of_the_set_up() {
    for output in [
        "FAILED tests/test_a.py::test_total - assert 41 == 42",
        "error: build failed, user not found",
        "open /tmp/go-test/a.txt: no such file or directory",
        "warning: .env not found, so the defaults are used\nFAILED test_total",
        "cat: .env.example: No such file or directory",
        "Error: Cannot find module './removed'",
        "ModuleNotFoundError: No module named 'shop.old'",
        "KeyError: 'total'",
    ] {
        assert_eq!(diagnosis(&failing(output)), None, "{output}");
    }
}

#[test]
fn what_is_missing_on_the_machine_is_named() {
    use SetupFault::*;
    let program = |name: &str| MissingProgram(name.into());
    let package = |name: &str| MissingPackage(name.into());
    let variable = |name: &str| UnsetVariable { name: name.into(), env_file: Some(".env".into()) };
    for (output, fault) in [
        (".git/hooks/pre-commit: 2: exec: company-linter: not found", program("company-linter")),
        ("bash: line 1: just: command not found", program("just")),
        ("make: protoc: No such file or directory", program("protoc")),
        ("/usr/bin/env: ‘node’: No such file or directory", program("node")),
        ("error: no such command: `nextest`", program("cargo-nextest")),
        ("sh: 1: node_modules/.bin/jest: not found", package("node_modules/.bin/jest")),
        ("/usr/bin/python3: No module named pytest", package("pytest")),
        ("Error: Cannot find module '@babel/core'", package("@babel/core")),
        ("KeyError: 'DATABASE_URL'", variable("DATABASE_URL")),
        ("check: line 3: API_HOST: unbound variable", variable("API_HOST")),
        (
            "Error: Executable doesn't exist at /c/ms-playwright/chromium-1/chrome",
            MissingBrowser(BrowserTool::Playwright),
        ),
        ("Error: Could not find Chrome (ver. 131)", MissingBrowser(BrowserTool::Puppeteer)),
        ("Error: connect ECONNREFUSED 127.0.0.1:5432", NoLocalService),
        ("fatal: Could not resolve host: example.invalid", NoNetwork),
        ("write error: No space left on device", DiskFull),
    ] {
        assert_eq!(diagnosis(&failing(output)), Some(fault), "{output}");
    }
}

#[test]
fn a_denial_keeps_its_grant_unless_an_ignored_file_can_be_copied_instead() {
    let denial = Failure::setup("the sandbox kept it from using /data").hint("add it to `read`");
    let denied = |output| GateFailure { denial: Some(denial.clone()), ..failing(output) };
    let fault = diagnosis(&denied("cat: /data: Permission denied")).unwrap();
    assert_eq!(fault.fix(), "add it to `read`");
    let fault = diagnosis(&denied("cat: /home/me/shop/.env: Permission denied")).unwrap();
    assert!(fault.fix().starts_with("add .env to .worktreeinclude"));
}
