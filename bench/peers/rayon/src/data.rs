//! The structured inputs and the checksums that `reference.py` defines.

use crate::groups::Csr;
use crate::numbers::{self, centred, generate, hash, unit};

fn skewed_length(position: usize, classes: u32) -> usize {
    (hash(position, 3) & ((1 << (hash(position, 2) % classes)) - 1)) as usize
}

pub fn segment_offsets(len: usize) -> Vec<u32> {
    let segments = len / 64;
    let long = [1, 2, 3, 4].map(|fifth| fifth * (segments / 5));
    let mut offsets = vec![0];
    for segment in 0..segments {
        let length = if long.contains(&segment) { len / 32 } else { skewed_length(segment, 10) };
        offsets.push(len.min(offsets[segment] as usize + length) as u32);
    }
    offsets[segments] = len as u32;
    offsets
}

pub fn sparse_matrix(rows: usize) -> Csr {
    let (mut offsets, mut columns) = (vec![0], Vec::new());
    for row in 0..rows {
        let length = if row % 65536 == 1000 { rows / 128 } else { skewed_length(row, 8) };
        let (first, stride) = (columns.len(), rows / length.max(1));
        columns.extend((0..length).map(|entry| (entry * stride + hash(first + entry, 4) as usize % stride) as u32));
        offsets.push(columns.len() as u32);
    }
    Csr { values: centred(columns.len(), 1), offsets, columns }
}

pub fn clustered_points<const DIMENSIONS: usize>(points: usize, clusters: usize) -> Vec<[f32; DIMENSIONS]> {
    generate(points, |point| {
        let centre = hash(point, 2) as usize % clusters;
        std::array::from_fn(|axis| {
            (unit(DIMENSIONS * centre + axis, 3) - 0.5) + 0.25 * (unit(DIMENSIONS * point + axis, 1) - 0.5)
        })
    })
}

/// The checksum of the output numbered `output`.
pub fn weighted<T: Copy + Sync + Into<f64>>(values: &[T], output: u32) -> f64 {
    numbers::weighted(values, output, T::into)
}

/// The checksum of a picture that is chaotic in places, where random weights would cancel too much.
pub fn ramp_weighted(counts: &[i32], [rows, columns]: [usize; 2]) -> f64 {
    let term = |(position, &count)| f64::from(count) * ((position / columns + 1) * (position % columns + 1)) as f64;
    counts.iter().enumerate().map(term).sum::<f64>() / (rows * columns) as f64
}
