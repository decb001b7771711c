//! What warpfold needs of the machine: its compilers, and a folder for compiled kernels.

use crate::{Outcome, kinds};
use std::path::{Path, PathBuf};
use warpfold::prelude::*;
use warpfold::{Config, DeviceKind};

/// Runs the calling test again in a process of its own, with `variables` set. True only in that process.
fn is_child_with(variables: &[(&str, &str)]) -> bool {
    const CHILD: &str = "WARPFOLD_TEST_CHILD";
    let identity = format!("{variables:?}");
    if let Ok(running) = std::env::var(CHILD) {
        return running == identity;
    }
    let mut child = std::process::Command::new(std::env::current_exe().unwrap());
    child
        .args(["--exact", std::thread::current().name().unwrap()])
        .env(CHILD, identity)
        .envs(variables.iter().copied());
    let report = String::from_utf8(child.output().unwrap().stdout).unwrap();
    assert!(report.contains("1 passed"), "{report}");
    false
}

fn compiled_kinds() -> impl Iterator<Item = DeviceKind> {
    kinds().into_iter().filter(|kind| matches!(kind, DeviceKind::Cpu | DeviceKind::Cuda(_)))
}

/// Maps `[1, 2]` on a new device. Gives the result, the kernels compiled and the kernels read from the cache.
fn map_afresh(config: &Config, f: fn(Val<f32>) -> Val<f32>) -> Result<(String, u64, u64), warpfold::Error> {
    let device = Device::open(config)?;
    let result = device.compile(|xs: Vector<f32>| xs.map(f))?.run(&[1.0, 2.0])?.to_vec()?;
    Ok((format!("{result:?}"), device.statistics().compilations, device.statistics().cache_hits))
}

fn entries(cache: &Path) -> Vec<PathBuf> {
    let children = |folder: &Path| std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    children(cache).flat_map(|version| children(&version)).collect()
}

#[test]
fn the_cache_tells_programs_apart_and_spares_every_repeat() -> Outcome {
    type Case = (fn(Val<f32>) -> Val<f32>, &'static str);
    let cases: [Case; 4] = [
        (|x| x + 1.0, "[2.0, 3.0]"),
        (|x| x + 2.0, "[3.0, 4.0]"),
        (|x| x * 0.0, "[0.0, 0.0]"),
        (|x| x * -0.0, "[-0.0, -0.0]"),
    ];
    for kind in compiled_kinds() {
        let folder = tempfile::tempdir().unwrap();
        let config = Config::new(kind).cache(folder.path());
        for (compiled, cached) in [(1, 0), (0, 1)] {
            for (f, expected) in cases {
                assert_eq!(map_afresh(&config, f)?, (expected.into(), compiled, cached), "on {kind}");
            }
        }
        assert_eq!(map_afresh(&config.no_cache(), cases[0].0)?, (cases[0].1.into(), 1, 0));
    }
    Ok(())
}

#[test]
fn a_damaged_entry_is_compiled_again_and_replaced() -> Outcome {
    for kind in compiled_kinds() {
        let folder = tempfile::tempdir().unwrap();
        let config = Config::new(kind).cache(folder.path());
        map_afresh(&config, |x| -x)?;
        let [entry] = &entries(folder.path())[..] else { panic!("there is one kernel") };
        let whole = std::fs::read(entry).unwrap();
        std::fs::write(entry, &whole[..whole.len() / 2]).unwrap();
        assert_eq!(map_afresh(&config, |x| -x)?, ("[-1.0, -2.0]".into(), 1, 0));
        assert_eq!(map_afresh(&config, |x| -x)?, ("[-1.0, -2.0]".into(), 0, 1));
    }
    Ok(())
}

#[test]
fn a_cache_that_cannot_be_written_is_no_error() -> Outcome {
    let file = tempfile::NamedTempFile::new().unwrap();
    for kind in compiled_kinds() {
        assert_eq!(map_afresh(&Config::new(kind).cache(file.path()), |x| -x)?, ("[-1.0, -2.0]".into(), 1, 0));
    }
    Ok(())
}

#[test]
fn a_missing_c_compiler_is_named_with_a_way_to_get_one() {
    if is_child_with(&[("CC", "no-such-compiler")]) {
        let message = Device::cpu().unwrap_err().to_string();
        assert!(
            message.contains("`no-such-compiler` could not be started") && message.contains("apt install gcc"),
            "{message}"
        );
    }
}

#[test]
fn without_a_gpu_auto_takes_the_cpu_and_cuda_says_why() -> Outcome {
    if is_child_with(&[("CUDA_VISIBLE_DEVICES", ""), ("WARPFOLD_DEVICE", "")]) {
        assert_eq!(Device::auto()?.name(), "cpu");
        let message = Device::cuda(0).unwrap_err().to_string();
        assert!(message.contains("no usable NVIDIA GPU") && message.contains("driver"), "{message}");
    }
    Ok(())
}

#[test]
fn the_environment_steers_auto() -> Outcome {
    if is_child_with(&[("WARPFOLD_DEVICE", "InterPreter")]) {
        assert_eq!(Device::auto()?.name(), "interpreter");
    }
    if is_child_with(&[("WARPFOLD_DEVICE", "Abacus")]) {
        let message = Device::auto().unwrap_err().to_string();
        assert!(message.starts_with("\"Abacus\" names no device"), "{message}");
    }
    Ok(())
}
