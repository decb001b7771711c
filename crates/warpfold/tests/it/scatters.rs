//! Every version of the scatter agrees with the interpreter, however the updates collide.

use crate::trial::{Trial, both_tunings, numbers, sample};
use crate::{Outcome, configure, gpus, kinds, open};
use rand::distr::{Distribution, StandardUniform};
use rand::{Rng, SeedableRng, rngs::SmallRng, seq::SliceRandom};
use std::sync::LazyLock;
use warpfold::prelude::*;
use warpfold::{DeviceKind, IntoProgram};

/// Numbers of bins and of updates on both sides of the thresholds between versions.
const LOADS: [(usize, usize); 9] =
    [(1, 0), (1, 1), (1, 700), (3, 33), (7, 4097), (256, 9000), (1025, 100), (3000, 8193), (70_000, 5000)];

/// Each load with its keys: spread evenly, and with most of them in one hot bin.
fn loads() -> impl Iterator<Item = (usize, Vec<i32>)> {
    LOADS.into_iter().flat_map(|(bins, len)| {
        let last = bins as i32 - 1;
        let hot = sample(2, len, |rng| if rng.random_bool(0.9) { last } else { rng.random_range(0..=last) });
        [(bins, numbers(1, len, 0..last + 1)), (bins, hot)]
    })
}

/// Partitions all that it can, in several batches of small tiles.
const PARTITIONED: &[(&str, i64)] = &[
    ("scatter.private_bytes", 0),
    ("scatter.column_bytes", 0),
    ("scatter.partition_len", 0),
    ("scatter.partition_block", 64),
    ("scatter.bucket_bins", 64),
    ("scatter.buckets", 64),
    ("scatter.scratch_bytes", 30_000),
];

#[track_caller]
fn on_every_version<S>(program: impl IntoProgram<S>) -> Trial<S> {
    static GPUS: LazyLock<Vec<Device>> = LazyLock::new(|| gpus(PARTITIONED));
    Trial::on(&[both_tunings(), GPUS.clone()].concat(), program)
}

/// Scatters random elements into random ones, with every seventh dropped.
#[track_caller]
fn combines<T: Element + PartialEq + std::fmt::Debug>(
    op: impl FnOnce(Exp<T>, Exp<T>) -> Exp<T>,
    element: impl Fn(&mut SmallRng) -> T,
) {
    let scatter = on_every_version(|old: Vector<T>, keys: Vector<i32>, new: Vector<T>| {
        old.scatter_with(keys.enumerate().map(|(i, key)| (i % 7).ne(6).then_some(key)), new, op)
    });
    for (bins, keys) in loads() {
        let (old, new) = (sample(3, bins, &element), sample(4, keys.len(), &element));
        scatter.agree((bins, keys.len()), |f| f.run(&old, &keys, &new)?.to_vec());
    }
}

fn any<T>(rng: &mut SmallRng) -> T
where
    StandardUniform: Distribution<T>,
{
    rng.random()
}

#[test]
fn a_plain_scatter_permutes() {
    let permute = Trial::tuned(|at: Vector<i32>, xs: Vector<u8>| Vector::fill(xs.len() + 1, 9u8).scatter(at, xs));
    for len in [0, 1, 31, 33, 1023, 4096, 4097, 20_000] {
        let mut at: Vec<_> = (0..len as i32).collect();
        at.shuffle(&mut SmallRng::seed_from_u64(5));
        let xs = sample(5, len, any::<u8>);
        permute.agree(len, |f| f.run(&at, &xs)?.to_vec());
    }
}

#[test]
fn one_whole_element_wins_a_collision() -> Outcome {
    let scatter = Trial::tuned(|bins: Val<i64>, keys: Vector<i32>| {
        let signed = Vector::range(keys.len()).map(|i| (i, i.cast::<u8>(), i.cast::<f64>()));
        Vector::fill(bins, (-1i64, 255u8, -1.0)).scatter(keys, signed)
    });
    scatter.each(|scatter| {
        for (bins, keys) in loads() {
            let winners = scatter.run(bins, &keys)?.to_vec()?;
            assert!(keys.iter().all(|&key| winners[key as usize].0 >= 0), "an update to one of {bins} bins was lost");
            for (bin, (i, narrow, float)) in (0..).zip(winners) {
                assert_eq!((narrow, float), (i as u8, i as f64));
                assert!(i == -1 || keys[i as usize] == bin);
            }
        }
        Ok(())
    })
}

#[test]
fn combines_words_field_by_field() {
    combines::<(i32, u32, i64, u64, i32, u64, u32)>(
        |a, b| (a.0 + b.0, a.1.max(b.1), a.2.min(b.2), a.3 + b.3, a.4.min(b.4), a.5 ^ b.5, a.6 & b.6),
        any,
    );
}

#[test]
fn combines_parts_of_words_field_by_field() {
    combines::<(u8, i8, i16, u16, bool)>(|a, b| (a.0 + b.0, a.1.min(b.1), a.2.max(b.2), a.3 ^ b.3, a.4 ^ b.4), any);
    combines::<i8>(|a, b| a + b, any);
}

#[test]
fn combines_without_a_hardware_atomic() {
    combines::<(f32, f64, i64)>(
        |a, b| (a.0.min(b.0), a.1.max(b.1), a.2 * b.2),
        |rng| (rng.random_range(-9.0..9.0), rng.random_range(-9.0..9.0), rng.random::<i64>() | 1),
    );
}

#[test]
fn float_sums_keep_subnormals() {
    // Small multiples of one unit add exactly in any order.
    combines::<(f32, f32, f64)>(
        |a, b| (a.0 + b.0, a.1 + b.1, a.2 + b.2),
        |rng| (f32::from_bits(rng.random_range(0..99)), rng.random::<i8>().into(), rng.random::<i32>().into()),
    );
}

#[test]
fn combines_with_any_operator() {
    combines::<u16>(|a, b| a + b + a * b * 2, any);
    combines::<(u8, i64)>(|a, b| (a.0.gt(b.0) | a.0.eq(b.0) & a.1.lt(b.1)).select(a, b), any);
}

#[test]
fn fields_are_updated_together() {
    let two_smallest = Trial::tuned(|| {
        let (numbers, unset) = (Vector::range(1..3001), 10_000i64);
        let updates = numbers.map(|a| ((8 - a % 17).abs(), unset));
        let keep = |a: Exp<(i64, i64)>, b: Exp<(i64, i64)>| (a.0.min(b.0), a.0.max(b.0).min(a.1.min(b.1)));
        Vector::fill(384, (unset, unset)).scatter_with(numbers / 8, updates, keep)
    });
    let bins = two_smallest.agree((), |f| f.run()?.to_vec());
    assert_eq!(bins[..4], [(1, 2), (0, 1), (2, 3), (0, 1)]);
    assert_eq!((bins[375], &bins[376..]), ((0, 10_000), &[(10_000, 10_000); 8][..]));
}

#[test]
fn identical_updates_all_count() {
    let into_one_bin = Trial::tuned(|n: Val<i64>| {
        let (bin, at, updates) = (Vector::fill(1, [0i64; 3]), Vector::fill(n, 0), Vector::fill(n, [1i64, 2, 3]));
        let fieldwise = bin.scatter_with(at, updates, |a, b| [a[0] + b[0], a[1] + b[1], a[2] + b[2]]);
        let locked = bin.scatter_with(at, updates, |a, b| [a[0] + b[0], a[1] + b[1], a[2].saturating_add(b[2])]);
        [fieldwise.get(0), locked.get(0)]
    });
    for n in [0i64, 1, 64, 10_000] {
        assert_eq!(into_one_bin.agree(n, |f| f.run(n)), [[n, 2 * n, 3 * n]; 2]);
    }
}

#[test]
fn narrow_counters_do_not_carry_into_neighbours() {
    let count =
        on_every_version(|keys: Vector<u8>| Vector::fill(4, 0u8).scatter_with(keys, keys.map(|_| 1u8), |a, b| a + b));
    let keys = [vec![0; 1000], vec![1; 300], vec![3]].concat();
    assert_eq!(count.agree((), |f| f.run(&keys)?.to_vec()), [232, 44, 0, 1]);
}

#[test]
fn histograms_count() {
    let count = on_every_version(|keys: Vector<i32>, bins: Val<i64>| keys.histogram(bins));
    for (bins, keys) in loads().chain([(0, vec![]), (100, numbers(6, 300_000, 0..100))]) {
        let counts = count.agree((bins, keys.len()), |f| f.run(&keys, bins)?.to_vec());
        assert_eq!(counts.iter().sum::<i64>(), keys.len() as i64);
    }
    count.forced(&["scatter_private", "scatter_atomic", "scatter_arrange", "scatter_collect"], &[]);
    let shifted = Trial::new(|xs: Vector<i8>| xs.map(|x| x.cast::<i32>() + 128).histogram(256));
    let counts = shifted.agree((), |f| f.run(&[-128, -1, -1, 0, 127])?.to_vec());
    assert_eq!([0, 127, 128, 255].map(|bin| counts[bin]), [1, 2, 1, 1]);
}

#[test]
fn partitions_whole_and_partial_tiles_of_the_usual_size() {
    let devices = gpus(&PARTITIONED[..3]);
    let count = Trial::on(&devices, |keys: Vector<i32>| keys.histogram(70_001));
    // This is too costly to be unrolled for a whole tile.
    let add = Trial::on(&devices, |keys: Vector<i32>| {
        let weights = keys.map(|key| (0..20).fold(key, |key, round| (key ^ round) * 3).cast::<i8>().cast::<f32>());
        Vector::fill(70_001, 0.5f32).scatter_with(keys, weights, |a, b| a + b)
    });
    let mixed = sample(1, 20_001, |rng| [70_000, 3, rng.random_range(0..70_001)][rng.random_range(0..3)]);
    for keys in [mixed, vec![32_768; 16_384]] {
        count.agree(keys.len(), |f| f.run(&keys)?.to_vec());
        add.agree(keys.len(), |f| f.run(&keys)?.to_vec());
    }
    count.forced(&["scatter_collect"], &[]);
    add.forced(&["scatter_collect"], &[]);
}

#[test]
fn a_partition_reports_a_stray_key_and_takes_bounded_memory() -> Outcome {
    let keys = numbers(1, 40_000, 0..1000);
    let expected = Device::interpreter()?.compile(|keys: Vector<i32>| keys.histogram(1000))?.run(&keys)?.to_vec()?;
    for kind in kinds().into_iter().filter(|&kind| kind != DeviceKind::Cpu) {
        // The second limit leaves no room for a batch.
        for (limit, kernel) in [(210_000, "scatter_collect"), (180_000, "scatter_atomic")] {
            let device = Device::open(&configure(kind, PARTITIONED).memory_limit(limit))?;
            let count = device.compile(|keys: Vector<i32>| keys.histogram(1000))?;
            assert!(count.run(&keys)?.to_vec()? == expected);
            assert!(count.compiled_kernels().contains(&kernel), "{:?}", count.compiled_kernels());
            for (position, stray) in [(0, -1), (20_003, 1000), (39_999, i32::MAX)] {
                let mut keys = keys.clone();
                keys[position] = stray;
                let error = count.run(&keys).and_then(|counts| counts.to_vec()).unwrap_err().to_string();
                assert!(error.contains(&stray.to_string()), "{error}");
            }
        }
    }
    Ok(())
}

#[test]
fn a_float_sum_in_one_bin_passes_the_last_exact_integer() -> Outcome {
    let len = (1i64 << 25) + (1 << 20);
    for kind in kinds().into_iter().filter(|kind| matches!(kind, DeviceKind::Cpu | DeviceKind::Cuda(_))) {
        // One thread of a CPU then takes every update.
        let device = open(kind, if kind == DeviceKind::Cpu { &[("grid.blocks", 1)] } else { &[] });
        let add = device.compile(|len: Val<i64>, bins: Val<i64>| {
            Vector::fill(bins, 0.0f32)
                .scatter_with(Vector::fill(len, 2), Vector::fill(len, 1.0f32), |a, b| a + b)
                .get(2)
        })?;
        for bins in [3, 1 << 20, 1 << 24] {
            let sum = add.run(len, bins)?;
            assert!((sum / len as f32 - 1.0).abs() < 1e-4, "{sum} in one of {bins} bins on {kind}");
        }
    }
    Ok(())
}

#[test]
fn wide_elements_need_no_shared_memory() -> Outcome {
    for device in gpus(&[]) {
        let add = device.compile(|keys: Vector<i32>| {
            let values = keys.map(|key| [key.cast::<f64>(); 48]);
            Vector::fill(300, [0.0f64; 48]).scatter_with(keys, values, |a, b| a.plus(b))
        })?;
        assert_eq!(add.run(&[2, 7, 2])?.to_vec()?[2], [4.0; 48]);
        let sources = add.sources();
        let direct = sources.iter().find(|source| source.name == "scatter_atomic").expect("it has atomics");
        assert_eq!(direct.text.matches("wf_shared").count(), 1, "only the prelude names it");
    }
    Ok(())
}

#[test]
fn scatters_between_any_ranks() {
    let scatter = on_every_version(|m: Matrix<i32>| {
        let at = m.enumerate().map(|([i, j], x)| x.ne(0).then_some((i % 2, (x & 3).cast::<u8>(), j % 5)));
        let total = 7.to_tensor().scatter_with(m.map(|_| ()), m, |a, b| a + b);
        (Volume::generate([2, 4, 5], |[i, j, k]| (i + j * k).cast::<i32>()).scatter_with(at, m, |a, b| a + b), total)
    });
    for shape in [[0, 4], [4, 0], [1, 1], [3, 70], [129, 33]] {
        let m = numbers(7, shape[0] * shape[1], -9..9);
        let (_, total) =
            scatter.agree(shape, |f| f.run((&m, shape)).and_then(|(v, t)| Ok((v.to_vec()?, t.to_scalar()?))));
        assert_eq!(total, 7 + m.iter().sum::<i32>());
    }
}

#[test]
fn a_scatter_does_not_read_what_it_has_written() -> Outcome {
    for device in both_tunings() {
        let reverse = device.compile(|xs: Vector<i32>| {
            xs.scatter(Vector::range(xs.len()), xs.backpermute(xs.len(), |i| xs.len() - 1 - i) + 2)
        })?;
        assert_eq!(reverse.run(device.upload(&[1, 2, 3, 4])?)?.to_vec()?, [6, 5, 4, 3]);
        let xs: Vec<_> = (0..20_000).collect();
        assert!(reverse.run(device.upload(&xs)?)?.to_vec()?.into_iter().eq((2..20_002).rev()));

        let shift = device.compile(|xs: Vector<i32>| xs.backpermute(xs.len(), |i| (i - 1).max(0)))?;
        assert_eq!(shift.run(device.upload(&[1, 2, 3, 4])?)?.to_vec()?, [1, 1, 2, 3]);
        assert!(shift.run(device.upload(&xs)?)?.to_vec()?[1..] == xs[..19_999]);

        let transpose = device.compile(|v: Volume<i32>| v.backpermute(v.shape(), |[m, i, j]| [m, j, i]))?;
        let transposed = transpose.run(device.upload((&xs, [800, 5, 5]))?)?.to_vec()?;
        assert!(transposed.into_iter().eq(xs.iter().map(|x| x / 25 * 25 + x % 5 * 5 + x % 25 / 5)));
    }
    Ok(())
}

#[test]
fn a_destination_is_reused_only_if_nothing_else_holds_it() -> Outcome {
    for device in kinds().into_iter().map(|kind| open(kind, &[])) {
        let mark = |xs: Vector<i32>| xs.scatter(Vector::range(2), Vector::fill(2, 5));
        let (marked, zeros) = (device.compile(mark)?, vec![0; 1 << 16]);
        let held = device.upload(&zeros)?;
        assert_eq!(marked.run(&held)?.to_vec()?[..3], [5, 5, 0]);
        assert_eq!(marked.run(held.clone())?.to_vec()?[..3], [5, 5, 0]);
        assert!(held.to_vec()? == zeros);

        device.reset_peak();
        assert_eq!(marked.run(held)?.to_vec()?[..3], [5, 5, 0]);
        assert!(device.statistics().peak_bytes < 6 << 16, "{:?}", device.statistics());

        let (new, old) = device.compile(|xs: Vector<i32>| (mark(xs), xs))?.run(device.upload(&[1, 2, 3])?)?;
        assert_eq!((new.to_vec()?, old.to_vec()?), (vec![5, 5, 3], vec![1, 2, 3]));

        let twice = device.compile(|xs: Vector<i32>| xs.zip(xs).scatter(Vector::range(1), Vector::fill(1, (7, 8))))?;
        assert_eq!(twice.run(device.upload(&[1, 2])?)?.to_vec()?, [(7, 8), (2, 2)]);

        let constant = device.compile(|at: Vector<i32>| Vector::constant(&[1, 2]).scatter(at, at.map(|_| 0)))?;
        assert_eq!((constant.run(&[0])?.to_vec()?, constant.run(&[1])?.to_vec()?), (vec![0, 2], vec![1, 0]));
    }
    Ok(())
}

#[test]
fn small_destinations_are_filled_in_one_launch() {
    let trial = Trial::new(|keys: Vector<i64>, [few, many]: [Val<i64>; 2], start: Val<i8>| {
        let (marks, sums) = (Vector::fill(few, (start, true)), Matrix::fill([many, val(1)], 0.5f32));
        (marks, sums.scatter_with(keys.map(|key| [key, val(0)]), keys.map(|_| val(1.0)), |a, b| a + b))
    });
    for [few, many] in [[0, 3], [700, 3], [5, 300], [5, 70_000]] {
        let (marks, sums) = trial.agree((few, many), |function| {
            let (marks, sums) = function.run(&[2, 0, 2], [few as i64, many as i64], -7)?;
            Ok((marks.to_vec()?, sums.to_vec()?))
        });
        assert_eq!((marks, sums), (vec![(-7, true); few], [&[1.5, 0.5, 2.5], &vec![0.5; many - 3][..]].concat()));
    }
    trial.forced(&["fills", "map"], &[]);
}
