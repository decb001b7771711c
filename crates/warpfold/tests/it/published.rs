//! Programs with published answers.
