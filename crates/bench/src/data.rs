//! The peers' inputs and checksums, in plain Rust, so that neither depends on the code under test.

use rayon::prelude::*;

pub fn hash(position: usize, stream: u32) -> u32 {
    let x = (position as u32).wrapping_add(stream.wrapping_mul(0x9E37_79B9));
    let x = (x ^ x >> 16).wrapping_mul(0x85EB_CA6B);
    let x = (x ^ x >> 13).wrapping_mul(0xC2B2_AE35);
    x ^ x >> 16
}

pub fn unit(position: usize, stream: u32) -> f32 {
    (hash(position, stream) >> 8) as f32 / (1 << 24) as f32
}

pub fn generate<T: Send>(len: usize, element: impl Fn(usize) -> T + Send + Sync) -> Vec<T> {
    (0..len).into_par_iter().map(element).collect()
}

/// Uniform numbers from `base` to `base + span`.
pub fn uniform(len: usize, stream: u32, base: f32, span: f32) -> Vec<f32> {
    generate(len, |position| base + span * unit(position, stream))
}

pub fn centred(len: usize, stream: u32) -> Vec<f32> {
    uniform(len, stream, -0.5, 1.0)
}

/// The checksum of the output numbered `output`. Its grouping is fixed, so equal arrays give equal bits.
pub fn weighted<T: Copy + Sync>(values: &[T], output: u32, to_float: impl Fn(T) -> f64 + Sync) -> f64 {
    const CHUNK: usize = 1 << 16;
    let term = |(position, &value)| f64::from(unit(position, 100 + output) - 0.5) * to_float(value);
    let chunks = values
        .par_chunks(CHUNK)
        .enumerate()
        .map(|(chunk, values)| (chunk * CHUNK..).zip(values).map(term).sum::<f64>());
    chunks.collect::<Vec<_>>().into_iter().sum()
}
