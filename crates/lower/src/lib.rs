//! Lowers the parts of a step to kernel code, for every target.
