//! Inner reductions whose lengths depend on the element, and sequential loops over long rows.

use crate::trial::{Trial, affine, compose, numbers, sample, with_shape};
use crate::{Outcome, kinds, open};
use rand::Rng;
use std::sync::LazyLock;
use warpfold::Error;
use warpfold::prelude::*;

/// Devices on which a hundred items are a long element, and a warp takes many elements; and on which each row that is
/// walked in order has a thread.
fn shrunken() -> Vec<Device> {
    const SMALL: &[(&str, i64)] = &[("ragged.part", 100), ("ragged.warps", 4), ("ragged.lane_len", 2), ("rows.few", 0)];
    static DEVICES: LazyLock<Vec<Device>> =
        LazyLock::new(|| kinds().into_iter().map(|kind| open(kind, SMALL)).collect());
    DEVICES.clone()
}

const KERNELS: &[&str] = &["reduce_ragged", "list_ragged_parts", "reduce_ragged_parts", "finish_ragged"];

/// Of no groups, empty ones, even ones, skewed ones, and a long one among many empty.
fn offset_patterns() -> impl Iterator<Item = Vec<i64>> {
    let skewed = sample(1, 150, |rng| rng.random_range(0..512) >> rng.random_range(0..10));
    let lone = (0..300).map(|group| if group == 177 { 27_001 } else { 0 }).collect();
    [vec![], vec![0; 3], vec![100, 101], vec![20; 140], skewed, lone].into_iter().map(|lengths| {
        let ends = lengths.into_iter().scan(5, |end, len: i64| Some(*end + len).inspect(|&next| *end = next));
        [5].into_iter().chain(ends).collect()
    })
}

#[test]
fn slices_by_offsets_are_folded_in_order() -> Outcome {
    let trial = Trial::on(&shrunken(), |xs: Vector<(i32, i32)>, offsets: Vector<i64>| {
        Vector::generate(offsets.len() - 1, |group| {
            let items = xs.slice(span(offsets.get(group), offsets.get(group + 1)));
            items.map(|(a, b)| (a, b + group.cast::<i32>())).reduce((3, 7), compose)
        })
    });
    for offsets in offset_patterns() {
        let xs = affine(2, offsets[offsets.len() - 1] as usize + 1);
        trial.agree(offsets.len(), |f| f.run(&xs, &offsets)?.to_vec());
    }
    trial.forced(KERNELS, KERNELS);
    trial.each(|f| {
        for offsets in [[0, 400, 300], [0, 400, i64::MAX], [-1, 0, 1]] {
            let error = f.run(affine(3, 500), &offsets).and_then(|totals| totals.wait()).unwrap_err();
            assert!(matches!(error, Error::InvalidSlice { .. }), "{error}");
        }
        Ok(())
    })
}

#[test]
fn each_reduction_of_a_segment_is_shared_out() {
    let trial = Trial::on(&shrunken(), |xs: Vector<i64>, offsets: Vector<i64>| {
        xs.segments_at(offsets).map(|segment| {
            let mean = segment.sum() / segment.len().max(1);
            cond(segment.len().gt(0), || (segment - mean).map(|gap| gap * gap).max(), || val(-1))
        })
    });
    for offsets in offset_patterns() {
        let xs = sample(4, offsets[offsets.len() - 1] as usize, |rng| rng.random_range(0..999));
        trial.agree(offsets.len(), |f| f.run(&xs, &offsets)?.to_vec());
    }
    let kernels = [KERNELS, &["reduce_segments"]].concat();
    trial.forced(&kernels, &kernels);
}

#[test]
fn triangular_sums_give_the_same_bits_and_report_a_bad_item() -> Outcome {
    let trial = Trial::on(&shrunken(), |xs: Vector<f32>, n: Val<i64>| {
        Vector::generate(n, |i| Vector::generate(i, |j| xs.get(j)).sum())
    });
    trial.each(|f| {
        let sums = f.run(vec![0.1; 300], 301)?.to_vec()?;
        assert!(sums.iter().enumerate().all(|(len, sum)| (sum - 0.1 * len as f32).abs() < 1e-3));
        assert_eq!(sums, f.run(vec![0.1; 300], 301)?.to_vec()?);
        let error = f.run(vec![0.1; 300], 302).and_then(|sums| sums.wait()).unwrap_err();
        assert!(matches!(error, Error::OutOfBounds { .. }), "{error}");
        Ok(())
    })
}

const SHAPES: [[usize; 2]; 5] = [[0, 40], [3, 0], [1, 33], [33, 64], [70, 101]];

#[test]
fn long_rows_are_walked_in_order_both_ways() {
    let trial = Trial::on(&shrunken(), |m: Matrix<(u8, i64)>| {
        m.rows().map(|row| {
            let (last, sums) = row.fold_map(val(1i64), |sum, (a, b)| (sum * 3 + a.cast::<i64>() + b, sum));
            let (_, back) = sums.zip(row).reverse().fold_map(last, |sum, (own, (a, _))| (sum * 5 + own, (sum, a)));
            (last, back.reverse(), sums)
        })
    });
    for shape in SHAPES {
        let data = sample(5, shape[0] * shape[1], |rng| (rng.random(), rng.random()));
        trial.agree(shape, |f| {
            f.run((&data, shape)).and_then(|(a, b, c)| Ok((a.to_vec()?, with_shape(b)?, with_shape(c)?)))
        });
    }
    trial.forced(&["map_turned_rows"], &["walk_rows"]);
}

#[test]
fn a_walk_that_leaves_its_row_is_an_error_only_if_it_is_taken() -> Outcome {
    let trial = Trial::on(&shrunken(), |m: Matrix<i32>, count: Val<i64>| {
        m.rows().map(|row| {
            for_loop(span(0, count), row, |at, sums| {
                let next = cond(row.get(0).gt(0), || row.get(at + 1), || val(1));
                sums.with(at % row.len(), sums.get(0) * 3 + next)
            })
        })
    });
    for (range, count) in [(1..9, 49), (-9..0, 90)] {
        trial.agree(count, |f| f.run((&numbers(6, 35 * 50, range.clone()), [35, 50]), count)?.to_vec());
    }
    trial.forced(&["map_turned_rows"], &[]);
    trial.each(|f| {
        let error = f.run((&[1; 100], [2, 50]), 50).and_then(|sums| sums.wait()).unwrap_err();
        assert!(matches!(error, Error::OutOfBounds { .. }), "{error}");
        Ok(())
    })
}
