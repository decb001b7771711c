//! Ranks the vertices of a graph by PageRank: a gather and a scatter in a loop, until the ranks settle.
//!
//! ```text
//! cargo run --release --example pagerank -- GRAPH.mtx --output RANKS.npy
//! ```

mod support;

use std::path::PathBuf;
use support::matrix_market::SparseMatrix;
use warpfold::prelude::*;

/// The share of its time that a walk spends on each page, if it follows a link with the chance `damping` and otherwise
/// jumps to any page. From a page with no links it always jumps.
#[staged]
fn pagerank(pages: Val<i64>, links: Vector<(u32, u32)>, damping: Val<f64>) -> Vector<f64> {
    let (sources, targets) = links.unzip();
    let degrees = sources.histogram(pages);
    let mut ranks = Vector::fill(pages, 1.0 / pages as f64);
    let (mut change, mut steps) = (1.0, 0);
    while change > 1e-12 {
        assert!(steps < 10_000, "no convergence: step {steps} still moved the ranks by {change:.1e}; lower --damping");
        let flows = sources.map(|page| damping * ranks[page] / degrees[page] as f64);
        let followed = Vector::fill(pages, 0.0).scatter_with(targets, flows, |a, b| a + b);
        let next = followed + (1.0 - followed.sum()) / pages as f64;
        change = (next - ranks).map(|difference| difference.abs()).sum();
        ranks = next;
        steps += 1;
    }
    ranks
}

/// Prints the vertices of highest PageRank, counting from 1 as the file does.
#[derive(clap::Parser)]
pub struct Options {
    /// A Matrix Market file. Any entry but 0 in row i and column j is one link from i to j
    graph: PathBuf,
    /// A .npy file to write, with every rank
    #[arg(long)]
    output: Option<PathBuf>,
    /// The chance of following a link, from 0 up to 1
    #[arg(long, default_value_t = 0.85)]
    damping: f64,
    /// How many vertices to print
    #[arg(long, default_value_t = 10)]
    top: usize,
}

pub fn run(device: &Device, Options { graph, output, damping, top }: Options) -> support::Result<String> {
    if !(0.0..1.0).contains(&damping) {
        return Err(format!("--damping is {damping}, but must be at least 0 and below 1").into());
    }
    output.iter().try_for_each(|output| support::check_output(output, "npy", &[&graph]))?;
    let SparseMatrix { size, entries } = SparseMatrix::read(&graph)?;
    let links: Vec<_> = entries.into_iter().map(|(source, target, _)| (source, target)).collect();
    let ranks = device.compile(pagerank)?.run(size, &links, damping)?;

    let best = stage!(|ranks: Vector<f64>, top: Val<i64>| {
        ranks.enumerate().top_k_by_key(top, |(_, rank)| rank).map(|(page, rank)| (page as u32 + 1, rank))
    });
    let best = device.compile(best)?.run(&ranks, top.min(size))?.to_vec()?;
    output.map_or(Ok(()), |path| ranks.save_npy(path))?;
    let lines: String = best.iter().map(|(page, rank)| format!("\n{page}: {rank:.6e}")).collect();
    Ok(format!("vertices: {size}\nlinks: {}{lines}", links.len()))
}

fn main() -> std::process::ExitCode {
    support::main(run)
}
