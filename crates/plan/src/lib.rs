//! Turns a Graph into host instructions and kernel launches.
