//! The port to what one cast leaves for the next. No confined program can reach it.

use serde::{Serialize, de::DeserializeOwned};

use crate::{failure::Result, text::whole_digest};

/// Names one entry. It is safe as a file's name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MemoryKey(String);

impl MemoryKey {
    /// `subject` is all that the entry depends on.
    pub fn of(kind: &'static str, subject: impl Serialize) -> Result<Self> {
        let subject = serde_json::to_string(&subject)?;
        Ok(Self(format!("{kind}-{}", whole_digest([subject]))))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// Any entry may be gone at any time, which costs work and is never an error.
pub trait Memory: Send + Sync {
    fn read(&self, key: &MemoryKey) -> Option<Vec<u8>>;
    fn write(&self, key: &MemoryKey, entry: &[u8]);
    fn forget(&self, key: &MemoryKey);
}

impl dyn Memory + '_ {
    pub fn recall<T: DeserializeOwned>(&self, key: &MemoryKey) -> Option<T> {
        crate::json::from_text(self.read(key)?).ok()
    }

    pub fn remember(&self, key: &MemoryKey, value: &impl Serialize) {
        if let Ok(entry) = serde_json::to_vec(value) {
            self.write(key, &entry);
        }
    }
}
