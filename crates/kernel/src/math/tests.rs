//! The accuracy of compiled functions, against the interpreter's in `f64`.

use super::inline;
use crate::c::tests::harness::{Compiled, buffer, host, kernel, pack, scalar, thread, unpack};
use rand::{Rng, SeedableRng, rngs::SmallRng};
use std::f64::consts::{FRAC_1_SQRT_2, FRAC_PI_2, LN_2, SQRT_2};
use warpfold_ir::MathFn::{self, *};
use warpfold_ir::ScalarType::{self, F32, F64, U32};
use warpfold_ir::{Scalar, ScalarOp};

const INLINE: [MathFn; 11] = [Exp, Exp2, Tanh, Erf, Log, Log2, Log10, Sin, Cos, Rsqrt, Pow];
const LIBRARY: [MathFn; 14] =
    [Expm1, Log1p, Tan, Asin, Acos, Atan, Sinh, Cosh, Asinh, Acosh, Atanh, Cbrt, Atan2, Hypot];

/// Every function on one type.
struct Functions {
    compiled: Compiled,
    ty: ScalarType,
    lanes: u32,
}

impl Functions {
    fn new(ty: ScalarType, lanes: u32) -> Self {
        let kernel = kernel(lanes, |k| {
            let (which, [xs, ys, results]) = (k.scalar_param(U32), [(); 3].map(|()| k.buffer_param(ty)));
            let operands = [xs.load(thread(k)), ys.load(thread(k))];
            for function in INLINE.into_iter().chain(LIBRARY) {
                let apply = || results.store(thread(k), inline(function, &operands[..function.arity()]));
                k.when(which.eq(function as u32), apply);
            }
        });
        Self { compiled: Compiled::new(&kernel, host().0), ty, lanes }
    }

    fn vectorised(ty: ScalarType) -> Self {
        Self::new(ty, host().1 / ty.size() as u32)
    }

    fn apply(&self, function: MathFn, cases: &[[Scalar; 2]]) -> Vec<Scalar> {
        let padded = || cases.iter().cycle().take(cases.len().next_multiple_of(64));
        let [mut xs, mut ys] = [0, 1].map(|at| pack(self.ty, &padded().map(|case| case[at]).collect::<Vec<_>>()));
        let mut results = xs.clone();
        let arguments = [scalar(function as u32), buffer(&mut xs), buffer(&mut ys), buffer(&mut results)];
        self.compiled.run((cases.len() as u32).div_ceil(self.lanes), &arguments);
        (0..cases.len()).map(|index| unpack(self.ty, &results, index)).collect()
    }

    /// The worst error in ulp, which must be at most 4.
    fn check(&self, function: MathFn, cases: &[[Scalar; 2]]) -> f64 {
        let error = |(case, got): (&[Scalar; 2], Scalar)| {
            let expected = reference(function, case.map(Scalar::float));
            let error = ulps(got, expected);
            assert!(error <= 4.0, "{function:?} of {case:?} is {expected:e}, not {got}: {error} ulp");
            error
        };
        cases.iter().zip(self.apply(function, cases)).map(error).fold(0.0, f64::max)
    }
}

fn reference(function: MathFn, [x, y]: [f64; 2]) -> f64 {
    // The `libm` crate's powers are hundreds of ulp out for a base near 1 and an exponent above 2^31.
    if function == Pow { x.powf(y) } else { ScalarOp::Math(function).eval(&[x.into(), y.into()]).float() }
}

/// Infinite if a sign, a NaN, an infinity or an exact zero is wrong.
fn ulps(got: Scalar, expected: f64) -> f64 {
    let (ty, rounded) = (got.ty(), Scalar::from_float(got.ty(), expected));
    if expected.is_nan() && got.float().is_nan() || got == rounded && (expected == 0.0 || rounded.float().is_infinite())
    {
        return 0.0;
    }
    if !got.float().is_finite() || !expected.is_finite() || got.float().signum() != expected.signum() {
        return f64::INFINITY;
    }
    let size = Scalar::from_float(ty, expected.abs());
    let below = Scalar::from_bits(ty, size.bits().max(1) - 1);
    let ulp = if below == size { Scalar::from_bits(ty, 1).float() } else { size.float() - below.float() };
    (got.float() - expected).abs() / ulp
}

fn cases(ty: ScalarType) -> Vec<[Scalar; 2]> {
    let mut rng = SmallRng::seed_from_u64(1);
    let float = |value: f64| Scalar::from_float(ty, value);
    let (least, greatest) = (Scalar::from_bits(ty, 1), Scalar::from_bits(ty, float(f64::INFINITY).bits() - 1));
    let sizes = [0.0, 0.5, 1.0, 2.0, 3.0, 2.5, 1e-38, 1e-308, 8388609.0, 1e30, f64::INFINITY, f64::NAN];
    let sizes = sizes.into_iter().chain([least.float(), greatest.float()]);
    let edges: Vec<_> = sizes.flat_map(|size| [float(size), float(-size)]).collect();
    let mut cases: Vec<_> = edges.iter().flat_map(|&x| edges.iter().map(move |&y| [x, y])).collect();
    let (lowest, highest) = (least.float().ln(), greatest.float().ln());
    for _ in 0..10_000 {
        let any = [(); 2].map(|()| Scalar::from_bits(ty, rng.random()));
        let subnormal = Scalar::from_bits(ty, rng.random::<u64>() >> rng.random_range(72 - ty.bits()..64));
        let moderate = float(rng.random_range(-1.0..1.0) * 2f64.powi(rng.random_range(-4..40)));
        let near_zero_of_sine = float(FRAC_PI_2 * f64::from(rng.random::<u32>() >> rng.random_range(0..32)));
        let exponent = rng.random_range(lowest - 2.0..highest + 2.0);
        let near_one = 1.0 + rng.random_range(-1.0..1.0) * 0.5f64.powi(rng.random_range(0..24));
        let [small, base] = [-6.5..6.5, FRAC_1_SQRT_2..SQRT_2].map(|range| float(rng.random_range(range)));
        cases.extend([any, [small, float(rng.random_range(-20..20).into())], [moderate, small]]);
        // The second operand spreads powers over the whole range of floats.
        let firsts =
            [any[0], subnormal, near_zero_of_sine, base, float(near_one), float(exponent), float(exponent / LN_2)];
        cases.extend(firsts.map(|x| [x, float(exponent / x.float().abs().ln())]));
    }
    cases
}

#[test]
fn every_function_is_within_4_ulp() {
    for ty in [F32, F64] {
        let (functions, cases) = (Functions::vectorised(ty), cases(ty));
        for function in INLINE.into_iter().chain(LIBRARY) {
            println!("{function:?} on {ty}: {:.2} ulp", functions.check(function, &cases));
        }
    }
}

#[test]
fn scalars_and_vectors_give_the_same_bits() {
    for ty in [F32, F64] {
        let (scalars, vectors, cases) = (Functions::new(ty, 1), Functions::vectorised(ty), cases(ty));
        for function in INLINE {
            for (a, b) in scalars.apply(function, &cases).into_iter().zip(vectors.apply(function, &cases)) {
                assert!(a == b || a.float().is_nan() && b.float().is_nan(), "{function:?}: {a} and {b}");
            }
        }
    }
}

#[test]
fn round_answers_are_exact() {
    for ty in [F32, F64] {
        let functions = Functions::vectorised(ty);
        let mut known = vec![(Exp, 0.0, 0.0, 1.0), (Cos, 0.0, 0.0, 1.0), (Tanh, 30.0, 0.0, 1.0), (Erf, 7.0, 0.0, 1.0)];
        for n in 0..=10 {
            let (n, two, ten) = (f64::from(n), f64::from(1 << n), 10u64.pow(n) as f64);
            known.extend([(Exp2, n, 0.0, two), (Log2, two, 0.0, n), (Log10, ten, 0.0, n), (Pow, 2.0, n, two)]);
            known.push((Rsqrt, two * two, 0.0, 1.0 / two));
        }
        for (function, x, y, expected) in known {
            let got = functions.apply(function, &[[x, y].map(|value| Scalar::from_float(ty, value))])[0];
            assert_eq!(got.float(), expected, "{function:?} of {x} and {y} on {ty}");
        }
    }
}

#[test]
#[ignore = "tries all 2^32 operands of ten functions"]
fn every_f32_is_within_4_ulp() {
    let functions = Functions::vectorised(F32);
    for function in INLINE.into_iter().filter(|function| function.arity() == 1) {
        let chunk =
            |high: u64| (0..1 << 12).map(|low| [Scalar::from_bits(F32, high << 12 | low); 2]).collect::<Vec<_>>();
        let worst = (0..1 << 20).map(|high| functions.check(function, &chunk(high))).fold(0.0, f64::max);
        println!("{function:?}: {worst:.2} ulp");
    }
}
