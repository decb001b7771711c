//! Work on rows, columns, segments and bins. A matrix is a slice, row after row.

use crate::pool::Output;
use ndarray::{Array1, aview_mut1, aview1};
use rayon::prelude::*;

/// The items of each task, where every task needs a table of its own or repeats some work.
pub fn share_of_thread(items: usize) -> usize {
    items.div_ceil(rayon::current_num_threads())
}

pub fn row_sums(matrix: &[f32], columns: usize) -> Vec<f32> {
    matrix.par_chunks_exact(columns).map(|row| aview1(row).sum()).collect()
}

pub fn column_sums(matrix: &[f32], columns: usize) -> Vec<f32> {
    let sums = |band: &[f32]| band.chunks_exact(columns).fold(Array1::zeros(columns), |sums, row| sums + aview1(row));
    let bands = matrix.par_chunks(share_of_thread(matrix.len() / columns) * columns);
    bands.map(sums).reduce_with(|left, right| left + right).expect("there are rows").to_vec()
}

pub fn softmax(matrix: &[f32], columns: usize) -> Output<f32> {
    let mut out = Output::unfilled(matrix.len());
    out.par_chunks_exact_mut(columns).zip(matrix.par_chunks_exact(columns)).for_each(|(out, row)| {
        let max = row.iter().copied().fold(f32::NEG_INFINITY, f32::max);
        let mut out = aview_mut1(out);
        out.zip_mut_with(&aview1(row), |out, x| *out = (x - max).exp());
        out *= out.sum().recip();
    });
    out
}

pub fn segment_sums(values: &[f32], offsets: &[u32]) -> Vec<f32> {
    offsets.par_windows(2).map(|ends| aview1(&values[ends[0] as usize..ends[1] as usize]).sum()).collect()
}

pub struct Csr {
    pub offsets: Vec<u32>,
    pub columns: Vec<u32>,
    pub values: Vec<f32>,
}

pub fn sparse_product(matrix: &Csr, xs: &[f32]) -> Vec<f32> {
    let row_product = |ends: &[u32]| {
        let row = ends[0] as usize..ends[1] as usize;
        let entries = matrix.values[row.clone()].iter().zip(&matrix.columns[row]);
        entries.map(|(value, &column)| value * xs[column as usize]).sum::<f32>()
    };
    matrix.offsets.par_windows(2).map(row_product).collect()
}

pub fn histogram(xs: &[f32], bins: usize) -> Vec<u32> {
    let count = |xs: &[f32]| {
        let mut counts = vec![0; bins];
        for x in xs {
            counts[(x * bins as f32) as u32 as usize] += 1;
        }
        counts
    };
    let merge = |mut left: Vec<u32>, right: Vec<u32>| {
        left.par_iter_mut().zip(&right).with_min_len(1 << 14).for_each(|(left, right)| *left += right);
        left
    };
    xs.par_chunks(share_of_thread(xs.len())).map(count).reduce_with(merge).expect("there are values")
}
