//! Packs the binary, its completions and its man page, and writes the script that installs them.
//! The binary carries the library.

use std::{
    env::consts::{ARCH, OS},
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};
use sha2::{Digest, Sha256};

use crate::cargo;

const COMPLETIONS: [(&str, &str); 3] = [
    ("bash", "share/bash-completion/completions/rituals"),
    ("zsh", "share/zsh/site-functions/_rituals"),
    ("fish", "share/fish/vendor_completions.d/rituals.fish"),
];

#[derive(clap::Args)]
pub struct Dist {
    /// Pack the unoptimised binary, which builds sooner
    #[arg(long)]
    dev: bool,
    /// The folder for the archive, its checksum and the install script [default: target/dist]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Where the archives will be published, for the install script
    #[arg(long, default_value = "", hide_default_value = true)]
    url: String,
}

pub fn run(Dist { dev, out, url }: Dist) -> Result<()> {
    ensure!(!url.contains('\''), "the URL may not hold a quote");
    let binary = if dev { cargo::build_binary()? } else { cargo::build_release(&[])? };
    let name = format!("rituals-{}-{ARCH}-{OS}", env!("CARGO_PKG_VERSION"));
    let stage = tempfile::tempdir()?;
    let staged_path = |path: &str| -> Result<PathBuf> {
        let path = stage.path().join(&name).join(path);
        fs::create_dir_all(path.parent().unwrap_or(&path))?;
        Ok(path)
    };
    fs::copy(&binary, staged_path("bin/rituals")?)?;
    for (shell, path) in COMPLETIONS {
        fs::write(staged_path(path)?, output_of(&binary, &["completions", shell])?)?;
    }
    fs::write(staged_path("share/man/man1/rituals.1")?, manual(&binary)?)?;
    let workspace = cargo::workspace();
    let mut pages = vec![PathBuf::from("README.md"), "LICENSE".into()];
    for entry in fs::read_dir(workspace.join("docs"))? {
        pages.push(Path::new("docs").join(entry?.file_name()));
    }
    for page in pages.iter().filter(|page| workspace.join(page).is_file()) {
        fs::copy(
            workspace.join(page),
            staged_path(&format!("share/doc/rituals/{}", page.display()))?,
        )?;
    }

    let out = out.unwrap_or_else(|| workspace.join("target/dist"));
    fs::create_dir_all(&out).with_context(|| format!("cannot create {}", out.display()))?;
    let archive = out.join(format!("{name}.tar.gz"));
    let mut tar = Command::new("tar");
    tar.arg("-czf").arg(&archive).arg("-C").arg(stage.path()).arg(&name);
    ensure!(tar.status().context("cannot start tar")?.success(), "tar failed");

    let checksum = Sha256::digest(fs::read(&archive)?);
    fs::write(out.join(format!("{name}.tar.gz.sha256")), format!("{checksum:x}  {name}.tar.gz\n"))?;
    let script = include_str!("dist/install.sh").replace("@VERSION@", env!("CARGO_PKG_VERSION"));
    fs::write(out.join("install.sh"), script.replace("@URL@", &url))?;
    println!("{}", archive.display());
    Ok(())
}

fn output_of(binary: &Path, args: &[&str]) -> Result<String> {
    let output = Command::new(binary).args(args).env_clear().stderr(Stdio::inherit()).output()?;
    ensure!(output.status.success(), "`rituals {}` failed", args.join(" "));
    Ok(String::from_utf8(output.stdout)?)
}

/// One page, made of the help of every command and ritual, so that it cannot go stale.
fn manual(binary: &Path) -> Result<String> {
    let top = output_of(binary, &["--help"])?;
    let about = escaped(top.lines().next().unwrap_or_default());
    let version = env!("CARGO_PKG_VERSION");
    let mut page = format!(
        ".TH RITUALS 1 \"\" \"rituals {version}\"\n.SH NAME\nrituals \\- {about}.SH DESCRIPTION\n{}",
        verbatim(&top)
    );
    let cast = output_of(binary, &["cast", "--help"])?;
    let commands =
        names_under(&top, "Commands:").filter(|name| *name != "help").map(|name| vec![name]);
    let rituals = names_under(&cast, "Rituals:").map(|name| vec!["cast", name]);
    for (heading, all) in [("COMMANDS", Vec::from_iter(commands)), ("RITUALS", rituals.collect())] {
        page += &format!(".SH {heading}\n");
        for words in all {
            let help = output_of(binary, &[&words[..], &["--help"]].concat())?;
            // The shared options are listed once, further up the page.
            let shared =
                if words.len() > 1 { "\nOptions of every" } else { "\nOptions of every command" };
            let own = help.split(shared).next().unwrap_or_default();
            page += &format!(".SS rituals {}\n{}", words.join(" "), verbatim(own));
        }
    }
    Ok(page)
}

/// The names in one section of a help text.
fn names_under<'a>(help: &'a str, heading: &'a str) -> impl Iterator<Item = &'a str> {
    let rows = help.lines().skip_while(move |line| *line != heading).skip(1);
    let rows = rows.map_while(|line| line.strip_prefix("  "));
    rows.filter_map(|row| row.split(' ').next().filter(|name| !name.is_empty()))
}

fn verbatim(text: &str) -> String {
    format!(".nf\n{}.fi\n", escaped(text.trim_end()))
}

fn escaped(text: &str) -> String {
    text.lines()
        .map(|line| ["\\&", &line.replace('\\', "\\e").replace('-', "\\-"), "\n"].concat())
        .collect()
}
