//! Prints a kernel as C with explicit vectors.
