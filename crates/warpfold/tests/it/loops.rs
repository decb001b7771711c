//! Loops and branches over arrays, and updates in place.

use crate::trial::{SHRUNKEN, Trial, numbers};
use crate::{Outcome, kinds, on_every_device, open};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use warpfold::prelude::*;
use warpfold::{DeviceKind, Error, IntoProgram};

type Update = fn(Vector<i32>, Val<i64>) -> Vector<i32>;

/// Asserts that `program` agrees with the interpreter, and never has a second copy of an array that it was given.
#[track_caller]
fn is_in_place(program: impl IntoProgram<Update>) -> Outcome {
    const LEN: usize = 1 << 12;
    let (program, xs) = (Program::trace(program)?, numbers(1, LEN, 0..64));
    let expected = Device::interpreter()?.compile(&program)?.run(&xs, 5)?.to_vec()?;
    assert_ne!(expected, xs);
    for kind in kinds() {
        let device = open(kind, &[]);
        let function = device.compile(&program)?;
        assert_eq!(function.run(device.upload(&xs)?, 5)?.to_vec()?, expected, "on {kind}");
        let peak = device.statistics().peak_bytes;
        assert!(peak < 5 * LEN as u64, "{peak} bytes on {kind}:\n{}", function.explain());

        let kept = device.upload(&xs)?;
        assert_eq!(function.run(&kept, 5)?.to_vec()?, expected, "on {kind}");
        assert_eq!(kept.to_vec()?, xs, "on {kind}");
    }
    Ok(())
}

fn on_square(xs: Vector<i32>, update: impl FnOnce(Matrix<i32>) -> Matrix<i32>) -> Vector<i32> {
    update(xs.reshape([64, 64])).flatten()
}

#[test]
fn elements_are_updated_in_place() -> Outcome {
    is_in_place(|xs: Vector<i32>, n: Val<i64>| for_loop(n, xs, |i, xs| xs.with(i, xs.get(i) + 1)))?;
    is_in_place(|xs: Vector<i32>, n: Val<i64>| {
        for_loop(n, xs, |i, xs| {
            let j = xs.get(i);
            xs.with(i, xs.get(j)).with(j, xs.get(i))
        })
    })?;
    is_in_place(|xs: Vector<i32>, n: Val<i64>| {
        let first = xs.get(0);
        for_loop(n, xs, |i, xs| {
            cond(xs.get(i).gt(20), || for_loop(i, xs, |j, xs| xs.with(j, first + xs.get(j + 1))), || xs)
        })
    })
}

#[test]
fn rows_and_blocks_are_updated_in_place() -> Outcome {
    is_in_place(|xs: Vector<i32>, n: Val<i64>| {
        on_square(xs, |m| for_loop(span(1, n), m, |i, m| m.with_row(i, m.row(i) - m.get((i, 0)) * m.row(0))))
    })?;
    is_in_place(|xs: Vector<i32>, n: Val<i64>| {
        on_square(xs, |m| for_loop(n, m, |i, m| m.with_row(i, m.row(i + 7)).with_row(i + 7, m.row(i))))
    })?;
    is_in_place(|xs: Vector<i32>, n: Val<i64>| {
        on_square(xs, |m| m.with_column(n, m.row(n)).with_slice((1..9, ..8), m.slice((..8, 2..10)) + 1))
    })
}

#[test]
fn scatters_that_read_their_destination_are_in_place() -> Outcome {
    is_in_place(|xs: Vector<i32>, n: Val<i64>| {
        let visit = |_, (depths, frontier): (Vector<i32>, Vector<i32>)| {
            let next = depths.gather(frontier);
            let unseen = next.map(|node| depths.get(node).lt(50).then_some(node));
            (depths.scatter_with(unseen, next + 1, |a, b| a.max(b)), next)
        };
        for_loop(n, (xs, Vector::range(20).map(|node| node.cast())), visit).0
    })?;
    is_in_place(|xs: Vector<i32>, n: Val<i64>| xs.scatter(xs.take(n).scan(|a, b| a + b + 1), xs.take(n) - 99))
}

#[test]
fn an_update_sees_the_old_array_at_every_size() {
    let reversed = Trial::new(|xs: Vector<i32>| xs.scatter(Vector::range(xs.len()), xs.reverse() + 2));
    assert_eq!(reversed.agree((), |f| f.run(vec![1, 2, 3, 4])?.to_vec()), [6, 5, 4, 3]);
    let shifted = Trial::new(|xs: Vector<i32>, n: Val<i64>| {
        for_loop(2, xs, |_, xs| xs.with_slice(..n, Vector::generate(n, |i| xs.get((i - 1).max(0)))))
    });
    assert_eq!(shifted.agree((), |f| f.run(vec![1, 2, 3, 4], 4)?.to_vec()), [1, 1, 1, 2]);
    let counted = Trial::new(|bins: Vector<i32>, keys: Vector<i32>| {
        (bins.scatter_with(keys, bins.gather(keys), |a, b| a + b), bins.sum())
    });
    for (len, part) in [(0, 0), (1, 1), (33, 0), (33, 5), (5000, 3), (5000, 2500), (5000, 5000)] {
        let xs = numbers(2, len, 0..99);
        reversed.agree(len, |f| f.run(&xs)?.to_vec());
        shifted.agree((len, part), |f| f.run(&xs, part)?.to_vec());
        let (bins, keys) = (&xs[..part], numbers(3, if part == 0 { 0 } else { len }, 0..part.max(1) as i32));
        counted.agree((len, part), |f| f.run(bins, &keys).and_then(|(new, old)| Ok((new.to_vec()?, old))));
    }
    let transposed = Trial::new(|cube: Volume<i32>| {
        cube.with_slice((.., .., ..), cube.backpermute(cube.shape(), |[k, i, j]| [k, j, i]))
    });
    transposed.agree((), |f| f.run((numbers(4, 200 * 25, 0..999), [200, 5, 5]))?.to_vec());
}

#[test]
fn parts_of_tuples_are_replaced_whole() {
    let trial = Trial::new(|m: Matrix<(u8, f64)>, i: Val<u8>| {
        let flipped = m.with_slice((strided(.., -1), 0), m.column(1));
        (flipped.with((i, 2), (7, 0.5)).with_row(0, m.row(1)), m.with([0, 0], m.get([1, 1])).get([0, 0]))
    });
    let cells: Vec<_> = (0..9u8).map(|x| (x, -f64::from(x))).collect();
    let (changed, corner) = trial.agree((), |f| f.run((&cells, [3, 3]), 2).and_then(|(m, x)| Ok((m.to_vec()?, x))));
    let expected = [3, 4, 5, 4, 4, 5, 1, 7].map(|at| cells[at]);
    assert_eq!((&changed[..8], changed[8], corner), (&expected[..], (7, 0.5), cells[4]));

    let inner = Trial::new(|xs: Vector<i32>, table: Vector<i32>| {
        xs.map(|x| table.with(x, 100).with_slice(..2, table.slice(1..3)).scan(|a, b| a + b).get(3))
    });
    assert_eq!(inner.agree((), |f| f.run(&[0, 2, 3], &[1, 2, 3, 4])?.to_vec()), [12, 109, 108]);
}

#[test]
fn an_update_outside_its_array_names_the_line() -> Outcome {
    on_every_device(|device| {
        let (line, hop) = (line!(), device.compile(|xs: Vector<i32>| for_loop(3, xs, |_, xs| xs.with(xs.sum(), 1)))?);
        let Err(Error::OutOfBounds { at, index, .. }) = hop.run(&[0, 0]).and_then(|xs| xs.to_vec()) else { panic!() };
        assert_eq!((at.line(), index), (line, vec![2]));
        let row = device.compile(|m: Matrix<i32>, i: Val<i64>, xs: Vector<i32>| m.with_row(i, xs))?;
        assert!(matches!(row.run((&[1, 2], [1, 2]), 1, &[3, 4]), Err(Error::OutOfBounds { .. })));
        assert!(matches!(row.run((&[1, 2], [1, 2]), 0, &[3]), Err(Error::ShapeMismatch { .. })));
        let part = device.compile(|xs: Vector<i32>| xs.with_slice(1..3, Vector::fill(2, 0)))?;
        assert!(matches!(part.run(&[1, 2]), Err(Error::InvalidSlice { .. })));
        Ok(())
    })
}

#[test]
fn a_state_may_swap_share_and_change_shape() {
    let trial = Trial::new(|xs: Vector<i32>, n: Val<i64>| {
        let step = |i: Val<i64>, (a, b, total, count): (Vector<i32>, Vector<i32>, Val<i32>, Val<i64>)| {
            let grown = Vector::generate(a.len() + i % 3, |j| total + j.cast::<i32>()).scan(|x, y| x ^ y);
            let (next, bonus) = cond((i % 4).eq(1), || (b.skip(1), b.sum()), || (grown, val(7)));
            (cond((i % 5).eq(0), || next, || b), next, total + a.sum() + bonus, count + a.len())
        };
        for_loop(n, (xs, xs, val(1), val(0)), step)
    });
    for (len, steps) in [(0, 3), (5, 0), (5, -1), (5, 1), (1, 70), (300, 9)] {
        trial.agree((len, steps), |f| {
            let (a, b, total, count) = f.run(numbers(5, len, -9..9), steps)?;
            Ok((a.to_vec()?, b.to_vec()?, total, count))
        });
    }
}

/// Conjugate gradients in wrapping integers, which follow the same steps and agree to the bit.
fn descend(b: Vector<i32>, steps: Val<i64>) -> Vector<i32> {
    let step = |_, (x, r, p, norm): (Vector<i32>, Vector<i32>, Vector<i32>, Val<i32>)| {
        let product = p * 3 - p.reverse();
        let alpha = norm ^ (p * product).sum();
        let r = r - alpha * product;
        let next_norm = (r * r).sum();
        (x + alpha * p, r, r + (next_norm - norm) * p, next_norm)
    };
    for_loop(steps, (b.map(|_| 0), b, b, (b * b).sum()), step).0
}

#[test]
fn scalars_that_only_kernels_need_stay_on_the_device() -> Outcome {
    let (trial, b) = (Trial::new(descend), numbers(6, 100, -9..9));
    trial.agree((), |f| f.run(&b, 60)?.to_vec());
    // A loop in which the host waited at every step would never fill a batch.
    for kind in kinds().into_iter().filter(|&kind| kind != DeviceKind::Cpu) {
        let device = open(kind, &[]);
        device.compile(descend)?.run(&b, 100)?.wait()?;
        let statistics = device.statistics();
        assert!((2..=5).contains(&statistics.replays), "{statistics:?}");
    }
    Ok(())
}

#[test]
fn replayed_steps_follow_their_counters_shapes_and_checks() -> Outcome {
    let trial = Trial::new(|xs: Vector<i32>, table: Vector<i32>, n: Val<i64>| {
        for_loop(n, (xs, xs), |i, (a, b)| {
            let changed = table.with(i % 2, a.sum());
            let next = Vector::generate(40 + i, |j| a.get(j % a.len()) + changed.get(i / 100));
            (b, next.scan(|x, y| x + y))
        })
    });
    type Pair = (Vector<i32>, Vector<i32>);
    type Looped = Function<fn(Vector<i32>, Vector<i32>, Val<i64>) -> Pair>;
    let run =
        |f: &Looped, steps: i32| f.run(&[1, 2, 3], &[4, 5], steps).and_then(|(a, b)| Ok((a.to_vec()?, b.to_vec()?)));
    trial.agree("good", |f| run(f, 120));
    trial.each(|f| {
        assert!(matches!(run(f, 230), Err(Error::OutOfBounds { index, .. }) if index == [2]));
        Ok(())
    })?;
    trial.agree("after failing", |f| run(f, 60));
    Ok(())
}

#[test]
fn a_long_iteration_takes_flat_memory() -> Outcome {
    for kind in kinds() {
        let (device, steps) = (open(kind, &[]), if kind == DeviceKind::Simulator { 100 } else { 20_000 });
        let looped = device.compile(|xs: Vector<f64>, n: Val<i64>| for_loop(n, xs, |_, xs| xs + 1.0))?;
        let tested =
            device.compile(|xs: Vector<f64>, top: Val<f64>| while_loop(xs, |xs| xs.min().lt(top), |xs| xs + 1.0))?;
        let step = device.compile(|xs: Vector<f64>| xs + 1.0)?;
        let mut state = tested.run(looped.run(vec![0.0; 1000], steps)?, f64::from(steps + 50))?;
        for _ in 0..steps {
            state = step.run(state)?;
        }
        assert_eq!(state.to_vec()?, [f64::from(2 * steps + 50); 1000]);
        drop(state);
        let statistics = device.statistics();
        assert!(statistics.peak_bytes <= 2 * 8000 + 100 && statistics.live_bytes == 0, "{statistics:?} on {kind}");
    }
    Ok(())
}

type Mix = ([Vector<i32>; 3], [Val<i32>; 2]);

/// Takes random steps that read and replace any part of a state, whose vectors have one length of 4 or more.
fn mix(rng: &mut SmallRng, depth: u32, (mut vectors, mut scalars): Mix) -> Mix {
    for _ in 0..rng.random_range(1..6) {
        let [xs, ys] = [(); 2].map(|()| vectors[rng.random_range(0..3)]);
        let [a, b] = [(); 2].map(|()| scalars[rng.random_range(0..2)]);
        let (vector, scalar) = (rng.random_range(0..3), rng.random_range(0..2));
        match rng.random_range(0..if depth == 0 { 9 } else { 13 }) {
            0 => vectors[vector] = xs.with(a & 3, b + ys.get(1)),
            1 => vectors[vector] = xs.with_slice(1..3, ys.slice(..2) + a).with_slice(..2, xs.slice(2..4)),
            2 => vectors[vector] = xs.scatter_with(ys.take(3).map(|y| y & 3), xs.take(3), |x, y| x + y),
            3 => vectors[vector] = xs.scatter(Vector::range(xs.len()), ys.reverse()),
            4 => vectors[vector] = xs * 3 + ys.reverse() + a,
            5 => vectors.swap(vector, 0),
            6 => scalars[scalar] = xs.get(a & 3),
            7 => scalars[scalar] = xs.sum() ^ a,
            8 => scalars[scalar] = a * 5 + b / (a | 1),
            9 | 10 => {
                (vectors, scalars) =
                    for_loop(rng.random_range(0..3), (vectors, scalars), |_, state| mix(rng, depth - 1, state))
            }
            11 => {
                let step = |(left, state): (Val<i32>, Mix)| (left - 1, mix(rng, depth - 1, state));
                (vectors, scalars) = while_loop((a & 1, (vectors, scalars)), |(left, _)| left.ge(0), step).1;
            }
            _ => {
                let (test, mut other) =
                    (if rng.random() { (a & 1).eq(0) } else { xs.len().gt(5) }, SmallRng::from_rng(rng));
                let state = (vectors, scalars);
                (vectors, scalars) = cond(test, || mix(rng, depth - 1, state), || mix(&mut other, depth - 1, state));
            }
        }
    }
    (vectors, scalars)
}

/// On the simulator alone: the plans are what is tested, and it needs no compiler.
#[test]
fn random_updates_branches_and_loops_agree() {
    let simulator = [open(DeviceKind::Simulator, SHRUNKEN)];
    for seed in 0..60 {
        let trial = Trial::on(&simulator, |xs: Vector<i32>, a: Val<i32>| {
            let rng = &mut SmallRng::seed_from_u64(seed);
            let state = mix(rng, 2, ([xs, xs + 1, xs], [a, val(2)]));
            let (vectors, scalars) = mix(rng, 1, state);
            (vectors[0], vectors[1] + scalars[0], if seed % 2 == 0 { scalars[1] } else { a })
        });
        for len in [4, 37] {
            trial.agree((seed, len), |f| {
                let (xs, ys, a) = f.run(numbers(seed, len, -99..99), 7)?;
                Ok((xs.to_vec()?, ys.to_vec()?, a))
            });
        }
    }
}
