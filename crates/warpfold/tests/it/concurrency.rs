//! Streams, transfers and replayed loops.
