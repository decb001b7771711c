use warpfold::prelude::*;

#[staged]
fn scales_an_integer(n: Val<i32>) -> Val<i32> {
    n * 0.5
}

#[staged]
fn compares_tensors(xs: Vector<f32>, ys: Vector<f32>) -> Val<bool> {
    xs < ys
}

#[staged]
fn compares_two_floats(x: Val<f32>, y: Val<f64>) -> Val<bool> {
    x == y
}

#[staged]
fn tests_a_number(n: Val<i32>) -> Val<i32> {
    if n { 1 } else { 0 }
}

#[staged]
fn indexes_a_vec(weights: &Vec<f32>, i: Val<i64>) -> Val<f32> {
    weights[i]
}

fn main() {}
