//! Many pull requests or files at once, made in a few runs of git.

use super::HealFixture;
use crate::{
    forge::{Ci, Fixture},
    github::{Github, ORIGIN, PullRequest},
};

impl HealFixture<Github<'static>> {
    /// Opens `b0`, `b1`… Each writes one file and has one check. Each leaves the base at a commit
    /// of its own, all of which change `contested`, and the clone has none of them.
    pub fn open_many(&self, count: usize, each: impl Fn(usize) -> (String, &'static str, Ci)) {
        let commit = |branch: &str, from: &str, path: &str, text: &str| {
            format!(
                "commit refs/heads/{branch}\ncommitter Author <author@example.invalid> 0 +0000\n\
                 data 0\n{from}M 644 inline {path}\ndata <<END\n{text}\nEND\n"
            )
        };
        let mut import = String::new();
        for n in 0..count {
            let first = if n == 0 { "from refs/heads/main^0\n" } else { "" };
            let (path, text, _) = each(n);
            import += &commit("main", first, "contested", &n.to_string());
            import += &commit(&format!("b{n}"), "from refs/heads/main\n", &path, text);
        }
        self.scratch.write("import", &import);
        self.bash(&format!("git -C ../{ORIGIN} fast-import --quiet < ../import"));
        let heads = self.git("ls-remote origin refs/heads/b*");
        for n in 0..count {
            self.add(PullRequest::new(&format!("b{n}")));
            let line = heads.lines().find(|line| line.ends_with(&format!("/b{n}"))).unwrap();
            self.set_check(&line[..40], &each(n).2);
        }
    }

    /// Puts this many small files on the base.
    pub fn bulk(&self, files: usize) {
        for n in 0..files {
            self.scratch.write(format!("repo/bulk/{}/{n}", n / 100), &n.to_string());
        }
        self.advance("main", &[]);
        self.git("gc --quiet");
    }

    /// A tenth of them conflict, and half are red.
    pub fn open_mixed(&self, count: usize) {
        self.open_many(count, |n| {
            let path = if n % 10 == 0 { "contested" } else { "own" };
            let check = if n % 2 == 1 { super::failed("test") } else { super::passed("test") };
            (path.to_owned(), "text", check)
        });
    }
}
