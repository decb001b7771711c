//! Times a workload as the other peers do: the median call, with its outputs allocated inside the time.

use std::{hint::black_box, time::Instant};

const WARM_UPS: usize = 2;

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum Scale {
    Check,
    Cpu,
    Full,
}

pub struct Bench {
    pub name: &'static str,
    pub scale: Scale,
}

impl Bench {
    /// One of three, for the scales `full`, `cpu` and `check`. The compiler may not specialise on it.
    pub fn pick<T>(&self, full: T, cpu: T, check: T) -> T {
        black_box(match self.scale {
            Scale::Check => check,
            Scale::Cpu => cpu,
            Scale::Full => full,
        })
    }

    /// The length of a vector that has `2^full` elements at full scale.
    pub fn len(&self, full: u32) -> usize {
        self.pick(1 << full, 1 << (full - 4), 100_003)
    }

    /// The rows and columns of a picture.
    pub fn image(&self) -> [usize; 2] {
        self.pick([16384; 2], [4096; 2], [301, 517])
    }

    pub fn measure<Results>(&self, call: impl Fn() -> Results, checksum: impl Fn(Results) -> f64) {
        // The pool is empty for the first call, so nothing stale can pass for its results.
        let checksum = checksum(call());
        let time = |_| {
            let start = Instant::now();
            let _results = black_box(black_box(&call)());
            start.elapsed().as_secs_f64() * 1e3
        };
        let calls = if self.name == "tiny" { 1001 } else { 21 };
        let mut times: Vec<f64> = (0..WARM_UPS + calls).map(time).collect();
        times[WARM_UPS..].sort_by(f64::total_cmp);
        let (name, ms) = (self.name, times[WARM_UPS + calls / 2]);
        let scale = format!("{:?}", self.scale).to_lowercase();
        println!(r#"{{"workload":"{name}","peer":"rayon","scale":"{scale}","ms":{ms:.6},"checksum":{checksum}}}"#);
    }
}
