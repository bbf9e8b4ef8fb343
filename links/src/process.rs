//! Starting and ending programs.

pub mod os;
