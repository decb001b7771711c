//! Random closures for each row, with each level forced in turn.

use super::{LOOPING, SMALL};
use crate::trial::{Trial, compose, numbers, with_shape};
use crate::{kinds, open};
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use warpfold::prelude::*;

/// A thread for each row, and each nest as a step of its own.
const THREADS: &[(&str, i64)] = &[("rows.short", 0), ("rows.shortest", i64::MAX)];
const DISTRIBUTED: &[(&str, i64)] = &[("rows.longest", 0), ("distribute.stored_bytes", 1 << 30)];

/// All of `vectors` have one length, which is positive.
fn add_operation(rng: &mut SmallRng, vectors: &mut Vec<Vector<i32>>, scalars: &mut Vec<Val<i32>>) {
    let (xs, ys) = (vectors[vectors.len() - 1], *vectors.choose(rng).unwrap());
    let (a, len) = (scalars[scalars.len() - 1], xs.len());
    let maps = xs.map(|x| x | 1).zip(ys);
    match rng.random_range(0..16) {
        0 | 1 => scalars.push(xs.map(|x| x ^ a).sum()),
        2 => scalars.push(ys.max() ^ a),
        3 => scalars.push(maps.reduce((3, a), compose).1),
        4 => scalars.push(xs.get((a.cast::<i64>() & 0xffff) % len)),
        5 => scalars.push(xs.skip(1).sum() + a),
        6 => vectors.push(xs * 3 + ys - a),
        7 => vectors.push(ys.map(|y| a / (y | 1)) + xs),
        8 => vectors.push(maps.scan(compose).unzip().1),
        9 => {
            let (before, total) = maps.scan_exclusive((1, a), compose);
            scalars.push(total.1);
            vectors.push(before.unzip().1);
        }
        10 => vectors.push(xs.rscan(|a, b| a + b)),
        11 => vectors.push(xs.reverse() + ys),
        12 => vectors.push((xs + a).materialize()),
        13 => vectors.push(ys.gather(xs.map(|x| (x.cast::<i64>() & 0xffff) % len))),
        14 => vectors.push(xs.enumerate().map(|(i, x)| x + i.cast::<i32>() * a)),
        _ => vectors.push(xs.map(|x| x + ys.take(len.min(2)).map(|y| y ^ x).sum())),
    }
}

#[test]
fn random_rows_agree_at_every_level() {
    let tunings = [&[], LOOPING, THREADS, DISTRIBUTED].map(|more| [SMALL, more].concat());
    let devices: Vec<_> =
        tunings.iter().flat_map(|tuning| kinds().into_iter().map(|kind| open(kind, tuning))).collect();
    let count = std::env::var("WARPFOLD_TEST_PROGRAMS").map_or(2, |count| count.parse().unwrap());
    for seed in 0..count {
        let mut rng = SmallRng::seed_from_u64(seed);
        let trial = Trial::on(&devices, |m: Matrix<i32>, common: Vector<i32>| {
            m.rows().map(|row| {
                let (mut vectors, mut scalars) = (vec![common, row], vec![row.sum()]);
                (0..5).for_each(|_| add_operation(&mut rng, &mut vectors, &mut scalars));
                let last = scalars[scalars.len() - 1];
                (vectors[vectors.len() - 1] + last, last)
            })
        });
        for shape in
            [[rng.random_range(1..70), rng.random_range(2..8)], [rng.random_range(1..7), rng.random_range(8..300)]]
        {
            let (data, common) = (numbers(seed, shape[0] * shape[1], -99..99), numbers(seed, shape[1], -9..9));
            trial.agree((seed, shape), |f| {
                f.run((&data, shape), &common).and_then(|(m, v)| Ok((with_shape(m)?, v.to_vec()?)))
            });
        }
    }
}
