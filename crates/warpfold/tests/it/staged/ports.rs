//! Ordinary Rust, as it might be brought over with no thought for staging.

use crate::Outcome;
use warpfold::prelude::*;

#[derive(Clone, Copy, Debug, PartialEq, Element)]
pub struct Sphere {
    centre: [f32; 2],
    radius: f32,
}

#[derive(Clone, Copy, Debug, PartialEq, Element)]
pub enum Field {
    Start,
    Plain,
    Quoted,
}

const SCENE: [Sphere; 2] = [Sphere { centre: [4.0, 3.0], radius: 2.0 }, Sphere { centre: [8.0, 1.0], radius: 4.0 }];
const LINE: [u8; 14] = *b"12,\"a,b\",,7\n3,";

twice! {
    fn nearest_hit(a: i32, b: i32) -> Option<(u32, f32)> {
        let origin = [a as f32, b as f32];
        let mut nearest: Option<(u32, f32)> = None;
        for (number, sphere) in SCENE.iter().enumerate() {
            let [dx, dy] = [sphere.centre[0] - origin[0], sphere.centre[1] - origin[1]];
            let discriminant = sphere.radius * sphere.radius - dy * dy;
            if discriminant < 0.0 {
                continue;
            }
            let mut t = dx - discriminant.sqrt();
            if !(0.001..100.0).contains(&t) {
                t = dx + discriminant.sqrt();
            }
            match nearest {
                Some((_, best)) if best <= t => {}
                _ if t > 0.0 => nearest = Some((number as u32, t)),
                _ => (),
            }
        }
        nearest
    }

    fn tridiagonal(a: i32, b: i32) -> i32 {
        const N: usize = 4;
        let (mut diagonal, mut right) = ([4.0f64; N], [a as f64, b as f64, 1.0, 0.0]);
        for i in 1..N {
            let factor = 1.0 / diagonal[i - 1];
            diagonal[i] -= factor;
            right[i] -= factor * right[i - 1];
        }
        right[N - 1] /= diagonal[N - 1];
        for i in (0..N - 1).rev() {
            right[i] = (right[i] - right[i + 1]) / diagonal[i];
        }
        (right[0] * 209.0).round() as i32
    }

    fn fields(a: i32, b: i32) -> (u32, u32) {
        let (mut state, mut count, mut number) = (Field::Start, 0, 0);
        for at in a.max(0)..=b {
            let byte = LINE[at as usize];
            state = match (state, byte) {
                (Field::Start, b'"') => Field::Quoted,
                (Field::Quoted, b'"') => Field::Plain,
                (Field::Quoted, _) => state,
                (_, b'\n') => break,
                (_, b',') => {
                    count += 1;
                    Field::Start
                }
                _ => {
                    if (b'0'..=b'9').contains(&byte) {
                        number = number * 10 + (byte - b'0') as u32;
                    }
                    Field::Plain
                }
            };
        }
        (count, number)
    }
}

#[test]
fn ports() -> Outcome {
    agree!(nearest_hit, tridiagonal, fields)
}
