//! Tells the user why their program is slower than it need be.

use std::collections::BTreeSet;
use std::io::Write;
use std::sync::Mutex;

/// Most users have no subscriber for `tracing`, so each distinct warning is also printed, once.
pub(super) fn warn(warning: String) {
    static PRINTED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    tracing::warn!("{warning}");
    if PRINTED.lock().is_ok_and(|mut printed| printed.insert(warning.clone())) {
        _ = writeln!(std::io::stderr(), "warpfold: {warning}");
    }
}
