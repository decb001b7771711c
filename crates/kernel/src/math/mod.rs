//! Float functions as plain arithmetic.
