//! Prints a kernel as CUDA C++.
