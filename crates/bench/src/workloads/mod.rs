//! Gives each program its inputs and its checksum, as `bench/peers/README.md` defines them.
//!
//! A *probe* is a workload that has no peer. It checks its own result against plain Rust.

mod flat;
mod fused;
mod grids;
mod groups;
mod latency;
mod nests;
mod pairs;
mod products;
mod rows;
mod scatters;
mod sorting;
mod split;
mod variants;

pub use {products::matmul, rows::softmax};

use crate::data::weighted;
use crate::measure::{Bench, Outcome};
use warpfold::{Buffer, Element, Error};

pub type Workload = (&'static str, fn(&Bench) -> Outcome);

pub fn with_peers() -> Vec<Workload> {
    [
        flat::WORKLOADS,
        groups::WORKLOADS,
        rows::WORKLOADS,
        sorting::WORKLOADS,
        grids::WORKLOADS,
        pairs::WORKLOADS,
        products::WORKLOADS,
        fused::WORKLOADS,
        latency::WORKLOADS,
    ]
    .concat()
}

pub fn probes() -> Vec<Workload> {
    [
        groups::PROBES,
        rows::PROBES,
        nests::PROBES,
        scatters::PROBES,
        sorting::PROBES,
        grids::PROBES,
        pairs::PROBES,
        products::PROBES,
        fused::PROBES,
        latency::PROBES,
        split::PROBES,
        variants::PROBES,
    ]
    .concat()
}

fn checksum<T: Element + Into<f64>, const D: usize>(output: Buffer<T, D>) -> Result<f64, Error> {
    Ok(weighted(&output.to_vec()?, 0, T::into))
}

fn value<T: Element + Into<f64>>(output: Buffer<T, 0>) -> Result<f64, Error> {
    output.to_scalar().map(T::into)
}
