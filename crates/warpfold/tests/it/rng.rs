//! Random numbers are Philox's, alike on every device, and have the distributions that they claim.

use crate::Outcome;
use crate::trial::Trial;
use std::f64::consts::PI;
use warpfold::Error;
use warpfold::prelude::*;

fn philox(mut words: [u32; 4], mut key: [u32; 2]) -> [u32; 4] {
    for _ in 0..10 {
        let (p, q) = (u64::from(words[0]) * 0xD251_1F53, u64::from(words[2]) * 0xCD9E_8D57);
        words = [(q >> 32) as u32 ^ words[1] ^ key[0], q as u32, (p >> 32) as u32 ^ words[3] ^ key[1], p as u32];
        key = [key[0].wrapping_add(0x9E37_79B9), key[1].wrapping_add(0xBB67_AE85)];
    }
    words
}

fn block(seed: u64, stream: u64, number: u32) -> [u32; 4] {
    philox([number, 0, stream as u32, (stream >> 32) as u32], [seed as u32, (seed >> 32) as u32])
}

fn join(low: u32, high: u32) -> u64 {
    u64::from(low) | u64::from(high) << 32
}

#[test]
fn the_reference_gives_random123s_known_answers() {
    assert_eq!(philox([0; 4], [0; 2]), [0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8]);
    assert_eq!(philox([!0; 4], [!0; 2]), [0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd]);
    assert_eq!(
        philox([0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344], [0xa4093822, 0x299f31d0]),
        [0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1]
    );
}

#[test]
fn each_draw_takes_the_next_words() {
    let trial = Trial::new(|seed: Val<u64>, streams: Vector<i64>, n: Val<u64>| {
        streams.map(|stream| {
            let mut rng = Rng::new(seed, stream);
            let first = (rng.bits::<u8>(), rng.uniform::<f32>(), rng.uniform::<f64>());
            (first, rng.bits::<i32>(), rng.below(n), rng.bits::<u64>(), rng.split().bits::<u32>())
        })
    });
    let streams = Vec::from_iter((-20..20).map(|i| i * 0x1234_5678_9abc));
    for (seed, n) in [(0, 1), (0x299f_31d0_a409_3822, 1000), (u64::MAX, u64::MAX - 5)] {
        let expected = streams.iter().map(|&stream| {
            let [a, b, c, d] = [0, 1, 2, 3].map(|number| block(seed, stream as u64, number));
            let first = (a[0] as u8, (a[1] >> 8) as f32 / 16777216.0, (join(a[2], a[3]) >> 11) as f64 / 2f64.powi(53));
            let below = ((u128::from(join(b[1], b[2])) * u128::from(n)) >> 64) as u64;
            (first, b[0] as i32, below, join(c[0], c[1]), block(join(d[0], d[1]), join(d[2], d[3]), 0)[0])
        });
        assert_eq!(trial.agree(seed, |f| f.run(seed, &streams, n)?.to_vec()), Vec::from_iter(expected));
    }
}

#[test]
fn loops_and_branches_waste_no_word() {
    let trial = Trial::new(|steps: Vector<i32>| {
        steps.map(|steps| {
            let (rng, digest) = for_loop(steps, (Rng::new(5, 9), val(0u32)), |_, (mut rng, digest)| {
                let word = rng.bits::<u32>();
                (rng, digest * 31 + word)
            });
            let draw = || {
                let mut rng = rng;
                _ = rng.bits::<u32>();
                rng
            };
            (digest, cond((steps % 2).eq(1), draw, || rng).bits::<u32>())
        })
    });
    let words = Vec::from_iter((0..11).flat_map(|number| block(5, 9, number)));
    let digest = |steps: usize| words[..steps].iter().fold(0u32, |all, &word| all.wrapping_mul(31).wrapping_add(word));
    let expected = Vec::from_iter((0..40).map(|steps| (digest(steps), words[steps + steps % 2])));
    assert_eq!(trial.agree((), |f| f.run(Vec::from_iter(0..40))?.to_vec()), expected);
}

/// Draws in a loop's test, in a branch and in a loop with a `break`.
#[staged]
fn gamble(stream: Val<i64>) -> Val<u32> {
    let (mut rng, mut total) = (Rng::new(8, stream), 0u32);
    while rng.bits::<u32>() % 4 != 0 {
        if total % 2 == 0 {
            total += rng.bits::<u32>() % 100;
        }
    }
    for _ in 0..9 {
        if rng.bits::<u32>() % 8 == 0 {
            break;
        }
        total += 1000;
    }
    total
}

#[test]
fn staged_control_flow_threads_a_generator() {
    let expected = (0..50).map(|stream| {
        let (mut words, mut total) = ((0..).flat_map(|number| block(8, stream, number)), 0);
        while words.next().unwrap() % 4 != 0 {
            if total % 2 == 0 {
                total += words.next().unwrap() % 100;
            }
        }
        total + 1000 * words.take(9).take_while(|word| word % 8 != 0).count() as u32
    });
    assert_eq!(Trial::new(|| Vector::generate(50, gamble)).agree((), |f| f.run()?.to_vec()), Vec::from_iter(expected));
}

/// The largest gap between the share of the samples that lie below a point and `share_below` it.
fn kolmogorov(mut samples: Vec<f64>, share_below: impl Fn(f64) -> f64) -> f64 {
    samples.sort_by(f64::total_cmp);
    let gap = |(rank, &x): (usize, &f64)| ((rank as f64 + 0.5) / samples.len() as f64 - share_below(x)).abs();
    samples.iter().enumerate().map(gap).fold(0.0, f64::max)
}

fn normal_below(x: f64) -> f64 {
    let terms = (1..150).scan(x, |term, n| Some(std::mem::replace(term, *term * x * x / f64::from(2 * n + 1))));
    0.5 + (-x * x / 2.0).exp() / (2.0 * PI).sqrt() * terms.sum::<f64>()
}

#[test]
fn floats_have_their_distributions_and_the_same_bits_everywhere() {
    const COUNT: usize = 20_000;
    let trial = Trial::new(|| {
        Vector::generate(COUNT, |i| {
            let mut rng = Rng::new(3, i);
            (rng.normal::<f32>(), rng.between(-1.0f32, 3.0), rng.between(1.0, 1f32.next_up()), rng.normal::<f64>())
        })
    });
    let samples = trial.agree((), |f| f.run()?.to_vec());
    for (stream, &(narrow, _, only, wide)) in (0..).zip(&samples) {
        let transform = |radius: f64, angle: f64| (-2.0 * radius.ln()).sqrt() * (PI * angle).sin();
        let ([a, b, ..], [c, d, e, f], unit) = (block(3, stream, 0), block(3, stream, 1), 0.5f64.powi(32));
        let exact = transform(f64::from(a as f32 + 0.5) * unit, f64::from(b as i32) * unit);
        assert!((f64::from(narrow) / exact - 1.0).abs() < 5e-7, "{narrow} for {exact}");
        let exact = transform((join(c, d) as f64 + 0.5) * unit * unit, join(e, f) as i64 as f64 * unit * unit);
        assert!((wide / exact - 1.0).abs() < 1e-15, "{wide} for {exact}");
        assert_eq!(only, 1.0);
    }
    let column = |pick: fn(&(f32, f32, f32, f64)) -> f64| Vec::from_iter(samples.iter().map(pick));
    let error = 1.0 / (COUNT as f64).sqrt();
    assert!(kolmogorov(column(|sample| sample.1.into()), |x| (x + 1.0) / 4.0) < 2.0 * error);
    for normals in [column(|sample| sample.0.into()), column(|sample| sample.3)] {
        for (power, moment, variance) in [(1, 0.0, 1.0f64), (2, 1.0, 2.0), (3, 0.0, 15.0), (4, 3.0, 96.0)] {
            let mean = normals.iter().map(|x| x.powi(power)).sum::<f64>() / COUNT as f64;
            assert!((mean - moment).abs() < 4.0 * variance.sqrt() * error, "moment {power} is {mean}");
        }
        assert!(kolmogorov(normals, normal_below) < 2.0 * error);
    }
}

#[test]
fn there_is_nothing_below_zero() -> Outcome {
    Trial::new(|n: Val<i8>| Rng::new(0, 0).below(n)).each(|function| {
        assert!(matches!(function.run(-3), Err(Error::AssertionFailed { message, .. }) if message.ends_with("got -3")));
        function.run(1).map(|only| assert_eq!(only, 0))
    })
}

#[test]
fn a_captured_generator_is_refused() {
    type Draw = fn(Vector<f32>, Rng) -> Val<f32>;
    let uses: [Draw; 6] = [
        |xs, mut rng| xs.map(|x| x + rng.normal()).sum(),
        |xs, mut rng| xs.reduce(0.0, |a, b| a + b + rng.uniform()),
        |xs, mut rng| xs.fold_map(val(0.0), |sum, x| (sum + x, rng.uniform::<f32>())).0,
        |_, mut rng| for_loop(3, val(0.0), |_, sum| sum + rng.normal()),
        |_, mut rng| while_loop(val(0.0), |x| x.lt(rng.split().uniform::<f32>()), |x| x + 1.0),
        |xs, rng| xs.map(|x| x + for_loop(3, rng, |_, rng| rng).normal()).sum(),
    ];
    for draw in uses {
        let Err(Error::Unsupported { at, reason, .. }) = Program::trace(|xs: Vector<f32>| draw(xs, Rng::new(1, 2)))
        else {
            panic!("it was not refused")
        };
        assert!(at.file() == file!() && reason.contains("Rng::new(seed, index)"), "{at}: {reason}");
    }
}
