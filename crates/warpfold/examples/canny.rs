//! Finds a picture's edges by Canny's method: stencils, then a `while` loop over the whole picture.
//!
//! ```text
//! cargo run --release --example canny -- IN.png OUT.png
//! ```

mod support;

use std::path::PathBuf;
use support::png;
use warpfold::prelude::*;

#[derive(Clone, Copy, PartialEq, Element)]
enum Edge {
    Absent,
    Weak,
    Strong,
}

/// Smooths five pixels in one direction.
fn blur(picture: Matrix<f32>, [down, across]: [i32; 2]) -> Matrix<f32> {
    picture.stencil(Boundary::Clamp, |at| {
        [-2, -1, 0, 1, 2].map(|k| at.get([k * down, k * across])).dot([1.0, 4.0, 6.0, 4.0, 1.0]) / 16.0
    })
}

/// Sobel's estimate of how fast the picture brightens, downwards and across.
fn gradients(picture: Matrix<f32>) -> Matrix<[f32; 2]> {
    picture.stencil(Boundary::Clamp, |at| {
        let down = [-1, 0, 1].map(|k| at.get([1, k]) - at.get([-1, k]));
        let across = [-1, 0, 1].map(|k| at.get([k, 1]) - at.get([k, -1]));
        [down, across].map(|rises| rises.dot([1.0, 2.0, 1.0]))
    })
}

/// Keeps the pixels that are steeper than their two neighbours along the gradient, and grades them.
#[staged]
fn ridges(gradients: Matrix<[f32; 2]>, low: Val<f32>, high: Val<f32>) -> Matrix<Edge> {
    const TAN_22_5: f32 = std::f32::consts::SQRT_2 - 1.0;
    let steepness = gradients.map(|[down, across]| down.abs() + across.abs());
    steepness.stencil(Boundary::constant(0.0), |at| {
        let [down, across] = gradients.get(at.index());
        let (before, after) = if down.abs() <= TAN_22_5 * across.abs() {
            (at.get([0, -1]), at.get([0, 1]))
        } else if across.abs() <= TAN_22_5 * down.abs() {
            (at.get([-1, 0]), at.get([1, 0]))
        } else if down * across > 0.0 {
            (at.get([-1, -1]), at.get([1, 1]))
        } else {
            (at.get([-1, 1]), at.get([1, -1]))
        };
        match at.centre() {
            here if here < low || here <= before || here < after => Edge::Absent,
            here if here < high => Edge::Weak,
            _ => Edge::Strong,
        }
    })
}

/// Strengthens each weak edge that touches a strong one, until there are no more.
#[staged]
fn hysteresis(mut edges: Matrix<Edge>) -> Matrix<Edge> {
    let mut is_spreading = true;
    while is_spreading {
        let next = edges.stencil(Boundary::constant(Edge::Absent), |at| {
            let mut touches = false;
            for offset in [[-1, -1], [-1, 0], [-1, 1], [0, -1], [0, 1], [1, -1], [1, 0], [1, 1]] {
                touches |= at.get(offset) == Edge::Strong;
            }
            if touches && at.centre() == Edge::Weak { Edge::Strong } else { at.centre() }
        });
        is_spreading = next.zip(edges).any(|(new, old)| new != old);
        edges = next;
    }
    edges
}

#[staged]
fn canny(grey: Matrix<u8>, low: Val<f32>, high: Val<f32>) -> Matrix<u8> {
    let smooth = blur(blur(grey.map(|level| level as f32), [0, 1]), [1, 0]);
    let edges = hysteresis(ridges(gradients(smooth), low, high));
    edges.map(|edge| if edge == Edge::Strong { u8::MAX } else { 0 })
}

/// Draws a picture's edges in white on black. A sharp step of 10 grey levels, out of 255, has a steepness of 25.
#[derive(clap::Parser)]
pub struct Options {
    /// A PNG, whose colours are taken as greys and whose transparency is ignored
    input: PathBuf,
    /// The PNG to write
    output: PathBuf,
    /// The steepness that continues an edge
    #[arg(long, default_value_t = 40.0, value_parser = support::positive)]
    low: f64,
    /// The steepness that starts one
    #[arg(long, default_value_t = 100.0, value_parser = support::positive)]
    high: f64,
}

pub fn run(device: &Device, Options { input, output, low, high }: Options) -> support::Result<String> {
    if low > high {
        return Err(format!("--low is {low}, but may not exceed --high, which is {high}").into());
    }
    support::check_output(&output, "png", &[&input])?;
    let mut picture = png::read(&input)?.into_luma8();
    let grey = (picture.as_raw(), [picture.height() as usize, picture.width() as usize]);
    let edges = device.compile(canny)?.run(grey, low as f32, high as f32)?;
    edges.copy_to(&mut picture)?;
    let count = picture.iter().filter(|&&level| level > 0).count();
    png::write(&picture.into(), &output)?;
    Ok(format!("{}: {count} pixels on edges, found on {}", output.display(), device.name()))
}

fn main() -> std::process::ExitCode {
    support::main(run)
}
