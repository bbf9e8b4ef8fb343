//! `rituals excerpt`: the log cutter on its own.

use std::{
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
    process::ExitCode,
};

use clap::Args;
use pacts::{
    engine::App,
    failure::{Failure, Result},
    log::{EXCERPT_BYTES, chunks},
    secret::Sieve,
};
use serde_json::json;

use super::{Global, json_line};
use crate::view::screen::Screen;

#[derive(Args)]
pub struct ExcerptArgs {
    /// The log, or - for standard input
    file: PathBuf,

    /// The largest size of the excerpt, in bytes, from 100 to 1000000
    #[arg(long, value_name = "N", default_value_t = EXCERPT_BYTES as u32)]
    #[arg(value_parser = clap::value_parser!(u32).range(100..=1_000_000))]
    bytes: u32,
}

pub fn run(app: &dyn App, global: &Global, args: &ExcerptArgs) -> Result<ExitCode> {
    let excerpt = cut(app, global, args).map_err(|error| {
        Failure::setup(format!("cannot read {}: {error}", args.file.display()))
            .hint("name a log file, or - for standard input")
    })?;
    let screen = Screen::stdout();
    if global.json {
        screen.line(&json_line(&json!({ "excerpt": excerpt })));
    } else {
        excerpt.lines().for_each(|line| screen.line(line));
    }
    screen.flush()?;
    Ok(ExitCode::SUCCESS)
}

fn cut(app: &dyn App, global: &Global, args: &ExcerptArgs) -> io::Result<String> {
    let log: Box<dyn Read> = if args.file == Path::new("-") {
        Box::new(io::stdin())
    } else {
        Box::new(File::open(global.directory.join(&args.file))?)
    };
    let max_bytes = args.bytes as usize;
    let mut cutter = app.cutter(max_bytes);
    let mut sieve = Sieve::new(app.secrets());
    // The empty chunk at the end makes the sieve give up what it has held back.
    for chunk in chunks(log).chain([Ok(Vec::new())]) {
        let mut chunk = chunk?;
        sieve.sift(&mut chunk);
        cutter.push(&chunk);
    }
    // Taking out colour codes can join the halves of a secret, and hiding one can add bytes.
    let mut second_cutter = app.cutter(max_bytes);
    second_cutter.push(app.secrets().hide(&cutter.finish()).as_bytes());
    Ok(second_cutter.finish())
}
