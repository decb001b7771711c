//! Tensors that pass through branches and loops inside an element's closure.

use crate::Outcome;
use crate::trial::{Trial, numbers, with_shape};
use rand::rngs::SmallRng;
use rand::{Rng as _, SeedableRng};
use warpfold::Error;
use warpfold::prelude::*;

#[staged]
fn insertion_sort(mut xs: Vector<i32>) -> Vector<i32> {
    for i in 1..xs.len() {
        let mut j = i;
        while j > 0 && xs[j - 1] > xs[j] {
            (xs[j - 1], xs[j]) = (xs[j], xs[j - 1]);
            j -= 1;
        }
    }
    xs
}

#[test]
fn each_row_sorts_itself() -> Outcome {
    Trial::tuned(|m: Matrix<i32>| m.rows().map(insertion_sort)).each(|sort| {
        for [rows, columns] in [[0, 3], [3, 0], [1, 1], [70, 9]] {
            let mut items = numbers(1, rows * columns, -20..20);
            let sorted = with_shape(sort.run((&items, [rows, columns]))?)?;
            items.chunks_mut(columns.max(1)).for_each(<[_]>::sort);
            assert_eq!(sorted, ([rows, columns], items));
        }
        Ok(())
    })
}

/// With a copy for each update, this would move 2^36 elements.
#[test]
fn an_update_costs_only_what_it_writes() -> Outcome {
    let count = stage!(|seeds: Vector<i64>, len: Val<i64>| seeds.map(|seed| {
        let mut counts = Vector::fill(len, 0);
        for i in 0..len {
            if i % 2 == 0 {
                counts[i * seed % len] += 1;
            }
        }
        counts.max()
    }));
    assert_eq!(Device::cpu()?.compile(count)?.run(&[1, 4], 1 << 18)?.to_vec()?, [1, 4]);
    Ok(())
}

#[test]
fn lengths_may_differ_within_a_bound() {
    let trial = Trial::new(stage!(|xs: Vector<i32>, ys: Vector<i32>| xs.map(|x| {
        let (mut a, mut b) = (xs.filter(|other| other > x), ys);
        for _ in 0..x {
            (a, b) = (b, a);
        }
        let chosen = if x > 3 {
            a
        } else if x > 1 {
            b
        } else {
            Vector::fill(20, x)
        };
        (chosen.len(), chosen.sum())
    })));
    trial.agree((), |f| f.run(numbers(2, 11, 0..7), &[100, 200])?.to_vec());
}

#[test]
fn a_failed_check_leaves_every_access_in_bounds() -> Outcome {
    let trial = Trial::new(stage!(|xs: Vector<i64>, wrong: Val<i64>| xs.map(|x| {
        let mut own = xs + x;
        for _ in 0..x {
            own = own.reshape(wrong);
            own[wrong - 1] = x;
        }
        own[own.len() - 1]
    })));
    trial.each(|function| {
        assert_eq!(function.run(&[0, 2], 2)?.to_vec()?, [2, 2]);
        let error = function.run(&[0, 2], 1i64 << 40).and_then(|results| results.wait()).unwrap_err();
        assert!(matches!(error, Error::SizeMismatch { .. }), "{error}");
        Ok(())
    })
}

type State = [Vector<i32>; 3];

/// Updates, swaps, shares and rebuilds the vectors, in branches and loops up to `depth` deep.
fn shuffle(rng: &mut SmallRng, mut state: State, x: Val<i32>, depth: u32) -> State {
    for _ in 0..3 {
        let [a, b] = [0; 2].map(|_| rng.random_range(0..3));
        let (at, mut inner) = ((x + rng.random_range(0..5)).rem_euclid(4), rng.clone());
        let probe = state[b].get(at);
        match rng.random_range(0..if depth == 0 { 5 } else { 9 }) {
            0 | 1 => state[a] = state[a].with(at, probe + x),
            2 => state.swap(a, b),
            3 => state[a] = state[b].with(at, state[a].sum()),
            4 => state[a] = state[a].with_slice(1..4, state[b].slice(..3) * 3),
            5 => state = cond((probe % 2).eq(0), || shuffle(rng, state, x, depth - 1), || state),
            6 => state = cond(probe.gt(x), || shuffle(rng, state, x, depth - 1), || shuffle(&mut inner, state, -x, 0)),
            7 => state = for_loop(at, state, |i, state| shuffle(rng, state, x + i.cast(), depth - 1)),
            _ => {
                let test = |(left, state): (Val<i32>, State)| left.gt(0) & state[a].get(0).ne(3);
                state =
                    while_loop((at, state), test, |(left, state)| (left - 1, shuffle(rng, state, left, depth - 1))).1;
            }
        }
    }
    state
}

#[test]
fn random_updates_branches_and_loops_agree() {
    for seed in 0..8 {
        let trial = Trial::new(|m: Matrix<i32>, shared: Vector<i32>| {
            m.rows().map(|row| {
                let state = [row, shared.reshape(row.shape()), row.reverse()];
                shuffle(&mut SmallRng::seed_from_u64(seed), state, row.get(0), 2).map(|own| own.reshape(row.shape()))
            })
        });
        trial.agree(seed, |f| {
            let results = f.run((numbers(seed, 44, -9..9), [11, 4]), &[5, 6, 7, 8])?;
            results.iter().map(Buffer::to_vec).collect::<Result<Vec<_>, _>>()
        });
    }
}
