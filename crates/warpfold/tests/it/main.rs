//! Tests of the public API, in one binary so that they link once.

mod accuracy;
mod arrays;
mod child;
mod complex;
mod concurrency;
mod data;
mod derived;
mod devices;
mod distribution;
mod divergence;
mod endurance;
mod environment;
mod errors;
#[cfg(feature = "export")]
mod export;
mod failures;
mod filters;
mod folds;
mod foreign;
mod full_size;
mod fusion;
mod halves;
mod host;
mod huge;
mod inner;
mod kernels;
mod large;
mod limits;
mod lines;
mod loans;
mod loops;
mod messages;
mod mishaps;
mod npy;
mod operators;
mod pairs;
mod passing;
mod ports;
mod prints;
mod products;
mod published;
mod ragged;
mod random;
mod repeatable;
mod reuse;
mod riders;
mod rng;
mod rows;
mod saved;
mod scalars;
mod scatters;
mod searches;
mod segments;
mod siblings;
mod sorts;
mod split;
mod stacks;
mod staged;
mod stencils;
mod stored;
mod surface;
mod trial;
mod tuning;
mod views;

use devices::{configure, devices, kinds, open};
use warpfold::{Device, DeviceKind};

type Outcome = Result<(), warpfold::Error>;

/// A new device of each of the [`kinds`] but the CPU.
fn gpus(tuning: &[(&str, i64)]) -> Vec<Device> {
    kinds().into_iter().filter(|&kind| kind != DeviceKind::Cpu).map(|kind| open(kind, tuning)).collect()
}

/// Runs `test` on the interpreter and then on [`devices`]. A failed test's output names the device.
fn on_every_device(test: impl Fn(&Device) -> Outcome) -> Outcome {
    std::iter::once(Device::interpreter()?).chain(devices()).try_for_each(|device| {
        println!("on {}", device.name());
        test(&device)
    })
}
