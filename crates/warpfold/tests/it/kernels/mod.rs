//! Hand-placed kernels.

#![allow(unsafe_code, reason = "the layer's own `unsafe` is tested, and its misuse only on the simulator")]

mod arrays;
mod faults;
mod memory;
mod mistakes;
mod networks;

use warpfold::{kernel::*, prelude::*};

/// A kernel in which each `L` gets `size` elements, padded with zeros.
fn each<L: Within<Grid>, R: IntoPush<L>>(
    xs: Vector<i32>,
    size: usize,
    f: impl Fn(&mut L, Pull<i32>) -> R + 'static,
) -> Vector<R::Element> {
    Grid::new().launch(xs.pull().chunks(size).concat(move |level: &mut L, chunk| f(level, chunk.pad(size, 0))))
}

fn up_to(len: i32) -> Vec<i32> {
    (1..=len).collect()
}
