//! Times warpfold on the workloads of `bench/peers`, and prints a line of JSON for each, as the peers do.

mod data;
mod growth;
mod measure;
mod programs;
mod tune;
mod workloads;

use clap::Parser;
use clap::builder::PossibleValuesParser;
use measure::{Bench, Scale};
use std::{path::PathBuf, process::ExitCode};
use warpfold::{Config, DeviceKind};
use workloads::{probes, with_peers};

#[derive(Parser)]
#[command(about = "Times warpfold on the workloads of bench/peers; pipe the lines to bench/peers/verify.py")]
struct Options {
    /// auto, cuda, cuda:N, cpu, simulator or interpreter
    #[arg(long, default_value = "auto")]
    device: DeviceKind,
    #[arg(long, value_enum, default_value = "check")]
    scale: Scale,
    /// Run only these workloads
    #[arg(long, value_delimiter = ',', value_parser = PossibleValuesParser::new(with_peers().iter().chain(&probes()).map(|workload| workload.0)))]
    only: Vec<String>,
    /// Run the workloads that have no peer, in place of the others
    #[arg(long)]
    probes: bool,
    /// Keep compiled kernels here, so that a second run's `compile_ms` is the time to load them
    #[arg(long)]
    cache: Option<PathBuf>,
    /// Write each kernel's source into this folder
    #[arg(long, value_name = "DIR")]
    dump_source: Option<PathBuf>,
    /// Override tuning parameters, as NAME=VALUE,NAME=VALUE; repeat it to compare several settings
    #[arg(long)]
    tuning: Vec<String>,
    /// Run nothing, and save each workload as DIR/NAME.wf, with one entry point of that name
    #[arg(long, value_name = "DIR")]
    save: Option<PathBuf>,
    /// Tune these from bad values, and compare with the defaults: softmax=MxN, rowsum=MxN or matmul=MxKxN
    #[arg(long, value_name = "CASE", num_args = 1..)]
    tune: Vec<tune::Case>,
    /// Time compiling programs of so many parts, and of ten times as many
    #[arg(long, value_name = "PARTS")]
    growth: Option<u16>,
    /// Only these shapes of program, for --growth
    #[arg(long, value_delimiter = ',', requires = "growth")]
    shapes: Vec<String>,
}

impl Options {
    fn config(&self, tuning: &str) -> Result<Config, String> {
        let config = Config::new(self.device);
        let config = if let Some(folder) = &self.cache { config.cache(folder) } else { config.no_cache() };
        let config = self.dump_source.iter().fold(config, Config::dump_source);
        tuning.split_terminator(',').try_fold(config, |config, setting| {
            let parsed = setting.split_once('=').and_then(|(name, value)| Some((name, value.parse().ok()?)));
            let (name, value) = parsed.ok_or_else(|| format!("`{setting}` is not NAME=INTEGER"))?;
            Ok(config.tuning(name, value))
        })
    }
}

fn run(options: &Options) -> Result<(), Box<dyn std::error::Error>> {
    let tunings = if options.tuning.is_empty() { &[String::new()] } else { &options.tuning[..] };
    let configs = tunings
        .iter()
        .map(|tuning| Ok((tuning.as_str(), options.config(tuning)?)))
        .collect::<Result<Vec<_>, String>>()?;
    if !options.tune.is_empty() {
        return options.tune.iter().try_for_each(|case| tune::run(case, &configs[0].1));
    }
    if let Some(parts) = options.growth {
        return growth::run(parts.into(), &options.shapes, &configs[0].1);
    }
    let mut chosen = if options.probes { probes() } else { with_peers() };
    if !options.only.is_empty() {
        chosen = [with_peers(), probes()].concat();
        chosen.retain(|workload| options.only.iter().any(|only| only == workload.0));
    }
    // The time that these take says nothing, and is long.
    let is_emulated = matches!(options.device, DeviceKind::Simulator | DeviceKind::Interpreter);
    let calls = if is_emulated { 0 } else { measure::CALLS };
    let save = options.save.as_deref();
    if let Some(folder) = save {
        std::fs::create_dir_all(folder).map_err(|error| format!("{}: {error}", folder.display()))?;
    }
    for (name, workload) in chosen {
        workload(&Bench { name, scale: options.scale, calls, drift: 0.0, configs: &configs, save })
            .map_err(|error| format!("{name}: {error}"))?;
    }
    Ok(())
}

fn main() -> ExitCode {
    let Err(error) = run(&Options::parse()) else { return ExitCode::SUCCESS };
    eprintln!("warpfold-bench: {error}");
    ExitCode::FAILURE
}
