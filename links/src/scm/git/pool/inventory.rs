//! The record of all that belongs in a worktree. It is kept beside the worktree, where no confined
//! program can write. Whatever it does not vouch for is removed, so losing it costs only time.

use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
    fs,
    io::{self, BufRead, BufReader, BufWriter, Read, Write},
    os::unix::ffi::{OsStrExt, OsStringExt},
    path::{Path, PathBuf},
    thread,
    time::{Duration, Instant},
};

use serde::{Deserialize, Serialize};

use super::{
    prepare::Prepared,
    scan::{ByPath, FileState, file_clock},
};

/// The coarsest file systems count time in steps of two seconds.
const LONGEST_CLOCK_STEP: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Origin {
    Git,
    Included,
    Prepare,
}

#[derive(Clone, Copy)]
pub struct Record {
    pub origin: Origin,
    pub state: FileState,
}

/// What is known of the worktree as a whole.
#[derive(Default, Serialize, Deserialize)]
pub struct Summary {
    /// The digest of the listing that was checked out.
    pub listing: String,
    /// The digest of all that decided how git wrote the files.
    pub conversions: String,
    /// The change time of the index that goes with the files.
    pub index_time: i64,
    /// Each included path, with the digest of the original that it was copied from.
    pub included: BTreeMap<String, String>,
    pub prepared: Prepared,
    /// False from when an agent is let in until the caches that it could write to are gone.
    pub caches_are_trusted: bool,
    /// The caches that were put aside while an agent works.
    pub put_aside: Vec<PathBuf>,
}

#[derive(Default)]
pub struct Inventory {
    pub summary: Summary,
    pub records: ByPath<Record>,
}

fn file(slot: &Path) -> PathBuf {
    slot.join("inventory")
}

impl Inventory {
    pub fn load(slot: &Path) -> Self {
        Self::read(&file(slot)).unwrap_or_default()
    }

    /// The file is a line of JSON, and then binary records, since there may be millions.
    fn read(file: &Path) -> io::Result<Self> {
        let mut input = BufReader::new(fs::File::open(file)?);
        let mut summary = String::new();
        input.read_line(&mut summary)?;
        let mut inventory = Self { summary: serde_json::from_str(&summary)?, ..Self::default() };
        while !input.fill_buf()?.is_empty() {
            let origin = match read_array(&mut input)? {
                [0] => Origin::Git,
                [1] => Origin::Included,
                [2] => Origin::Prepare,
                _ => return Err(io::ErrorKind::InvalidData.into()),
            };
            let state = FileState {
                mode: u32::from_le_bytes(read_array(&mut input)?),
                size: u64::from_le_bytes(read_array(&mut input)?),
                inode: u64::from_le_bytes(read_array(&mut input)?),
                change_time: i64::from_le_bytes(read_array(&mut input)?),
            };
            let mut path = Vec::new();
            input.read_until(0, &mut path)?;
            path.pop();
            inventory.records.insert(OsString::from_vec(path), Record { origin, state });
        }
        Ok(inventory)
    }

    pub fn save(&self, slot: &Path) -> io::Result<()> {
        let draft = slot.join("inventory.new");
        let mut output = BufWriter::new(fs::File::create(&draft)?);
        serde_json::to_writer(&mut output, &self.summary)?;
        output.write_all(b"\n")?;
        for (path, Record { origin, state }) in &self.records {
            output.write_all(&[*origin as u8])?;
            output.write_all(&state.mode.to_le_bytes())?;
            output.write_all(&state.size.to_le_bytes())?;
            output.write_all(&state.inode.to_le_bytes())?;
            output.write_all(&state.change_time.to_le_bytes())?;
            output.write_all(path.as_bytes())?;
            output.write_all(&[0])?;
        }
        output.flush()?;
        // Some file systems flush a file to the disk when it is renamed over another.
        crate::remove(&file(slot))?;
        fs::rename(draft, file(slot))?;
        self.wait_for_clock(slot)
    }

    /// File times advance in steps. A write within the step of a recorded one would go unseen.
    fn wait_for_clock(&self, slot: &Path) -> io::Result<()> {
        let latest = self.records.values().map(|record| record.state.change_time).max();
        let began = Instant::now();
        while Some(file_clock(slot)?) <= latest && began.elapsed() < LONGEST_CLOCK_STEP {
            thread::sleep(Duration::from_millis(1));
        }
        Ok(())
    }

    pub fn origin_of(&self, path: &OsStr) -> Option<Origin> {
        self.records.get(path).map(|record| record.origin)
    }

    pub fn made_by(&self, origin: Origin) -> impl Iterator<Item = (&OsStr, &FileState)> {
        let records = self.records.iter().filter(move |(_, record)| record.origin == origin);
        records.map(|(path, record)| (path.as_os_str(), &record.state))
    }
}

fn read_array<const N: usize>(input: &mut impl Read) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    input.read_exact(&mut bytes)?;
    Ok(bytes)
}
