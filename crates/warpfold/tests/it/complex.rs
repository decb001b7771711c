//! Complex numbers, against `num_complex`.

use crate::trial::{Trial, sample};
use crate::{Outcome, on_every_device};
use rand::Rng;
use warpfold::prelude::*;

type C = Complex<f64>;

/// The same expressions, on staged numbers or on the host's.
macro_rules! expressions {
    ($a:ident, $b:ident, $x:ident, $n:ident, $Type:ident) => {{
        let mut assigned = $a;
        assigned *= $b;
        assigned -= 2.0;
        let host = C::new(0.5, -2.0);
        [
            [$a + $b, $a - $b, $a * $b, $a / $b, -$a, assigned],
            [$a + $x, $a - $x, $a * $x, $a / $x, $a * 3.0, 3.0 / $a],
            [$x + $a, $x - $a, $x * $a, $x / $a, host * $x, $x - host],
            [$a + host, host - $a, host / $a, $a * Complex::new($x, $x), $a.conj(), $a.inv()],
            [$a.exp(), $a.ln(), $a.sqrt(), $a.powf($x), $a.powc($b), $Type::from_polar($x, $a.re)],
            [$a.powi(-3), $a.powi(0), $a.powi($n), $a.powu(5), $a.scale($x), $a.unscale($x)],
            [
                $a.sin(),
                $a.cos(),
                $a.sinh(),
                $a.cosh(),
                $Type::new($a.norm(), $a.arg()),
                $Type::new($a.norm_sqr(), $a.l1_norm()),
            ],
        ]
    }};
}

fn is_near(got: C, expected: C) -> bool {
    let same = |a: f64, b: f64| a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan());
    (got - expected).norm() < 1e-12 * expected.norm() || (same(got.re, expected.re) && same(got.im, expected.im))
}

#[test]
fn operators_and_functions_match_the_host() -> Outcome {
    let cases = sample(1, 100, |rng| {
        let [a, b, c, d, x] = [(); 5].map(|()| rng.random_range(-3.0..3.0));
        (C::new(a, b), C::new(c, d), x, rng.random_range(-5..6))
    });
    Trial::new(|xs: Vector<(C, C, f64, i32)>| xs.map(|(a, b, x, n)| expressions!(a, b, x, n, ComplexExp))).each(|f| {
        for (got, &(a, b, x, n)) in f.run(&cases)?.to_vec()?.iter().zip(&cases) {
            let expected = expressions!(a, b, x, n, Complex);
            for (position, (&got, expected)) in got.as_flattened().iter().zip(expected.concat()).enumerate() {
                assert!(is_near(got, expected), "expression {position} of {a}, {b}, {x}, {n}: {got}, not {expected}");
            }
        }
        Ok(())
    })
}

#[test]
fn zeros_and_infinities_follow_the_c_standard() -> Outcome {
    let (inf, nan) = (f64::INFINITY, f64::NAN);
    let both =
        Device::interpreter()?.compile(|z: Exp<C>| (z.sqrt(), z.exp(), [z.is_nan(), z.is_infinite(), z.ne(z)]))?;
    let cases = [
        [(0.0, -0.0), (0.0, -0.0), (1.0, -0.0)],
        [(-4.0, -0.0), (0.0, -2.0), ((-4f64).exp(), -0.0)],
        [(inf, 0.0), (inf, 0.0), (inf, 0.0)],
        [(-inf, 1.0), (0.0, inf), (0.0, 0.0)],
        [(-inf, inf), (inf, inf), (0.0, 0.0)],
        [(nan, 0.0), (nan, nan), (nan, 0.0)],
        [(f64::MAX, 0.0), (f64::MAX.sqrt(), 0.0), (inf, 0.0)],
    ];
    for [z, root, power] in cases.map(|case| case.map(|(re, im)| C::new(re, im))) {
        let got = both.run(z)?;
        assert!(is_near(got.0, root) && is_near(got.1, power), "{z}: {got:?}");
        assert_eq!(got.2, [z.is_nan(), z.is_infinite(), z.is_nan()]);
    }
    Ok(())
}

#[test]
fn tensors_have_operators_and_a_sum() -> Outcome {
    let zs: Vec<_> = (0..100).map(|n| Complex::new(n, 1 - n)).collect();
    let program = Program::trace(|zs: Vector<Complex<i32>>, c: Exp<Complex<i32>>| {
        let mut mixed = (c - zs) * zs + Complex::<i32>::I * -zs;
        mixed /= Complex::new(0, 1);
        (mixed.sum(), stack(2, |i| Complex::new(i, -i)))
    })?;
    let c = Complex::new(2, 3);
    let expected = zs.iter().map(|z| ((c - z) * z - Complex::<i32>::I * z) / Complex::<i32>::I).sum();
    on_every_device(|device| {
        let (total, stacked) = device.compile(&program)?.run(&zs, c)?;
        assert_eq!((total, stacked.to_vec()?), (expected, vec![Complex::new(0, 0), Complex::new(1, -1)]));
        Ok(())
    })
}

#[test]
fn real_tensors_still_infer_their_type_from_their_use() -> Outcome {
    fn scaled_total(xs: Vector<u8>, k: Val<f32>) -> Val<f32> {
        (xs.map(|x| x.cast()) * k).sum() + Vector::fill(2, lit(0.25)).sum()
    }
    assert_eq!(Device::interpreter()?.compile(scaled_total)?.run(&[1, 2], 2.0)?, 6.5);
    Ok(())
}
