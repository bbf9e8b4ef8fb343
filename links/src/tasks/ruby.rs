//! Ruby projects, under Bundler.

use std::path::Path;

use pacts::tasks::{Build, BuildTool, Language, Linter};

use super::manifest;

pub struct Ruby;

impl BuildTool for Ruby {
    fn detect(&self, folder: &Path) -> Option<Build> {
        let has_gemfile = manifest::has_any(folder, &["Gemfile", "gems.rb"]);
        let rakefile = manifest::first_text(folder, &["Rakefile", "rakefile", "Rakefile.rb"]);
        if !has_gemfile && (rakefile.is_none() || !folder.join("lib").is_dir()) {
            return None;
        }
        let exec = if has_gemfile { "bundle exec " } else { "" };
        let mut build = Build::of(Language::Ruby);
        build.lockfiles = manifest::names(&["Gemfile", "Gemfile.lock", "gems.rb", "*.gemspec"]);
        if has_gemfile {
            // `install` asks the registry even when every gem is there, unless there is a lockfile.
            build.prepare = Some("{ bundle check || bundle install; }".to_owned());
            build.prepare_title = Some("bundle install".to_owned());
        }

        let rakefile = rakefile.unwrap_or_default();
        let compiles = folder.join("ext").is_dir() && rakefile.contains("ExtensionTask");
        let compile = if compiles { format!("{exec}rake compile && ") } else { String::new() };
        if compiles {
            build.also_compiles.push(Language::C);
        }
        if folder.join(".rspec").is_file() || holds_ruby(&folder.join("spec")) {
            let is_minitest = rakefile.contains("TestTask") && !rakefile.contains("RSpec");
            let runner = if is_minitest { "rake test" } else { "rspec" };
            build.suites.push(format!("{compile}{exec}{runner}"));
        }
        if folder.join("test").is_dir() {
            if manifest::has_any(folder, &["config/application.rb"]) {
                build.suites.push(format!("{exec}rails test"));
            } else if defines_test_task(&rakefile) {
                build.suites.push(format!("{compile}{exec}rake test"));
            } else if !rakefile.is_empty() && holds_ruby(&folder.join("test")) {
                build.suites.push(format!("{compile}{exec}rake"));
            }
        }

        // `-a` applies only the corrections that RuboCop calls safe.
        if folder.join(".standard.yml").is_file() {
            build
                .lint_fixes
                .push(manifest::fix(Linter::Rubocop, format!("{exec}standardrb --fix")));
        } else if folder.join(".rubocop.yml").is_file() {
            build.lint_fixes.push(manifest::fix(Linter::Rubocop, format!("{exec}rubocop -a")));
        }
        Some(build)
    }
}

fn holds_ruby(folder: &Path) -> bool {
    manifest::entries(folder).iter().any(|name| name.ends_with(".rb"))
}

/// `TestTask` makes a task named `test`, unless it is given another name.
fn defines_test_task(rakefile: &str) -> bool {
    let forms = [
        "TestTask.new do",
        "TestTask.new {",
        "TestTask.new\n",
        "TestTask.create",
        "(:test)",
        "(\"test\")",
        " :test do",
        "task :test ",
        "task test:",
    ];
    forms.iter().any(|form| rakefile.contains(form))
}
