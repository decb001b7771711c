//! Times a workload as the peers do: the median call, from submission until the device is idle, with a warm pool.

use std::time::Instant;
use warpfold::{Config, Device, Error, Function};

const WARM_UPS: usize = 3;
const CALLS: usize = 21;

pub type Outcome = Result<(), Box<dyn std::error::Error>>;

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum Scale {
    Check,
    Cpu,
    Full,
}

pub struct Bench<'a> {
    pub name: &'a str,
    pub scale: Scale,
    /// Each with the tuning that it was made from.
    pub configs: &'a [(&'a str, Config)],
}

impl Bench<'_> {
    /// The length of a vector that has `2^full` elements at full scale.
    pub fn len(&self, full: u32) -> usize {
        self.pick(1 << full, 1 << (full - 4), 100_003)
    }

    /// One of three, for the scales `full`, `cpu` and `check`.
    pub fn pick<T>(&self, full: T, cpu: T, check: T) -> T {
        match self.scale {
            Scale::Check => check,
            Scale::Cpu => cpu,
            Scale::Full => full,
        }
    }

    /// The rows and columns of a picture.
    pub fn image(&self) -> [usize; 2] {
        self.pick([16384; 2], [4096; 2], [301, 517])
    }

    pub fn measure<Inputs, Signature, Results>(
        &self,
        upload: impl Fn(&Device) -> Result<Inputs, Error>,
        compile: impl Fn(&Device) -> Result<Function<Signature>, Error>,
        call: impl Fn(&Function<Signature>, &Inputs) -> Result<Results, Error>,
        checksum: impl Fn(Results) -> Result<f64, Error>,
    ) -> Outcome {
        for (tuning, config) in self.configs {
            let device = Device::open(config)?;
            let inputs = upload(&device)?;
            let finish = |function: &Function<Signature>, start: Instant| {
                let results = call(function, &inputs)?;
                device.synchronize()?;
                Ok::<_, Error>((start.elapsed().as_secs_f64() * 1e3, results))
            };

            let start = Instant::now();
            let function = compile(&device)?;
            let (first_ms, results) = finish(&function, start)?;
            // The first results lie in fresh memory, so nothing stale can pass for them.
            let (statistics, sum) = (device.statistics(), checksum(results)?);

            let mut times = (0..WARM_UPS + CALLS)
                .map(|_| Ok(finish(&function, Instant::now())?.0))
                .collect::<Result<Vec<_>, Error>>()?;
            times[WARM_UPS..].sort_by(f64::total_cmp);
            let ms = times[WARM_UPS + CALLS / 2];
            let again = checksum(call(&function, &inputs)?)?;
            if again != sum {
                return Err(format!("the checksum changed from {sum} to {again} between calls").into());
            }
            let line = serde_json::json!({
                "workload": self.name,
                "peer": if tuning.is_empty() { "warpfold".into() } else { format!("warpfold[{tuning}]") },
                "scale": format!("{:?}", self.scale).to_lowercase(),
                "ms": (ms * 1e5).round() / 1e5,
                "checksum": sum,
                "kernels": statistics.launches,
                "peak_bytes": statistics.peak_bytes,
                "compile_ms": ((first_ms - ms) * 10.0).round() / 10.0,
            });
            println!("{line}");
        }
        Ok(())
    }
}
