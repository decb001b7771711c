//! The CPU peer that a Rust user would write with rayon and ndarray: safe code, vectorised only by the compiler.

mod data;
mod flat;
mod grids;
mod groups;
mod measure;
#[path = "../../../../crates/bench/src/data.rs"]
mod numbers;
mod pairs;
mod pool;
mod scans;
mod workloads;

use clap::Parser;
use clap::builder::PossibleValuesParser;
use measure::{Bench, Scale};
use workloads::WORKLOADS;

#[derive(Parser)]
#[command(about = "Times rayon and ndarray on the workloads of bench/peers; pipe the lines to bench/peers/verify.py")]
struct Options {
    #[arg(long, value_enum, value_delimiter = ',', default_value = "cpu")]
    scale: Vec<Scale>,
    /// Run only these workloads
    #[arg(long, value_delimiter = ',', value_parser = PossibleValuesParser::new(WORKLOADS.iter().map(|workload| workload.0)))]
    only: Vec<String>,
}

fn main() {
    let Options { scale: scales, only } = Options::parse();
    pool::keep_freed_pages();
    for scale in scales {
        for &(name, workload) in WORKLOADS {
            if only.is_empty() || only.iter().any(|chosen| chosen == name) {
                workload(&Bench { name, scale });
                pool::clear();
            }
        }
    }
}
