//! Branches and loops over arrays, and updates in place.
