//! `f16` and `bf16`, against the `half` crate. Any NaN is as good as another.

use crate::trial::{Trial, first_difference, sample};
use crate::{Outcome, on_every_device};
use rand::Rng as _;
use warpfold::prelude::*;

/// What the tests need of both kinds on the host.
trait Half: Float<Bits = u16> + Into<f32> + Into<f64> {
    const FROM_BITS: fn(u16) -> Self;
    const FROM_F32: fn(f32) -> Self;

    fn wide(self) -> f32 {
        self.into()
    }

    fn all() -> impl Iterator<Item = Self> {
        (0..=u16::MAX).map(Self::FROM_BITS)
    }

    /// Each finite half from zero up, the point halfway to the next, and that next one.
    fn ties() -> impl Iterator<Item = (Self, f64, Self)> {
        let exact = |half: Self| f64::from(half.wide());
        (0..).map(move |bits| (Self::FROM_BITS(bits), Self::FROM_BITS(bits + 1), bits)).map_while(
            move |(below, above, bits)| {
                // Past the greatest, the step is as the one before.
                let step = if above.wide().is_finite() { above } else { Self::FROM_BITS(bits - 1) };
                let tie = exact(below) + (exact(step) - exact(below)).abs() / 2.0;
                below.wide().is_finite().then_some((below, tie, above))
            },
        )
    }
}

impl Half for f16 {
    const FROM_BITS: fn(u16) -> Self = f16::from_bits;
    const FROM_F32: fn(f32) -> Self = f16::from_f32;
}

impl Half for bf16 {
    const FROM_BITS: fn(u16) -> Self = bf16::from_bits;
    const FROM_F32: fn(f32) -> Self = bf16::from_f32;
}

#[track_caller]
fn assert_same<A: Into<f32>, B: Into<f32>>(got: Vec<A>, expected: impl IntoIterator<Item = B>) {
    let bits = |x: f32| (!x.is_nan()).then_some(x.to_bits());
    let got: Vec<_> = got.into_iter().map(|x| bits(x.into())).collect();
    let expected: Vec<_> = expected.into_iter().map(|x| bits(x.into())).collect();
    assert!(got == expected, "{}", first_difference(&got, &expected));
}

fn convert_every_value<H: Half>() -> Outcome {
    let halves: Vec<H> = H::all().collect();
    let near_ties = H::ties().map(|(_, tie, _)| tie as f32).flat_map(|tie| [tie.next_down(), tie, tie.next_up(), -tie]);
    let others = sample(1, 1000, |rng| f32::from_bits(rng.random()));
    let edges = [f32::MAX, f32::from_bits(1), f32::from_bits(0x7F80_0001), f32::from_bits(u32::MAX)];
    let floats: Vec<f32> = halves.iter().map(|half| half.wide()).chain(near_ties).chain(others).chain(edges).collect();
    Trial::new(|hs: Vector<H>, xs: Vector<f32>| (hs.map(|h| h.cast::<f32>()), xs.map(|x| x.cast::<H>()))).each(|f| {
        let (widened, narrowed) = f.run(&halves, &floats)?;
        assert_same(widened.to_vec()?, halves.iter().copied());
        assert_same(narrowed.to_vec()?, floats.iter().copied().map(H::FROM_F32));
        Ok(())
    })
}

#[test]
fn every_half_and_every_tie_converts() -> Outcome {
    convert_every_value::<f16>()?;
    convert_every_value::<bf16>()
}

/// A wide number just off a tie would land on it if it were rounded to an `f32` first.
fn round_once<H: Half>() -> Outcome {
    let (mut given, mut expected) = (Vec::new(), Vec::new());
    for (below, tie, above) in H::ties().step_by(13) {
        // Where the tie is no integer of a type, 0 stands in.
        let near =
            |most: f64| if tie.fract() == 0.0 && tie < most { [-1, 1].map(|by| tie as i128 + by) } else { [0; 2] };
        let (narrow, wide) = (near(i32::MAX.into()), near(i64::MAX as f64));
        for (side, (float, half)) in [(tie.next_down(), below), (tie.next_up(), above)].into_iter().enumerate() {
            let whole = |integer: i128| if integer == 0 { 0.0 } else { half.wide() };
            given.push((float, narrow[side] as i32, -wide[side] as i64, wide[side] as u64));
            expected.extend([half.wide(), whole(narrow[side]), 0.0 - whole(wide[side]), whole(wide[side])]);
        }
    }
    given.extend([(f64::MAX, 0, 0, u64::MAX), (-1e-300, 0, i64::MIN, 0), (f64::NAN, -3, 0, 0)]);
    let rounded = [f32::INFINITY, 0.0, 0.0, u64::MAX as f32, -0.0, 0.0, i64::MIN as f32, 0.0, f32::NAN, -3.0, 0.0, 0.0];
    expected.extend(rounded.map(|x| H::FROM_F32(x).wide()));
    Trial::new(|xs: Vector<(f64, i32, i64, u64)>| xs.map(|(a, b, c, d)| [a.cast::<H>(), b.cast(), c.cast(), d.cast()]))
        .each(|f| {
            assert_same(f.run(&given)?.to_vec()?.concat(), expected.iter().copied());
            Ok(())
        })
}

#[test]
fn wide_numbers_are_rounded_once() -> Outcome {
    round_once::<f16>()?;
    round_once::<bf16>()
}

fn compute<H: Half>() -> Outcome {
    let edges = [0.0, -0.0, 1.0, -1.0, 3.0, 1e-7, 1e-39, f32::INFINITY, f32::NAN].map(H::FROM_F32);
    let mut pairs = sample(2, 2000, |rng| (H::FROM_BITS(rng.random()), H::FROM_BITS(rng.random())));
    pairs.extend(edges.into_iter().flat_map(|a| edges.map(|b| (a, b))));
    let trial = Trial::new(|xs: Vector<(H, H)>| {
        xs.map(|(a, b)| {
            let tests = [a.lt(b), a.eq(b), a.is_sign_negative(), a.is_subnormal()].map(|test| test.cast::<H>());
            let arithmetic = [a + b, a - b, a * b, a / b, a % b, a * b + a, a.mul_add(b, a), a.sqrt(), a.floor()];
            (
                arithmetic,
                [-a, a.abs(), a.copysign(b), a.signum(), a.cast::<i8>().cast(), a.powi(2), a.max(lit(0.5))],
                tests,
            )
        })
    });
    let expected = pairs.iter().flat_map(|&(a, b)| {
        let (a, b, round) = (a.wide(), b.wide(), |x: f32| H::FROM_F32(x).wide());
        let is_subnormal = a != 0.0 && a.abs() < H::MIN_POSITIVE.wide();
        let tests = [a < b, a == b, a.is_sign_negative(), is_subnormal].map(f32::from);
        let arithmetic = [a + b, a - b, a * b, a / b, a % b, round(a * b) + a, a.mul_add(b, a), a.sqrt(), a.floor()];
        let others = [-a, a.abs(), a.copysign(b), a.signum(), (a as i8).into(), a * a, a.max(0.5)];
        [&arithmetic[..], &others, &tests].concat().into_iter().map(round)
    });
    trial.each(|f| {
        let got = f.run(&pairs)?.to_vec()?.into_iter().flat_map(|(a, b, c)| [&a[..], &b, &c].concat());
        assert_same(got.collect(), expected.clone());
        Ok(())
    })
}

#[test]
fn each_operation_is_rounded_from_f32() -> Outcome {
    compute::<f16>()?;
    compute::<bf16>()
}

#[test]
fn literals_and_constants_need_no_trace() -> Outcome {
    let (third, odd): (Val<f16>, Val<bf16>) = (lit(1.0 / 3.0), val(257i64).cast());
    let constants = Device::interpreter()?.compile(|x: Val<f16>| {
        (third, odd, f16::ONE - x, x.powi(2049), x.cast::<bf16>(), val(<f16 as Float>::TAU).to_bits(), x.next_up())
    })?;
    let (third, odd, difference, power, other, tau, next) = constants.run(f16::NEG_ONE)?;
    assert_eq!([third, difference, power, next].map(f32::from), [1365.0 / 4096.0, 2.0, -1.0, -2047.0 / 2048.0]);
    assert_eq!((odd.to_f32(), other, tau), (256.0, bf16::NEG_ONE, 0x4648));
    Ok(())
}

#[test]
fn totals_are_kept_in_f32() -> Outcome {
    let program = Program::trace(|m: Matrix<f16>, lengths: Vector<i32>| {
        let pairs = m.map(|x| Complex::new(x, -x)).sum();
        (m.sum(), m.rows().sum(), m.flatten().segments(lengths).sum(), pairs)
    })?;
    // 2048 + 1 is 2048 in halves.
    let mut ones = vec![f16::ONE; 2 * 5000];
    ones[0] = f16::from_f32(2064.0);
    on_every_device(|device| {
        let (total, rows, segments, pairs) = device.compile(&program)?.run((&ones, [2, 5000]), &[10_000, 0])?;
        assert_same(rows.to_vec()?, [f16::from_f32(7063.0), f16::from_f32(5000.0)]);
        assert_same(segments.to_vec()?, [total, f16::ZERO]);
        assert_eq!((total, pairs), (f16::from_f32(12_063.0), Complex::new(total, -total)));
        Ok(())
    })
}

#[test]
fn halves_are_ordered_and_scattered_as_floats() -> Outcome {
    let mut halves: Vec<bf16> = sample(3, 3000, |rng| bf16::from_bits(rng.random()));
    halves.extend([bf16::NEG_ZERO, bf16::ZERO, bf16::NAN]);
    let program = Program::trace(|xs: Vector<bf16>| {
        let (bins, minus_ones) = (Vector::range(300) % 3, Vector::fill(300, f16::NEG_ONE));
        let counts = Vector::fill(3, f16::ONE).scatter_with(bins, minus_ones, |a, b| a + b);
        (xs.sort().map(|x| x.to_bits()), [xs.min(), xs.get(xs.argmin())], counts)
    })?;
    let mut sorted = halves.clone();
    sorted.sort_by(bf16::total_cmp);
    let least = *sorted.iter().find(|half| !half.is_nan()).unwrap();
    on_every_device(|device| {
        let (bits, ends, counts) = device.compile(&program)?.run(&halves)?;
        assert!(bits.to_vec()?.into_iter().eq(sorted.iter().map(|half| half.to_bits())));
        assert_eq!((ends, counts.to_vec()?), ([least; 2], vec![f16::from_f32(-99.0); 3]));
        Ok(())
    })
}

#[test]
fn random_halves_follow_the_random_floats() -> Outcome {
    let draws = Device::interpreter()?.compile(|| {
        Vector::generate(2000, |i| {
            let rng = || warpfold::Rng::new(1, i);
            ((rng().uniform::<bf16>(), rng().uniform::<f32>()), (rng().normal::<f16>(), rng().normal::<f32>()))
        })
    })?;
    for (uniform, normal) in draws.run()?.to_vec()? {
        assert_eq!((uniform.0.to_f32(), normal.0), ((uniform.1 * 256.0).floor() / 256.0, f16::from_f32(normal.1)));
    }
    Ok(())
}
