//! Solves `A x = b` for a sparse, symmetric, positive definite `A`: ragged rows, and a whole solver as one program.
//!
//! ```text
//! cargo run --release --example conjugate_gradient -- A.mtx --rhs B.npy --output X.npy
//! ```

mod support;

use std::path::PathBuf;
use support::matrix_market::SparseMatrix;
use warpfold::prelude::*;

/// A square matrix, as the entries of one row after another.
#[derive(Clone, Copy, Value)]
struct Rows {
    offsets: Vector<i64>,
    columns: Vector<u32>,
    values: Vector<f64>,
}

impl Rows {
    fn new(size: Val<i64>, sorted_entries: Vector<(u32, u32, f64)>) -> Self {
        let (rows, columns, values) = sorted_entries.unzip();
        Self { offsets: rows.histogram(size).scan_from(0, |a, b| a + b), columns, values }
    }

    fn times(self, x: Vector<f64>) -> Vector<f64> {
        (self.values * x.gather(self.columns)).segments_at(self.offsets).sum()
    }
}

fn norm(x: Vector<f64>) -> Val<f64> {
    (x * x).sum().sqrt()
}

/// Conjugate gradients, preconditioned by the diagonal. It also gives the steps that it took.
#[staged]
fn iterate(a: Rows, diagonal: Vector<f64>, b: Vector<f64>, goal: Val<f64>, limit: Val<u32>) -> (Vector<f64>, Val<u32>) {
    let (mut x, mut residual, mut direction) = (Vector::fill(b.len(), 0.0), b, b / diagonal);
    let (mut fit, mut error, mut steps) = ((residual * direction).sum(), norm(residual), 0);
    while error > goal {
        assert!(steps < limit, "no convergence in {steps} steps: the matrix is singular, or needs more --max-steps");
        let pushed = a.times(direction);
        let curvature = (direction * pushed).sum();
        assert!(curvature > 0.0, "the matrix is not positive definite: for some p, p'Ap is {curvature:.1e}");
        x += fit / curvature * direction;
        residual -= fit / curvature * pushed;

        let next_fit = (residual * residual / diagonal).sum();
        direction = residual / diagonal + next_fit / fit * direction;
        (fit, error, steps) = (next_fit, norm(residual), steps + 1);
    }
    (x, steps)
}

/// The solution, the steps taken, and the length of the residual as a share of that of `b`.
#[staged]
fn solve(
    entries: Vector<(u32, u32, f64)>,
    diagonal: Vector<f64>,
    b: Vector<f64>,
    tolerance: Val<f64>,
    max_steps: Val<u32>,
) -> (Vector<f64>, Val<u32>, Val<f64>) {
    assert!(b.len() == diagonal.len(), "b has length {}, but the matrix has size {}", b.len(), diagonal.len());
    assert!(b.all(|x| x.is_finite()), "b has a number that is NaN or infinite");
    // Scaling keeps the squares of b's numbers in range.
    let scale = b.map(|x| x.abs()).max().max(f64::MIN_POSITIVE);
    let (a, b) = (Rows::new(b.len(), entries), b / scale);
    let (x, steps) = iterate(a, diagonal, b, tolerance * norm(b), max_steps);

    // The solver's own residual drifts from the true one as rounding errors gather.
    let residual = if norm(b) == 0.0 { 0.0 } else { norm(b - a.times(x)) / norm(b) };
    assert!(residual < 2.0 * tolerance, "rounding holds the residual at {residual:.1e}; raise --tolerance");
    (x * scale, steps, residual)
}

/// Solves A x = b by conjugate gradients.
#[derive(clap::Parser)]
pub struct Options {
    /// A Matrix Market file with A, which must be symmetric and positive definite
    matrix: PathBuf,
    /// A .npy file with b [default: all ones]
    #[arg(long)]
    rhs: Option<PathBuf>,
    /// A .npy file to write, with x
    #[arg(long)]
    output: Option<PathBuf>,
    /// The length of b - A x at which to stop, as a share of that of b
    #[arg(long, default_value = "1e-8")]
    tolerance: f64,
    /// The steps after which to give up
    #[arg(long, default_value_t = 20_000)]
    max_steps: u32,
}

/// Refuses a matrix that is plainly not symmetric, or not positive definite.
fn checked_diagonal(a: &SparseMatrix) -> Result<Vec<f64>, String> {
    if let Some((i, j, _)) = a.entries.iter().find(|&&(i, j, value)| (a.get(j, i) / value - 1.0).abs() > 1e-10) {
        return Err(format!("the matrix is not symmetric: entries ({0}, {1}) and ({1}, {0}) differ", i + 1, j + 1));
    }
    let positive = |i| match a.get(i, i) {
        value if value > 0.0 => Ok(value),
        value => Err(format!("the matrix is not positive definite: entry ({0}, {0}) is {value}", i + 1)),
    };
    (0..a.size as u32).map(positive).collect()
}

pub fn run(device: &Device, Options { matrix, rhs, output, tolerance, max_steps }: Options) -> support::Result<String> {
    if !(1e-16..1.0).contains(&tolerance) {
        return Err(format!("--tolerance is {tolerance:e}, but must be at least 1e-16 and below 1").into());
    }
    output.iter().try_for_each(|output| support::check_output(output, "npy", rhs.as_deref().as_slice()))?;
    let a = SparseMatrix::read(&matrix)?;
    let diagonal = checked_diagonal(&a)?;
    let b = rhs.map_or_else(|| device.upload(vec![1.0; a.size]), |path| device.load_npy_cast::<f64, 1>(path))?;

    let (x, steps, residual) = device.compile(solve)?.run(&a.entries, &diagonal, b, tolerance, max_steps)?;
    output.map_or(Ok(()), |path| x.save_npy(path))?;
    Ok(format!("steps: {steps}\nrelative residual: {residual:.1e}\nx: {:.6e}", x.to_array()?))
}

fn main() -> std::process::ExitCode {
    support::main(run)
}
