use warpfold::prelude::*;

fn reset(x: &mut Val<f32>) {
    *x = val(0.0);
}

#[staged]
fn through_a_reference(mut xs: [Val<f32>; 2]) {
    for x in &mut xs {
        if *x < 0.0 {
            reset(x);
        }
    }
}

fn changes_a_capture(xs: Vector<f32>) -> Vector<f32> {
    let mut total = val(0.0);
    xs.map(stage!(|x| {
        total += x;
        total
    }))
}

fn main() {}
