//! The gate and `prepare` of each build tool, and of projects that use several.

use super::{Files, detect, expect_gate};

const JEST: (&str, &str) = ("package.json", r#"{"scripts": {"test": "jest"}}"#);
const PHPUNIT: (&str, &str) = ("composer.json", r#"{"require-dev": {"phpunit/phpunit": "11"}}"#);

/// An empty `prepare` stands for none.
#[track_caller]
fn expect(files: Files, gate: &str, prepare: &str) {
    expect_gate(files, gate);
    assert_eq!(detect(files).shown_prepare().unwrap_or_default(), prepare);
}

#[test]
fn each_build_tool_has_a_gate_and_installs_what_it_needs() {
    expect(&[("pom.xml", "")], "mvn -B verify", "");
    expect(&[("build.gradle.kts", ""), ("gradlew", "")], "bash ./gradlew check", "");
    expect(&[("mix.exs", "")], "mix test", "mix deps.get");
    expect(&[("deno.json", r#"{"tasks": {"test": "y"}}"#)], "deno task test", "deno install");
    expect(&[("Package.swift", ".testTarget(")], "swift test", "");
    expect(&[("pubspec.yaml", "sdk: flutter")], "flutter test", "flutter pub get");
    expect(&[PHPUNIT, ("phpunit.xml.dist", "")], "vendor/bin/phpunit", "composer install");
    let scripts = r#"{"scripts": {"test": "y", "check": ["@cs", "@test"], "cs": "x"}}"#;
    expect(&[("composer.json", scripts)], "composer run check", "composer install");
}

#[test]
fn ruby_is_tested_by_the_runner_that_its_files_show() {
    let gemfile = ("Gemfile", "");
    let test = ("test/a_test.rb", "");
    expect(&[gemfile, ("spec/a_spec.rb", "")], "bundle exec rspec", "bundle install");
    expect_gate(&[gemfile, test, ("Rakefile", "Rake::TestTask.new\n")], "bundle exec rake test");
    expect_gate(&[gemfile, test, ("config/application.rb", "")], "bundle exec rails test");
}

#[test]
fn dotnet_is_given_a_solution_only_if_it_would_have_to_choose() {
    let solution = ("App.sln", "App.csproj");
    expect(&[solution], "dotnet test", "dotnet restore");
    expect_gate(&[solution, ("App.Samples.sln", "A.csproj")], "dotnet test App.sln");
    expect_gate(&[("Native.sln", "Native.vcxproj")], "");
}

#[test]
fn cmake_turns_on_the_ordinary_tests_and_fails_if_it_finds_none() {
    let lists = "project(a)\noption(A_BUILD_TESTS \"\" OFF)\noption(A_CUDA_TEST \"\")\n";
    let tasks = detect(&[("CMakeLists.txt", lists), (".gitignore", "/build/\n")]);
    assert_eq!(tasks.prepare.unwrap(), "cmake -S . -B build/rituals -DA_BUILD_TESTS=ON");
    assert!(tasks.gate.unwrap().ends_with("build/rituals --output-on-failure --no-tests=error"));
    expect_gate(&[("CMakeLists.txt", "project(a)")], "");
}

#[test]
fn cmake_without_ctest_builds_the_projects_own_target_for_tests() {
    let project = ("CMakeLists.txt", "project(a)");
    let tasks = detect(&[project, ("test/CMakeLists.txt", "ADD_CUSTOM_TARGET (test ./run)")]);
    assert!(tasks.gate.unwrap().ends_with("&& cmake --build target/cmake --target test"));
    let both = "add_test(a a)\nadd_custom_target(check COMMAND cppcheck .)";
    let tasks = detect(&[project, ("test/CMakeLists.txt", both)]);
    assert!(tasks.gate.unwrap().ends_with("--no-tests=error"));
    expect_gate(&[project, ("test/CMakeLists.txt", "add_custom_target(testdata ./get)")], "");
}

#[test]
fn mocha_is_a_gate_only_where_it_would_find_tests() {
    let package = ("package.json", r#"{"devDependencies": {"mocha": "1"}}"#);
    expect_gate(&[package, ("test/a.js", "")], "npx --no -- mocha");
    expect_gate(&[package, (".mocharc.yml", "spec: web")], "npx --no -- mocha");
    expect_gate(&[package, ("web/a.test.js", "")], "");
}

#[test]
fn a_makefiles_gate_has_the_packages_that_it_uses_and_no_others() {
    let makefile = ("Makefile", "test:\n\tvendor/bin/phpunit");
    expect(&[makefile, PHPUNIT, ("Gemfile", "gem 'jekyll'")], "make test", "composer install");
}

#[test]
fn a_side_runner_never_stands_in_for_the_main_language() {
    let elixir = [("mix.exs", ""), ("lib/app.ex", "")];
    expect_gate(&[elixir[0], elixir[1], JEST], "mix test && npm run test");
    let makefile = ("Makefile", "test:\n\tnpm test");
    expect_gate(&[elixir[0], elixir[1], JEST, makefile], "make test && mix test");
    let server = [("server/go.mod", ""), ("server/main.go", "")];
    expect_gate(&[server[0], server[1], JEST], "npm run test && (cd server && go test ./...)");
}

#[test]
fn a_project_with_nothing_in_its_root_is_tested_folder_by_folder() {
    let web = ("web/package.json", JEST.1);
    let files = [("core/mix.exs", ""), web, ("examples/go.mod", "")];
    expect(
        &files,
        "(cd core && mix test) && (cd web && npm run test)",
        "(cd core && mix deps.get)",
    );
}
