//! The watch on a checkout's git folder.

pub mod files;
