//! Runs a Plan on a device.
