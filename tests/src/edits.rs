//! Seeded shell scripts that edit a worktree in all the ways that git stores, converts or overlooks.

/// They are few, so that edits meet. Some are folders of others, or differ only in case.
const PATHS: [&str; 14] = [
    "a",
    "A",
    "a/b",
    "a/b/c.txt",
    "b.txt",
    "B.txt",
    "c.bat",
    "d.o",
    "lib",
    "lib/d.o",
    "lib/e.txt",
    "lib/target/f",
    "out/g h",
    "out/-é[1]",
];
const TEXTS: [&str; 6] = [r"one\n", r"two\n", r"one\r\n", r"a\r\nb\n", r"$Id$\n", ""];
const IGNORED: [&str; 5] = ["*.o", "target/", "/out", "a", "!d.o"];
const ATTRIBUTES: [&str; 6] =
    ["* text=auto", "*.txt text", "*.bat eol=crlf", "*.txt eol=crlf", "* ident", "* -text"];

/// `$p` and `$q` are paths. A command may fail, as when a file is where it needs a folder.
const BY_ANYBODY: [&str; 12] = [
    r#"printf "$text" > "$p""#,
    r#"printf "$text" > "$p""#,
    r#"printf "$text" >> "$p""#,
    r#"rm -rf "$p"; printf "$text" > "$p""#,
    r#"rm -rf "$p""#,
    r#"mv "$q" "$p""#,
    r#"chmod +x "$p""#,
    r#"rm -rf "$p"; ln -s missing/target "$p""#,
    r#"echo "$ignored" >> .gitignore"#,
    r#"echo "$ignored" > "$(dirname "$p")/.gitignore""#,
    r#"echo "$attribute" >> .gitattributes"#,
    r#"echo "$attribute" > "$(dirname "$p")/.gitattributes""#,
];

/// What leaves no trace in a commit.
const BY_A_PROGRAM: [&str; 10] = [
    r#"mkdir -p "$p/empty""#,
    r#"chmod 700 "$p""#,
    r#"chmod 555 "$p""#,
    r#"touch -t 200101010000 "$p""#,
    r#"ln "$q" "$p""#,
    r#"rm -rf "$p"; mkdir "$p"; mkfifo "$p/pipe""#,
    r#"git init -q "$p""#,
    r#"rm -rf "$p"; ln -s "$PWD/lib" "$p""#,
    r#"mv "$p" .swap && mv "$q" "$p"; mv .swap "$q""#,
    r#"cp -p "$p" .was && tr ot to < .was > "$p" && touch -r .was "$p"; rm .was"#,
];

pub struct Edits(u64);

impl Edits {
    pub fn seeded(seed: u64) -> Self {
        Self(seed)
    }

    /// The next number, from a linear congruential generator.
    pub fn below(&mut self, limit: usize) -> usize {
        self.0 =
            self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % limit
    }

    fn one_of(&mut self, choices: &[&'static str]) -> &'static str {
        choices[self.below(choices.len())]
    }

    /// Edits that can all be committed.
    pub fn of_a_person(&mut self) -> String {
        self.script(&BY_ANYBODY, 14)
    }

    /// The edits of an agent or a test.
    pub fn of_a_program(&mut self) -> String {
        self.script(&[&BY_ANYBODY[..], &BY_A_PROGRAM].concat(), 6)
    }

    fn script(&mut self, commands: &[&'static str], count: usize) -> String {
        let mut script = String::new();
        for _ in 0..count {
            let [p, q, text, ignored, attribute, command] =
                [&PATHS[..], &PATHS, &TEXTS, &IGNORED, &ATTRIBUTES, commands]
                    .map(|choices| self.one_of(choices));
            script += &format!(
                "(p='{p}' q='{q}' text='{text}' ignored='{ignored}' attribute='{attribute}'; \
                 mkdir -p \"$(dirname \"$p\")\"; {command}) 2> /dev/null || true\n"
            );
        }
        script
    }
}
