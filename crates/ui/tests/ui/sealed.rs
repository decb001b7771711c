use warpfold::{ArrayIndex, ComplexSum, prelude::*};

#[derive(Clone, Copy)]
struct Origin;

// `Lift` is the one trait that is open.
impl Lift for Origin {
    type Element = [f32; 2];

    fn lift(self) -> [Val<f32>; 2] {
        val([0.0; 2])
    }
}

impl ArrayIndex<f32, 2> for Origin {}

impl ComplexSum<f32> for Origin {
    fn sum(self) -> ComplexExp<f32> {
        val(Complex::ZERO)
    }
}

fn main() {}
