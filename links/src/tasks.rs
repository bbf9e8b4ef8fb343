//! Task runners.
