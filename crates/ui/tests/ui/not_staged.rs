use warpfold::prelude::*;

fn branches(x: Val<i32>) -> Val<i32> {
    if x.gt(0) { x } else { -x }
}

fn compares(x: Val<i32>, y: Val<i32>) -> Val<bool> {
    x < y
}

fn indexes(xs: Vector<i32>, i: Val<i64>) -> Val<i32> {
    xs[i]
}

fn loops(xs: Vector<i32>) {
    for _ in xs {}
}

fn main() {}
