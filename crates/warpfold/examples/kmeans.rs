//! Clusters points by k-means: reductions inside a map, scatters, and loops whose state is a matrix.
//!
//! ```text
//! cargo run --release --example kmeans -- POINTS.npy -k 10 --labels LABELS.npy --centres CENTRES.npy
//! ```

mod support;

use std::path::PathBuf;
use warpfold::prelude::*;

#[derive(Clone, Copy, Value)]
struct Clusters {
    centres: Matrix<f64>,
    labels: Vector<i64>,
}

fn squared_distances(points: Matrix<f64>, to: Vector<f64>) -> Vector<f64> {
    points.rows().map(|point| (point - to).map(|x| x * x).sum())
}

/// Starts from the first point, and then always picks the point farthest from those picked.
#[staged]
fn spread_out(points: Matrix<f64>, k: Val<i64>) -> Matrix<f64> {
    let mut centres = points.take(k);
    let mut gaps = squared_distances(points, points.row(0));
    for picked in 1..k {
        let farthest = gaps.argmax();
        assert!(gaps[farthest] > 0.0, "k is {k}, but the number of distinct points is only {picked}");
        centres[[picked, ..]] = points.row(farthest);
        gaps = gaps.zip(squared_distances(points, points.row(farthest))).map(|(old, new)| old.min(new));
    }
    centres
}

/// Gives each point to its nearest centre.
fn assign(points: Matrix<f64>, centres: Matrix<f64>) -> Clusters {
    Clusters { centres, labels: points.rows().map(|point| squared_distances(centres, point).argmin()) }
}

/// The mean of each cluster's points. One that has none keeps its centre.
#[staged]
fn means(points: Matrix<f64>, Clusters { centres, labels }: Clusters) -> Matrix<f64> {
    let places = Matrix::generate(points.shape(), |[i, j]| [labels[i], j]);
    let sums = Matrix::fill(centres.shape(), 0.0).scatter_with(places, points, |a, b| a + b);
    let sizes = labels.histogram(centres.shape()[0]);
    sums.enumerate().map(|([c, j], sum)| if sizes[c] > 0 { sum / sizes[c] as f64 } else { centres[[c, j]] })
}

/// Lloyd's algorithm. It also gives the steps that it took.
#[staged]
fn kmeans(points: Matrix<f64>, k: Val<i64>, max_steps: Val<u32>) -> (Clusters, Val<u32>) {
    let [count, width] = points.shape();
    assert!(!points.is_empty(), "there are no points: the array is {count} by {width}");
    assert!(k <= count, "k is {k}, but the number of points is only {count}");
    let bad = points.rows().map(|point| if point.all(|x| (x * x).is_finite()) { 0 } else { 1 });
    assert!(bad.max() == 0, "point {} has a number that is NaN, infinite or too large", bad.argmax());

    let mut clusters = assign(points, spread_out(points, k));
    let mut steps = 0;
    loop {
        let next = assign(points, means(points, clusters));
        let moved = next.labels.zip(clusters.labels).map(|(new, old)| (new != old) as i64).sum();
        (clusters, steps) = (next, steps + 1);
        if moved == 0 {
            return (clusters, steps);
        }
        assert!(steps < max_steps, "no convergence: step {steps} still moved {moved} of the points; raise --max-steps");
    }
}

/// Clusters points by k-means.
#[derive(clap::Parser)]
pub struct Options {
    /// A .npy file with one point in each row
    points: PathBuf,
    /// The number of clusters
    #[arg(short, value_parser = clap::value_parser!(i64).range(1..))]
    k: i64,
    /// A .npy file to write, with each point's cluster
    #[arg(long)]
    labels: Option<PathBuf>,
    /// A .npy file to write, with each cluster's centre
    #[arg(long)]
    centres: Option<PathBuf>,
    /// The steps after which to give up
    #[arg(long, default_value_t = 1000)]
    max_steps: u32,
}

pub fn run(device: &Device, options: Options) -> support::Result<String> {
    for output in options.labels.iter().chain(&options.centres) {
        support::check_output(output, "npy", &[&options.points])?;
    }
    if let (Some(labels), Some(centres)) = (&options.labels, &options.centres)
        && std::path::absolute(labels)? == std::path::absolute(centres)?
    {
        return Err("--labels and --centres name the same file".into());
    }
    let points = device.load_npy_cast::<f64, 2>(&options.points)?;
    let (clusters, steps) = device.compile(kmeans)?.run(&points, options.k, options.max_steps)?;
    let sizes = clusters.labels.eval(|labels| labels.histogram(options.k))?;

    options.labels.map_or(Ok(()), |path| clusters.labels.save_npy(path))?;
    options.centres.map_or(Ok(()), |path| clusters.centres.save_npy(path))?;
    Ok(format!("steps: {steps}\nsizes: {sizes}\ncentres:\n{:.3}", clusters.centres.to_array()?))
}

fn main() -> std::process::ExitCode {
    support::main(run)
}
