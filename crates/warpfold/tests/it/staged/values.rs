//! Operators, casts, small arrays, generic code and methods.

use crate::{Outcome, on_every_device, trial::Trial};
use warpfold::prelude::*;

const TABLE: [i32; 4] = [2, 3, 5, 7];

twice! {
    fn comparisons(a: i32, b: i32) -> [bool; 12] {
        let x = if a == 5 { f32::NAN } else { a as f32 };
        let y = b as f32;
        [x < y, x <= y, x > y, x >= y, x == y, x != y, 3 < a, a >= -1, (a % 2, x) < (b % 2, y), [a, b] >= [b, 3],
         (a, b) != (1, 2), (a > 3).then_some(b) <= Some(4)]
    }

    fn casts(a: i32, b: i32) -> (u8, i16, f64, u32, i64, bool) {
        let x = a as f32 * 40.5;
        (x as u8, (a * 9000) as i16, (a > b) as i32 as f64, b as u32, (x as i64) << 33, (a as usize) < 5usize)
    }

    fn compound(a: i32, b: i32) -> (i32, u32, f32, bool) {
        let (mut x, mut bits, mut y, mut flag) = (a, b as u32, 1.5, a > 0);
        x += b; x *= 3; x -= 1; x /= 2; x %= 17;
        bits &= 0xFFFF_00FF; bits |= 6; bits ^= a as u32; bits <<= 3; bits >>= a & 7; bits |= 1 << (b & 15);
        y *= a as f32; y /= 4.0; y = -y;
        flag &= b > 0; flag = !flag;
        (x, bits, y, flag)
    }

    fn annotated(a: i32, b: i32) -> f32 {
        let ratio: f32 = a as f32 / 8.0;
        let mut total: f32 = 0.0;
        let [low, high]: [f32; 2] = [ratio.min(0.5), 2.0];
        for _ in 0..b {
            total += low * high;
        }
        total
    }

    fn small_arrays(a: i32, b: i32) -> ([[i32; 2]; 3], i32) {
        let mut grid = [[0; 2]; 3];
        let (row, column) = (a.rem_euclid(3) as usize, (b & 1) as usize);
        grid[row][column] = a;
        grid[0][1] += grid[row][column].abs() + TABLE[(a & 3) as usize];
        grid[(grid[0][1] % 3).unsigned_abs() as usize] = [b, 1];
        (grid[1][0], grid[2][1]) = (grid[2][1], grid[1][0]);
        let mut sum = 0;
        for k in 0..3 {
            sum += grid[k][0].max(grid[k][1]);
        }
        (grid, sum)
    }

    fn through_references(a: i32, b: i32) -> [i32; 3] {
        let mut items = [a, b, 0];
        for item in items.iter_mut() {
            if *item > 4 {
                *item -= 4;
            }
        }
        let last = &mut items[..][2];
        while *last < b {
            *last += 5;
        }
        items
    }

    fn closures(a: i32, b: i32) -> [i32; 2] {
        let mut calls = 0;
        [a, b].map(|x| {
            calls += 1;
            if x < 0 {
                return calls;
            }
            for _ in 0..x {
                calls += 2;
            }
            calls * x
        })
    }
}

#[test]
fn operators_and_variables() -> Outcome {
    agree!(comparisons, casts, compound, annotated, small_arrays, through_references, closures)
}

#[staged]
fn newton<T: Float>(square: Val<T>) -> (Val<T>, Val<i32>) {
    if square <= 0.0 {
        return (0.0, 0);
    }
    let (mut root, mut steps) = (1.0, 0);
    while (root * root - square).abs() > square * (1.0 / 1024.0) {
        root = 0.5 * (root + square / root);
        steps += 1;
    }
    (if root > 100.0 { 100.0 } else { root.max(0.25) }, steps)
}

#[staged]
fn digit_sum<T: Integer>(mut number: Val<T>) -> Val<T> {
    let mut sum = 0;
    while number != 0 {
        sum += number % 10;
        number /= 10;
    }
    sum + (number as f32) as T
}

#[test]
fn literals_take_a_generic_type() -> Outcome {
    let program =
        |x: Val<f32>, y: Val<f64>, n: Val<u8>, m: Val<i64>| (newton(x), newton(y), digit_sum(n), digit_sum(m));
    Trial::new(program).each(|function| {
        let ((x, x_steps), y, n, m) = function.run(9.0, -1.0, 255, -90_000_000_001i64)?;
        assert!((x - 3.0).abs() < 0.002, "{x}");
        assert_eq!((x_steps, y, n, m), (4, (0.0, 0), 12, -10));
        let ((low, _), (high, _), ..) = function.run(1e-4, 1e6, 0, 0)?;
        assert_eq!((low, high), (0.25, 100.0));
        Ok(())
    })
}

#[derive(Clone, Copy, Value)]
struct Mean<T: Float> {
    total: Val<T>,
    count: Val<i32>,
}

#[staged]
impl<T: Float> Mean<T> {
    fn new() -> Self {
        Self { total: 0.0, count: 0 }
    }

    fn add(&mut self, x: Val<T>) {
        if x.is_nan() {
            return;
        }
        self.total += x;
        self.count += 1;
    }

    fn get(&self) -> Val<T> {
        if self.count == 0 { -1.0 } else { self.total / self.count as T }
    }
}

#[test]
fn methods_change_their_receiver_in_loops() -> Outcome {
    let means = stage!(|xs: Vector<f32>| {
        let (mut all, mut by_sign) = (Mean::new(), [Mean::new(), Mean::new()]);
        for x in xs {
            all.add(x);
            if x < 0.0 { by_sign[0].add(x) } else { by_sign[1].add(x) }
        }
        (all.get(), by_sign.map(|mean| mean.get()))
    });
    Trial::new(means).each(|means| {
        assert_eq!(means.run(&[1.0, f32::NAN, -4.0, 6.0])?, (1.0, [-4.0, 3.5]));
        assert_eq!(means.run(&[])?, (-1.0, [-1.0, -1.0]));
        Ok(())
    })
}

#[staged]
pub(super) fn walk(rng: &mut Rng, steps: Val<i64>) -> Val<f32> {
    let mut position = 0.0;
    for _ in 0..steps {
        position += rng.uniform::<f32>();
    }
    position
}

#[test]
fn a_loop_draws_a_new_number_at_each_step() -> Outcome {
    let both = |steps: Val<i64>| {
        let (mut looped, mut unrolled) = (Rng::new(7, 0), Rng::new(7, 0));
        let expected = (0..5).fold(val(0.0), |sum, _| sum + unrolled.uniform::<f32>());
        ([walk(&mut looped, steps), looped.uniform()], [expected, unrolled.uniform()])
    };
    on_every_device(|device| {
        let (looped, unrolled) = device.compile(both)?.run(5)?;
        assert_eq!(looped, unrolled);
        Ok(())
    })
}

#[test]
fn integers_of_two_types_compare_by_value() -> Outcome {
    let compare = stage!(|a: Val<i8>, b: Val<u64>| [a < b, a == b, a >= 3usize, b > usize::MAX - 1]);
    on_every_device(|device| {
        let compare = device.compile(compare)?;
        assert_eq!(compare.run(-1, u64::MAX)?, [true, false, false, true]);
        assert_eq!(compare.run(3, 3)?, [false, true, true, false]);
        Ok(())
    })
}
