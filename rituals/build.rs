//! Packs the library's source into the binary. A project's own rituals are built against that
//! source, so they always match the binary, however it was installed.

use std::{
    env, fs,
    hash::{DefaultHasher, Hash, Hasher},
    io,
    path::{Path, PathBuf},
};

const PARTS: [&str; 9] =
    ["Cargo.toml", "Cargo.lock", "LICENSE", "pacts", "mills", "links", "gates", "inits", "rituals"];

fn main() -> io::Result<()> {
    let mut files = Vec::new();
    for part in PARTS {
        println!("cargo::rerun-if-changed=../{part}");
        gather(part.to_owned(), &mut files)?;
    }
    files.sort();
    let mut stamp = DefaultHasher::new();
    files.hash(&mut stamp);
    let library = format!("Library {{ stamp: \"{:016x}\", files: &{files:?} }}", stamp.finish());
    let out = PathBuf::from(env::var_os("OUT_DIR").unwrap_or_default());
    fs::write(out.join("library.rs"), library)
}

fn gather(path: String, files: &mut Vec<(String, String)>) -> io::Result<()> {
    let full = Path::new("..").join(&path);
    if !full.is_dir() {
        // The library has only text files, so any other file is not part of it.
        if let Ok(text) = String::from_utf8(fs::read(full)?) {
            files.push((path, text));
        }
        return Ok(());
    }
    for entry in fs::read_dir(full)? {
        let name = entry?.file_name().to_string_lossy().into_owned();
        // A crate's `tests` folder needs crates that are not packed, and no ritual is built with it.
        if !name.starts_with('.') && name != "target" && name != "tests" {
            gather(format!("{path}/{name}"), files)?;
        }
    }
    Ok(())
}
