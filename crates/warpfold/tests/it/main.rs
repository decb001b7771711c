//! Tests of the public API, in one binary so that they link once.

mod accuracy;
mod errors;
mod scalars;
mod surface;

use std::sync::LazyLock;
use warpfold::{Config, Device};

type Outcome = Result<(), warpfold::Error>;

/// The devices under test: the CPU and the simulator, unless `WARPFOLD_TEST_DEVICES` lists others, as in `cpu,cuda`.
fn devices() -> Vec<Device> {
    static DEVICES: LazyLock<Vec<Device>> = LazyLock::new(|| {
        let names = std::env::var("WARPFOLD_TEST_DEVICES").unwrap_or_else(|_| "cpu,simulator".into());
        let cache = concat!(env!("CARGO_TARGET_TMPDIR"), "/kernels");
        let open = |name: &str| Device::open(&with_nvrtc(Config::new(name.parse()?).cache(cache)));
        names
            .split(',')
            .map(|name| open(name).unwrap_or_else(|error| panic!("cannot test on {name}: {error}")))
            .collect()
    });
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
