//! Work on pictures, each a slice, row after row. Edges are dealt with outside the inner loops, so those vectorise.

use crate::pool::Output;
use rayon::prelude::*;

/// The row `shift` below `row`, or the nearest that there is.
fn clamped_row(picture: &[f32], columns: usize, row: usize, shift: isize) -> &[f32] {
    let row = row.saturating_add_signed(shift).min(picture.len() / columns - 1);
    &picture[row * columns..][..columns]
}

pub fn stencil(picture: &[f32], columns: usize) -> Output<f32> {
    let mut out = Output::unfilled(picture.len());
    out.par_chunks_exact_mut(columns).enumerate().for_each(|(row, out)| {
        let [above, middle, below] = [-1, 0, 1].map(|shift| clamped_row(picture, columns, row, shift));
        let inner = out[1..].iter_mut().zip(middle.array_windows()).zip(&above[1..]).zip(&below[1..]);
        for (((out, [left, centre, right]), above), below) in inner {
            *out = 0.2 * (centre + above + below + left + right);
        }
        for (edge, neighbour) in [(0, 1), (columns - 1, columns - 2)] {
            out[edge] = 0.2 * (2.0 * middle[edge] + above[edge] + below[edge] + middle[neighbour]);
        }
    });
    out
}

fn gauss([a, b, c, d, e]: [f32; 5]) -> f32 {
    0.0625 * (a + e) + 0.25 * (b + d) + 0.375 * c
}

pub fn blur(picture: &[f32], columns: usize) -> Output<f32> {
    let mut out = Output::unfilled(picture.len());
    let padded_row = || vec![0.0; columns + 4];
    out.par_chunks_exact_mut(columns).enumerate().for_each_init(padded_row, |padded, (row, out)| {
        let [a, b, c, d, e] = [-2, -1, 0, 1, 2].map(|shift| clamped_row(picture, columns, row, shift));
        for (((((padded, &a), &b), &c), &d), &e) in padded[2..].iter_mut().zip(a).zip(b).zip(c).zip(d).zip(e) {
            *padded = gauss([a, b, c, d, e]);
        }
        let (first, last) = (padded[2], padded[columns + 1]);
        padded[..2].fill(first);
        padded[columns + 2..].fill(last);
        for (out, &window) in out.iter_mut().zip(padded.array_windows()) {
            *out = gauss(window);
        }
    });
    out
}

pub fn transpose(picture: &[f32], columns: usize) -> Output<f32> {
    const TILE: usize = 16;
    let rows = picture.len() / columns;
    let mut out = Output::unfilled(picture.len());
    out.par_chunks_mut(TILE * rows).enumerate().for_each(|(band, out)| {
        for (tile, lines) in picture.chunks(TILE * columns).enumerate() {
            for (out, column) in out.chunks_exact_mut(rows).zip(band * TILE..) {
                for (out, line) in out[tile * TILE..].iter_mut().zip(lines.chunks_exact(columns)) {
                    *out = line[column];
                }
            }
        }
    });
    out
}

fn escape_time(re: f32, im: f32) -> i32 {
    let (mut x, mut y, mut count) = (0.0f32, 0.0f32, 0);
    while count < 1000 && x * x + y * y <= 4.0 {
        (x, y) = (x * x - y * y + re, 2.0 * x * y + im);
        count += 1;
    }
    count
}

pub fn mandelbrot(res: &[f32], ims: &[f32]) -> Output<i32> {
    let mut out = Output::unfilled(res.len() * ims.len());
    out.par_chunks_exact_mut(res.len()).zip(ims).with_max_len(1).for_each(|(out, &im)| {
        for (out, &re) in out.iter_mut().zip(res) {
            *out = escape_time(re, im);
        }
    });
    out
}
