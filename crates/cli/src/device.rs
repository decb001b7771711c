//! The flags that make a `Config`.

use crate::Outcome;
use bytesize::ByteSize;
use std::path::PathBuf;
use tracing_subscriber::filter::LevelFilter;
use warpfold::{Config, Device, DeviceKind, Error, Tuning};

#[derive(clap::Args)]
#[command(next_help_heading = "Device")]
pub struct DeviceOptions {
    /// auto, cuda, cuda:N or N, cpu, simulator, interpreter, or a part of a GPU's name; auto heeds WARPFOLD_DEVICE
    #[arg(short, long, default_value = "auto")]
    device: String,
    /// Keep compiled kernels here, rather than in the user's cache folder
    #[arg(long, value_name = "DIR")]
    cache: Option<PathBuf>,
    /// Neither read nor write compiled kernels on disk
    #[arg(long, conflicts_with = "cache")]
    no_cache: bool,
    /// Let compiled kernels take no more of the disk than this [default: 256MiB]
    #[arg(long, value_name = "BYTES", conflicts_with = "no_cache")]
    cache_limit: Option<ByteSize>,
    /// Have scatters give the same bits on every run; a GPU sorts their updates
    #[arg(long)]
    deterministic: bool,
    /// Take no more device memory than this, such as 8GiB
    #[arg(long, value_name = "BYTES")]
    memory_limit: Option<ByteSize>,
    /// Log each launch and copy on standard error; twice, also each kernel that a GPU loads and each MPI collective
    #[arg(short = 'L', long, action = clap::ArgAction::Count)]
    log: u8,
    #[command(flatten)]
    tuning: TuningOptions,
    #[command(flatten)]
    code: CodeOptions,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Tuning")]
struct TuningOptions {
    /// Take the values of a tuning file; the other flags override it
    #[arg(long, value_name = "FILE")]
    tuning: Option<PathBuf>,
    /// Set a tuning parameter; `warpfold parameters` lists them
    #[arg(short, long = "param", value_name = "NAME=VALUE")]
    parameters: Vec<Tuning>,
    /// The threads in a block, in place of occupancy's choice
    #[arg(long, value_name = "N", visible_alias = "default-thread-block-size")]
    default_block_size: Option<u32>,
    /// The blocks in a grid
    #[arg(long, value_name = "N")]
    default_grid_size: Option<u32>,
    /// The side of what a block works on at once
    #[arg(long, value_name = "N")]
    default_tile_size: Option<u32>,
    /// The side of what a thread works on at once
    #[arg(long, value_name = "N", visible_alias = "default-reg-tile-size")]
    default_register_tile_size: Option<u32>,
    /// The size at which one version of a step takes over from another
    #[arg(long, value_name = "N")]
    default_threshold: Option<i64>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Generated code")]
struct CodeOptions {
    /// Give NVRTC this option, unchecked
    #[arg(long = "nvrtc-option", value_name = "OPTION", allow_hyphen_values = true)]
    nvrtc_options: Vec<String>,
    /// Write each kernel's source into this folder
    #[arg(long, value_name = "DIR")]
    dump_source: Option<PathBuf>,
    /// Compile the files of this folder, unchecked, in place of the kernels that they were dumped from
    #[arg(long, value_name = "DIR")]
    load_source: Option<PathBuf>,
    /// The same as --dump-source, for PTX
    #[arg(long, value_name = "DIR")]
    dump_ptx: Option<PathBuf>,
    /// The same as --load-source, for PTX
    #[arg(long, value_name = "DIR")]
    load_ptx: Option<PathBuf>,
}

/// Turns a knob for each value that was given.
fn each<T>(config: Config, values: impl IntoIterator<Item = T>, knob: impl FnMut(Config, T) -> Config) -> Config {
    values.into_iter().fold(config, knob)
}

impl DeviceOptions {
    /// A process calls it once.
    pub fn open(&self) -> Outcome<Device> {
        self.open_with(&Device::open)
    }

    pub fn open_with(&self, open: &dyn Fn(&Config) -> Result<Device, Error>) -> Outcome<Device> {
        let kind = self.device.parse().or_else(|unknown| self.device.parse().map(DeviceKind::Cuda).or(Err(unknown)));
        let mut config = kind.clone().map_or_else(|_| Config::default().gpu_named(&self.device), Config::new);
        config = each(config, &self.cache, Config::cache);
        config = each(config, self.cache_limit.map(|limit| limit.as_u64()), Config::cache_limit);
        config = config.deterministic(self.deterministic);
        config = each(config, self.memory_limit.map(|limit| limit.as_u64()), Config::memory_limit);
        config = self.code.apply(config.tuned(&self.tuning.read()?));
        if self.no_cache {
            config = config.no_cache();
        }
        if self.log > 0 {
            let level = if self.log == 1 { LevelFilter::INFO } else { LevelFilter::DEBUG };
            let log = tracing_subscriber::fmt().with_max_level(level).without_time().log_internal_errors(false);
            log.with_writer(std::io::stderr).init();
            config = config.log_launches();
        }
        open(&config).map_err(|error| match (kind, error) {
            (Err(unknown), Error::NoGpu { message, .. }) => format!("{unknown}; as a GPU's name: {message}").into(),
            (_, error) => error.into(),
        })
    }
}

impl TuningOptions {
    fn read(&self) -> Outcome<Tuning> {
        let mut tuning = self.tuning.as_ref().map_or(Ok(Tuning::new()), Tuning::load)?;
        let defaults = [
            ("default_thread_block_size", self.default_block_size.map(i64::from)),
            ("default_grid_size", self.default_grid_size.map(i64::from)),
            ("default_tile_size", self.default_tile_size.map(i64::from)),
            ("default_reg_tile_size", self.default_register_tile_size.map(i64::from)),
            ("default_threshold", self.default_threshold),
        ];
        let defaults = defaults.into_iter().filter_map(|(name, value)| Some((name, value?)));
        for (name, value) in defaults.chain(self.parameters.iter().flat_map(Tuning::iter)) {
            tuning.set(name, value)?;
        }
        Ok(tuning)
    }
}

impl CodeOptions {
    #[allow(unsafe_code, reason = "edited code can do anything")]
    fn apply(&self, config: Config) -> Config {
        let config = each(each(config, &self.dump_source, Config::dump_source), &self.dump_ptx, Config::dump_ptx);
        // SAFETY: whoever gives code or options to this command vouches for them, as they would to a compiler.
        unsafe {
            let config = each(config, &self.nvrtc_options, |config, option| config.nvrtc_option_unchecked(option));
            let config = each(config, &self.load_source, |config, folder| config.load_source(folder));
            each(config, &self.load_ptx, |config, folder| config.load_ptx(folder))
        }
    }
}
