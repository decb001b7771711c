//! Changing a part of a tensor.
