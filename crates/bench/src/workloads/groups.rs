//! Work along an axis or over segments, and filters.

use super::Workload;

pub const WORKLOADS: &[Workload] = &[];

pub const PROBES: &[Workload] = &[];
