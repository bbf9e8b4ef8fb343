//! Named locks, shared by all of one user's casts.

use async_trait::async_trait;

use crate::failure::Result;

/// Held until it is dropped or its process dies.
pub type Held = Box<dyn Send + Sync>;

#[async_trait]
pub trait Locks: Send + Sync {
    fn try_lock(&self, name: &str) -> Result<Option<Held>>;
    /// Checks without taking the lock.
    fn is_held(&self, name: &str) -> Result<bool>;
    async fn lock(&self, name: &str) -> Result<Held>;
}
