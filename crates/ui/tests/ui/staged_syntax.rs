use warpfold::prelude::*;

#[staged]
fn leaves_a_sum(x: Val<i32>) -> Val<i32> {
    1 + if x > 0 { x } else { return 0 }
}

#[staged]
fn leaves_a_guard(x: Val<i32>) -> Val<i32> {
    match x {
        0..10 if x > 5 || return 0 => 1,
        _ => 2,
    }
}

#[staged]
fn declares_first(x: Val<i32>) -> Val<i32> {
    let sign;
    if x < 0 {
        sign = -1;
    } else {
        sign = 1;
    }
    x * sign
}

#[staged]
fn hides_a_change(mut x: Val<i32>) -> Val<i32> {
    macro_rules! reset {
        () => {
            x = val(0)
        };
    }
    if x < 0 {
        reset!();
    }
    x
}

#[staged]
struct NoFunction;

fn main() {}
