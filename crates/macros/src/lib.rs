//! The procedural macros of `warpfold`, which re-exports and documents them.
//!
//! They only parse and rearrange. What their output does is in `warpfold::__private`.
