//! Healing pull requests: what its steps carry, and the mills that they ask.

pub trait Surveyor: Send + Sync {}
pub trait Verdicts: Send + Sync {}
pub trait Prompts: Send + Sync {}
pub trait Reports: Send + Sync {}
