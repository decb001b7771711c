//! Every scalar method that is exact, against plain Rust, on pairs of edge values.
//!
//! Each test puts all its methods in one program, because compiling is what takes the time.

use crate::{Outcome, on_every_device};
use std::fmt::Debug;
use warpfold::prelude::*;

/// Compares staged expressions in `$a` and `$b` with plain ones, on each of `$pairs`. Both sides are turned into a
/// `$Result` by `as`, and a lone expression serves as both.
macro_rules! agree {
    ($pairs:expr, |$a:ident, $b:ident: $T:ty| -> $Result:ty { $($staged:expr $(=> $plain:expr)?;)* }) => {
        compare::<$T, $Result, _, _>(
            &$pairs,
            [$(stringify!($staged)),*],
            |$a, $b| [$(($staged).cast::<$Result>()),*],
            |$a, $b| [$(agree!(@plain $staged $(, $plain)?) as $Result),*],
        )
    };
    (@plain $staged:expr) => { $staged };
    (@plain $staged:expr, $plain:expr) => { $plain };
}

fn compare<T: Element + Debug, R: Number, Names: AsRef<[&'static str]>, Row: Element + AsRef<[R]>>(
    pairs: &[(T, T)],
    names: Names,
    staged: impl Fn(Exp<T>, Exp<T>) -> Exp<Row>,
    plain: impl Fn(T, T) -> Row,
) -> Outcome {
    let program = Program::trace(|pairs: Vector<(T, T)>| pairs.map(|(a, b)| staged(a, b)))?;
    on_every_device(|device| {
        for (&(a, b), row) in pairs.iter().zip(device.compile(&program)?.run(pairs)?.to_vec()?) {
            for ((name, got), expected) in names.as_ref().iter().zip(row.as_ref()).zip(plain(a, b).as_ref()) {
                // As text, all NaNs are equal and the two zeros differ.
                assert_eq!(format!("{got:?}"), format!("{expected:?}"), "{name} at a = {a:?}, b = {b:?}");
            }
        }
        Ok(())
    })
}

fn pairs<T: Copy>(edges: &[T]) -> Vec<(T, T)> {
    edges.iter().flat_map(|&a| edges.iter().map(move |&b| (a, b))).collect()
}

macro_rules! integer_tests {
    ($($test:ident: $T:ident),*) => {$(
        #[test]
        fn $test() -> Outcome {
            let small = [0, 1, 2, 3, 7, 8, 33, 64, 100, -1, -2, -7, 0x0123_4567_89AB_CDEF_i64].map(|n| n as $T);
            let edges = [&small[..], &[$T::MIN, $T::MIN + 1, $T::MAX / 2 + 1, $T::MAX - 1, $T::MAX]].concat();
            let wide = i128::from;
            // Dividing by zero is an error, so `b | 1` and `b.max(2)` serve as divisors.
            agree!(pairs(&edges), |a, b: $T| -> i64 {
                a + b => a.wrapping_add(b);
                a - b => a.wrapping_sub(b);
                a * b => a.wrapping_mul(b);
                a / (b | 1) => a.wrapping_div(b | 1);
                a % (b | 1) => a.wrapping_rem(b | 1);
                a / b.max(2); a % b.max(2); a / 4; a % 8; a / 7; 100 / (b | 1); 100 % (b | 1);
                5 - a => (5 as $T).wrapping_sub(a);
                -a => a.wrapping_neg();
                // Neighbouring sums, which an optimiser may try to derive from one another after widening them.
                a + 1 => a.wrapping_add(1); a + 9 => a.wrapping_add(9); a - 3 => a.wrapping_sub(3);
                a * 3 + 1 => a.wrapping_mul(3).wrapping_add(1); a * 3 + 4 => a.wrapping_mul(3).wrapping_add(4);
                a + b + 2 => a.wrapping_add(b).wrapping_add(2);
                (!a + 1).gt(0) => a.wrapping_neg() > 0;
                !a; a & b; a | b; a ^ b; 6 & a; a >> 3;
                a << b => a.wrapping_shl(b as u32);
                a >> b => a.wrapping_shr(b as u32);
                1 << b => (1 as $T).wrapping_shl(b as u32);
                a.eq(b) => a == b; a.ne(b) => a != b; a.lt(b) => a < b;
                a.le(b) => a <= b; a.gt(b) => a > b; a.ge(b) => a >= b;
                a.min(b); a.max(b); a.clamp(2, 64); a.midpoint(b); a.abs_diff(b);
                a.abs() => wide(a).unsigned_abs() as $T;
                a.unsigned_abs() => wide(a).abs();
                a.signum() => wide(a).signum();
                a.div_euclid(b | 1) => a.wrapping_div_euclid(b | 1);
                a.rem_euclid(b | 1) => a.wrapping_rem_euclid(b | 1);
                a.div_ceil(b | 1) => -(-wide(a) * wide(b | 1).signum()).div_euclid(wide(b | 1).abs()) as $T;
                a.pow(b.cast::<u32>()) => a.wrapping_pow(b as u32);
                a.pow(0); a.pow(13) => a.wrapping_pow(13);
                a.count_ones(); a.count_zeros(); a.leading_zeros();
                a.trailing_zeros(); a.leading_ones(); a.trailing_ones();
                a.reverse_bits(); a.swap_bytes();
                a.rotate_left(b.cast::<u32>()) => a.rotate_left(b as u32);
                a.rotate_right(b.cast::<u32>()) => a.rotate_right(b as u32);
                a.is_power_of_two() => a > 0 && a.count_ones() == 1;
                a.saturating_add(b); a.saturating_sub(b); a.wrapping_add(b); a.wrapping_sub(b); a.wrapping_mul(b);
                { let mut x = a & 7; x += 9; x *= 5; x -= 2; x /= 3; x %= 23; x };
                { let mut x = a & 7; x <<= 2; x |= 65; x ^= b; x >>= 1; x &= 63; x };
                a.cast::<i8>() => a as i8; a.cast::<u16>() => a as u16;
                a.cast::<i32>() => a as i32; a.cast::<u64>() => a as u64;
                a.cast::<f32>().to_bits() => (a as f32).to_bits();
                a.cast::<f64>().to_bits() => (a as f64).to_bits();
            })
        }
    )*};
}

integer_tests!(i8s: i8, i16s: i16, i32s: i32, i64s: i64, u8s: u8, u16s: u16, u32s: u32, u64s: u64);

macro_rules! float_tests {
    ($($test:ident: $T:ident),*) => {$(
        #[test]
        fn $test() -> Outcome {
            let (tiny, whole) = ($T::from_bits(1), 1.0 / $T::EPSILON);
            let ordinary = [0.0, 0.1, (0.5 as $T).next_down(), 0.5, 1.0, 2.5, 3.5, 300.0, 3e9, 1e19];
            let extreme = [whole - 0.5, whole + 1.0, tiny, $T::MIN_POSITIVE, $T::MAX, $T::INFINITY, $T::NAN];
            let positive = [&ordinary[..], &extreme].concat();
            let pairs = pairs(&positive.iter().flat_map(|&x| [x, -x]).collect::<Vec<_>>());
            // Rust leaves the sign open where `min` and `max` meet two zeros.
            let zeros = |a: $T, b: $T| a == 0.0 && b == 0.0;
            agree!(pairs, |a, b: $T| -> f64 {
                a + b; a - b; a * b; a / b; a % b; -a; 1.0 - a; 3.0 / a; a + 0.0; a * 0.0; a.mul_add(b, 0.1);
                a.abs(); a.sqrt(); a.recip(); a.floor(); a.ceil(); a.trunc(); a.round(); a.round_ties_even(); a.fract();
                a.signum(); a.copysign(b); a.clamp(-0.0, 2.5); a.div_euclid(b); a.rem_euclid(b); a.midpoint(b);
                a.to_degrees(); a.to_radians(); a.next_up(); a.next_down();
                a.min(b) => if zeros(a, b) { $T::from_bits(a.to_bits() | b.to_bits()) } else { a.min(b) };
                a.max(b) => if zeros(a, b) { $T::from_bits(a.to_bits() & b.to_bits()) } else { a.max(b) };
                a.lt(b).select(a, b) => if a < b { a } else { b };
                Val::<$T>::from_bits(a.to_bits() ^ 5) => $T::from_bits(a.to_bits() ^ 5);
                a.cast::<f32>() => a as f32;
            })?;
            agree!(pairs, |a, b: $T| -> i64 {
                a.eq(b) => a == b; a.ne(b) => a != b; a.lt(b) => a < b;
                a.le(b) => a <= b; a.gt(b) => a > b; a.ge(b) => a >= b;
                a.total_cmp(b) => a.total_cmp(&b);
                a.is_nan(); a.is_infinite(); a.is_finite(); a.is_normal(); a.is_subnormal();
                a.is_sign_negative(); a.is_sign_positive(); a.to_bits();
                a.cast::<i8>() => a as i8; a.cast::<i16>() => a as i16;
                a.cast::<i32>() => a as i32; a.cast::<i64>() => a as i64;
                a.cast::<u8>() => a as u8; a.cast::<u16>() => a as u16;
                a.cast::<u32>() => a as u32; a.cast::<u64>() => a as u64;
            })
        }
    )*};
}

float_tests!(f32s: f32, f64s: f64);

#[test]
fn bools() -> Outcome {
    agree!(pairs(&[false, true]), |a, b: bool| -> u8 {
        !a; a & b; a | b; a ^ b; true ^ a;
        a.eq(b) => a == b; a.lt(b) => !a & b; a.ge(b) => a | !b;
        a.and_then(|| b) => a && b; a.or_else(|| b) => a || b;
        a.select(3, 4) => if a { 3 } else { 4 };
        { let mut x = a; x ^= true; x &= b; x |= a & !b; x };
    })
}

#[test]
fn chars_are_always_valid() -> Outcome {
    let codes = [0, 97, 0xD7FF, 0xD800, 0xDFFF, 0xE000, 0x10FFFF, 0x110000, u32::MAX];
    on_every_device(|device| {
        let decode = device.compile(|codes: Vector<u32>| {
            codes.map(|code| {
                let (decoded, latin) = (Val::from_u32(code), Val::<char>::from(code.cast::<u8>()));
                (decoded, latin, decoded.unwrap_or('?').cast::<u32>(), latin.lt('b'))
            })
        })?;
        let expected = codes.map(|code| {
            let (decoded, latin) = (char::from_u32(code), char::from(code as u8));
            (decoded, latin, decoded.unwrap_or('?') as u32, latin < 'b')
        });
        assert_eq!(decode.run(&codes)?.to_vec()?, expected);
        Ok(())
    })
}
