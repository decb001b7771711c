//! Stencils and transposes.

use super::Workload;

pub const WORKLOADS: &[Workload] = &[];

pub const PROBES: &[Workload] = &[];
