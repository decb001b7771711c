//! Index-space operations.
