//! Work on all pairs. Each inner loop runs over independent totals, since Rust does not vectorise a single one.

use crate::groups::share_of_thread;
use crate::pool::Output;
use ndarray::{ArrayView2, ArrayViewMut2, Axis, linalg::general_mat_mul};
use rayon::prelude::*;

pub const CLUSTERS: usize = 64;
const DIMENSIONS: usize = 16;
type Point = [f32; DIMENSIONS];

pub fn accelerations([xs, ys, zs]: [&[f32]; 3], masses: &[f32]) -> [Vec<f32>; 3] {
    const BLOCK: usize = 128;
    const SOFTENING: f32 = 1e-3;
    let mut out = [(); 3].map(|()| vec![0.0; masses.len()]);
    let [ax, ay, az] = out.each_mut().map(|axis| axis.par_chunks_mut(BLOCK));
    let [px, py, pz] = [xs, ys, zs].map(|axis| axis.par_chunks(BLOCK));
    (ax, ay, az, px, py, pz).into_par_iter().for_each(|(ax, ay, az, px, py, pz)| {
        for (((x, y), z), mass) in xs.iter().zip(ys).zip(zs).zip(masses) {
            let totals = ax.iter_mut().zip(ay.iter_mut()).zip(az.iter_mut());
            for (((ax, ay), az), ((px, py), pz)) in totals.zip(px.iter().zip(py).zip(pz)) {
                let (dx, dy, dz) = (x - px, y - py, z - pz);
                let squared = dx * dx + dy * dy + dz * dz + SOFTENING;
                let pull = mass / (squared * squared.sqrt());
                *ax += dx * pull;
                *ay += dy * pull;
                *az += dz * pull;
            }
        }
    });
    out
}

pub fn matrix_product(left: ArrayView2<f32>, right: ArrayView2<f32>) -> Output<f32> {
    let mut out = Output::unfilled(left.nrows() * right.ncols());
    let mut product = ArrayViewMut2::from_shape((left.nrows(), right.ncols()), &mut out).expect("it has that size");
    let band = share_of_thread(left.nrows());
    let bands = product.axis_chunks_iter_mut(Axis(0), band).into_par_iter().zip(left.axis_chunks_iter(Axis(0), band));
    bands.for_each(|(mut product, left)| general_mat_mul(1.0, &left, &right, 0.0, &mut product));
    out
}

pub fn min_plus_product(left: &[f32], right: &[f32], [rows, inner, columns]: [usize; 3]) -> Output<f32> {
    // So many rows of the result stay in the cache, and share each row of `right`.
    const BAND: usize = 4;
    let mut out = Output::unfilled(rows * columns);
    out.par_chunks_mut(BAND * columns).zip(left.par_chunks(BAND * inner)).for_each(|(out, left)| {
        out.fill(f32::INFINITY);
        for (step, right) in right.chunks_exact(columns).enumerate() {
            for (out, left) in out.chunks_exact_mut(columns).zip(left.chunks_exact(inner)) {
                let first = left[step];
                for (out, second) in out.iter_mut().zip(right) {
                    *out = out.min(first + second);
                }
            }
        }
    });
    out
}

/// The sum and the number of the points that are nearest to each centre.
type Clusters = [(Point, u32); CLUSTERS];

fn add(cluster: &mut (Point, u32), sum: &Point, count: u32) {
    cluster.0.iter_mut().zip(sum).for_each(|(total, x)| *total += x);
    cluster.1 += count;
}

fn assign(points: &[Point], centres: &[Point; CLUSTERS]) -> Clusters {
    let half_norms = centres.map(|centre| 0.5 * centre.iter().map(|x| x * x).sum::<f32>());
    let by_axis: [[f32; CLUSTERS]; DIMENSIONS] = std::array::from_fn(|axis| centres.map(|centre| centre[axis]));
    let mut clusters = [([0.0; DIMENSIONS], 0); CLUSTERS];
    for point in points {
        let mut scores = half_norms;
        for (x, coordinates) in point.iter().zip(&by_axis) {
            for (score, coordinate) in scores.iter_mut().zip(coordinates) {
                *score = (-x).mul_add(*coordinate, *score);
            }
        }
        let least = scores.into_iter().fold(f32::INFINITY, f32::min);
        let nearest = scores.iter().position(|&score| score == least).expect("the points are numbers");
        add(&mut clusters[nearest], point, 1);
    }
    clusters
}

pub fn k_means(points: &[Point]) -> [Point; CLUSTERS] {
    let merge = |mut left: Clusters, right: Clusters| {
        left.iter_mut().zip(right).for_each(|(cluster, (sum, count))| add(cluster, &sum, count));
        left
    };
    let mut centres = *points.first_chunk().expect("there are more points than clusters");
    for _ in 0..10 {
        let clusters = points.par_chunks(2048).map(|points| assign(points, &centres)).reduce_with(merge);
        for (centre, (sum, count)) in centres.iter_mut().zip(clusters.expect("there are points")) {
            if count > 0 {
                *centre = sum.map(|total| total / count as f32);
            }
        }
    }
    centres
}
