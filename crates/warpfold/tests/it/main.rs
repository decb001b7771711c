//! Tests of the public API, in one binary so that they link once.

mod accuracy;
mod arrays;
mod complex;
mod concurrency;
mod data;
mod derived;
mod divergence;
mod environment;
mod errors;
mod failures;
mod filters;
mod folds;
mod fusion;
mod halves;
mod host;
mod huge;
mod inner;
mod lines;
mod loans;
mod loops;
mod messages;
mod npy;
mod prints;
mod published;
mod random;
mod rng;
mod scalars;
mod scatters;
mod searches;
mod segments;
mod sorts;
mod stacks;
mod staged;
mod stencils;
mod surface;
mod trial;
mod views;

use std::sync::LazyLock;
use warpfold::{Config, Device, DeviceKind};

type Outcome = Result<(), warpfold::Error>;

/// The kinds under test: the CPU and the simulator, unless `WARPFOLD_TEST_DEVICES` lists others, as in `cpu,cuda`.
fn kinds() -> Vec<DeviceKind> {
    let names = std::env::var("WARPFOLD_TEST_DEVICES").unwrap_or_else(|_| "cpu,simulator".into());
    names.split(',').map(|name| name.parse().unwrap_or_else(|error| panic!("{error}"))).collect()
}

/// A new device, whose statistics no other test disturbs.
fn open(kind: DeviceKind, tuning: &[(&str, i64)]) -> Device {
    let config = with_nvrtc(Config::new(kind).cache(concat!(env!("CARGO_TARGET_TMPDIR"), "/kernels")));
    let config = tuning.iter().fold(config, |config, &(name, value)| config.tuning(name, value));
    Device::open(&config).unwrap_or_else(|error| panic!("cannot test on {kind}: {error}"))
}

/// One shared device of each of the [`kinds`].
fn devices() -> Vec<Device> {
    static DEVICES: LazyLock<Vec<Device>> = LazyLock::new(|| kinds().into_iter().map(|kind| open(kind, &[])).collect());
    DEVICES.clone()
}

/// If `WARPFOLD_TEST_NVRTC` names an architecture, such as 90, NVRTC must accept every kernel that is simulated.
fn with_nvrtc(config: Config) -> Config {
    match std::env::var("WARPFOLD_TEST_NVRTC") {
        Ok(architecture) => config.compile_for(architecture.parse().expect("WARPFOLD_TEST_NVRTC is a number")),
        Err(_) => config,
    }
}

/// Runs `test` on the interpreter and then on [`devices`]. A failed test's output names the device.
fn on_every_device(test: impl Fn(&Device) -> Outcome) -> Outcome {
    std::iter::once(Device::interpreter()?).chain(devices()).try_for_each(|device| {
        println!("on {}", device.name());
        test(&device)
    })
}
