use warpfold::prelude::*;

fn wrong_rank(m: Matrix<f32>, i: Val<i64>) -> Val<f32> {
    m.get(i)
}

#[staged]
fn wrong_rank_in_brackets(m: Matrix<f32>, i: Val<i64>) -> Val<f32> {
    m[i]
}

fn float_index(xs: Vector<f32>, x: Val<f32>) -> Val<f32> {
    xs.get(x)
}

fn two_floats(x: Val<f32>, y: Val<f64>) -> Val<f32> {
    x * y
}

fn two_floats_in_tensors(xs: Vector<f32>, ys: Vector<f64>) -> Vector<f32> {
    xs + ys
}

fn main() {}
