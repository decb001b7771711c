//! Keeps other crates from implementing a trait, so that it can gain items.

/// The type of a trait's `SEAL`, which no other crate can name. Unlike a supertrait, that stays out of rustc's errors.
pub struct Seal;
