//! The GPU skeletons.
