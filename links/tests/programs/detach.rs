//! How a launcher learns why the process that it started has failed.
//!
//! The launcher starts the current program, which here is the test binary.

use std::ffi::OsString;

use links::process::os::Session;
use pacts::{
    background::Background,
    failure::{Cause, Failure, FailureKind},
};

use crate::shell::NoSecrets;

/// An argument that only the launched process gets. As a test filter, it matches nothing.
const LAUNCHED: &str = "launched-process";

#[test]
fn a_launcher_gets_the_failure_whole_whatever_its_text_looks_like() {
    let failure =
        Failure::setup("error: one\nhint: two").with_cause(Cause::NotFound).hint("three\nfour");
    if std::env::args().any(|arg| arg == LAUNCHED) {
        Session.report_failure(&failure, &NoSecrets);
        std::process::exit(2);
    }

    let thread = std::thread::current();
    let args = ["--exact", thread.name().unwrap(), LAUNCHED].map(OsString::from);
    assert_eq!(Session.launch(&args), Err(failure));
}

#[test]
fn a_process_that_reports_nothing_is_explained_by_its_standard_error() {
    let failure = Session.launch(&["--no-such-flag".into()]).unwrap_err();
    assert_eq!(failure.kind, FailureKind::Setup);
    assert!(failure.message.contains("no-such-flag"), "{failure}");
}
