//! Adapters of the port to the pull requests' records.

pub mod files;
