//! Starting and ending programs.
