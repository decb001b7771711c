//! The CPU skeletons.
