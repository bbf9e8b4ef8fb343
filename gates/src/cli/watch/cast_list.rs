//! The list of casts, read from the journal only when it can have changed.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use pacts::{
    child::Order,
    engine::App,
    event::Tone,
    failure::Result,
    journal::{Asked, CastFilter, CastId, CastRecord, Journal},
};

use crate::{background, cli::log};

/// How many of the newest casts are listed, beside older ones that run.
const CASTS_LISTED: u32 = 200;

pub struct Entry {
    pub record: CastRecord,
    /// Its ritual, or what its parent calls it.
    pub name: String,
    /// Zero for a cast that the user started.
    pub depth: usize,
    pub state: &'static str,
    pub tone: Tone,
    /// The current step of an unfinished cast.
    pub step: String,
    pub is_live: bool,
    pub repeats: bool,
}

impl Entry {
    pub fn id(&self) -> &CastId {
        &self.record.order.id
    }

    pub fn is_active(&self) -> bool {
        self.is_live || self.repeats
    }
}

pub struct CastList<'a> {
    app: &'a dyn App,
    pub journal: Arc<dyn Journal>,
    /// Active casts, then the others, each newest first and followed by its children.
    pub entries: Vec<Entry>,
    pub questions: Vec<Asked>,
    revision: i64,
    /// Whether a cast's children are listed, for the casts that the user has folded or unfolded.
    unfolded: HashMap<CastId, bool>,
}

impl<'a> CastList<'a> {
    pub fn new(app: &'a dyn App) -> Result<Self> {
        Ok(Self {
            app,
            journal: app.journal()?,
            entries: Vec::new(),
            questions: Vec::new(),
            revision: 0,
            unfolded: HashMap::new(),
        })
    }

    pub fn find(&self, id: &CastId) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.id() == id)
    }

    /// The cast's row, or else that of the cast that the user started.
    pub fn row_of(&self, id: &CastId) -> Option<usize> {
        let row = |id: &CastId| self.entries.iter().position(|entry| entry.id() == id);
        row(id).or_else(|| row(&id.root()))
    }

    /// The oldest question of this cast or of one under it.
    pub fn question(&self, id: &CastId) -> Option<&Asked> {
        self.questions.iter().find(|asked| asked.cast.is_within(id))
    }

    /// Shows the children of a cast that the user started, or hides them.
    pub fn toggle_children(&mut self, root: &CastId) {
        let is_open = self.entries.iter().any(|it| it.record.order.parent.as_ref() == Some(root));
        self.unfolded.insert(root.clone(), !is_open);
    }

    pub fn is_stale(&self) -> Result<bool> {
        if self.journal.revision()? != self.revision {
            return Ok(true);
        }
        // A cast that is killed writes nothing to the journal, so its lock is checked.
        for entry in self.entries.iter().filter(|entry| entry.depth == 0) {
            if (entry.is_live && !self.app.is_live(entry.id())?)
                || (entry.repeats && !background::repeats(self.app, entry.id())?)
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub fn read(&mut self) -> Result<()> {
        self.revision = self.journal.revision()?;
        self.questions = background::questions(self.app)?;
        let newest = CastFilter { limit: CASTS_LISTED, ..CastFilter::default() };
        let open = CastFilter { open: true, unfinished: true, ..newest.clone() };
        let mut records = self.journal.casts(&newest)?;
        records.extend(self.journal.casts(&open)?);
        let mut seen = HashSet::new();
        records.retain(|record| seen.insert(record.order.id.clone()));

        let roots = records.into_iter().map(|record| {
            let name = name(&record.order, None);
            self.entry(record, name, 0)
        });
        let mut roots = roots.collect::<Result<Vec<_>>>()?;
        roots.sort_by_key(|root| !root.is_active());
        let mut entries = Vec::new();
        for root in roots {
            if self.unfolded.get(root.id()).copied().unwrap_or(root.is_live) {
                self.add_with_children(root, &mut entries)?;
            } else {
                entries.push(root);
            }
        }
        self.entries = entries;
        Ok(())
    }

    fn add_with_children(&self, entry: Entry, entries: &mut Vec<Entry>) -> Result<()> {
        let children = self.journal.children(entry.id())?;
        let depth = entry.depth + 1;
        // A title never changes, so the parent's calls are read only when a child is new.
        let mut calls = Vec::new();
        if children.iter().any(|child| self.find(&child.order.id).is_none()) {
            calls = self.journal.calls(entry.id(), 0)?;
        }
        let started = calls.into_iter().filter(|call| call.medium == "cast");
        let titles: HashMap<_, _> = started
            .map(|call| (entry.id().started_by(call.visit, &call.key), call.title))
            .collect();
        entries.push(entry);
        for child in children {
            let known = self.find(&child.order.id).map(|known| known.name.clone());
            let name = known.unwrap_or_else(|| name(&child.order, titles.get(&child.order.id)));
            self.add_with_children(self.entry(child, name, depth)?, entries)?;
        }
        Ok(())
    }

    fn entry(&self, record: CastRecord, name: String, depth: usize) -> Result<Entry> {
        let id = &record.order.id;
        let is_live = record.ended.is_none() && self.app.is_live(id)?;
        // A round of `--every` is marked before it is recorded, so a cast that was not marked when
        // it was first listed never will be.
        let may_repeat = depth == 0 && self.find(id).is_none_or(|known| known.repeats);
        let repeats = may_repeat && background::repeats(self.app, id)?;
        let (state, tone) = match self.question(id) {
            Some(_) => ("asking", Tone::Busy),
            None => log::state(&record, is_live),
        };
        let step = match record.finish() {
            Some(_) => None,
            None => self.journal.checkpoints(id, 1)?.pop().map(|last| last.payload.step),
        };
        Ok(Entry {
            record,
            name,
            depth,
            state,
            tone,
            step: step.unwrap_or_default(),
            is_live,
            repeats,
        })
    }
}

/// What the list calls a cast. `title` is that of the parent's call, which starts with the ritual.
fn name(order: &Order, title: Option<&String>) -> String {
    let label = order.label.as_ref().unwrap_or(&order.ritual);
    let given = title.and_then(|title| title.strip_prefix(&order.ritual));
    match given {
        Some(given) if *label != order.ritual => given.trim().to_owned(),
        _ => label.trim().to_owned(),
    }
}
