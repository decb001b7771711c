//! Small calls, loops and concurrency.

use super::Workload;

pub const WORKLOADS: &[Workload] = &[];

pub const PROBES: &[Workload] = &[];
