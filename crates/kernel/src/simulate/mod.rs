//! Simulates a GPU.
