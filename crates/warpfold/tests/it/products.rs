//! Maps whose elements fold pairs of operands, as a matrix product does, in every version of their tiles.

use crate::trial::{Trial, compose, numbers, sample, with_shape};
use crate::{Outcome, devices, kinds, open};
use rand::Rng as _;
use std::sync::LazyLock;
use warpfold::Error;
use warpfold::prelude::*;

/// A GPU takes the largest tile that fits, of 32 × 32 and 16 × 32. A reduction of 16 or more is cut into parts.
const SHRUNKEN: &[(&str, i64)] = &[
    ("product.block", 64),
    ("product.register_tile", 4),
    ("product.depth", 4),
    ("product.large_cost", 1),
    ("product.small_cost", 10),
    ("product.tiny_cost", 100),
    ("product.warp_cost", 1000),
    ("product.part_len", 8),
    ("product.min_side", 2),
    ("product.min_area", 4),
    ("product.min_len", 1),
    ("cpu.product_rows", 2),
    ("cpu.product_vectors", 1),
    ("cpu.product_depth", 9),
    ("cpu.product_width", 24),
    ("cpu.product_block", 3),
    ("cpu.product_band", 12),
    ("cpu.chunk", 64),
];

fn shrunken() -> &'static [Device] {
    static DEVICES: LazyLock<Vec<Device>> =
        LazyLock::new(|| kinds().into_iter().map(|kind| open(kind, SHRUNKEN)).collect());
    &DEVICES
}

/// Rows, places and columns for the large tile: aligned and ragged, whole and in parts.
const LARGE: [[usize; 3]; 4] = [[32, 4, 32], [37, 12, 44], [33, 15, 35], [34, 41, 33]];

fn each_pair<T: Element, U: Lift>(
    a: Matrix<T>,
    b: Matrix<T>,
    fold: impl FnOnce(Vector<(T, T)>) -> U,
) -> Matrix<U::Element> {
    Matrix::generate([a.shape()[0], b.shape()[1]], |[i, j]| fold(a.row(i).zip(b.column(j))))
}

fn matmul<T: Number>(a: Matrix<T>, b: Matrix<T>) -> Matrix<T> {
    Matrix::generate([a.shape()[0], b.shape()[1]], |[i, j]| (a.row(i) * b.column(j)).sum())
}

type Binary<T, U> = fn(Matrix<T>, Matrix<T>) -> Matrix<U>;

/// Compares a product of small whole numbers, as `T`s, at each shape.
fn agree<T: Element, U: Element + PartialEq + std::fmt::Debug>(
    trial: &Trial<Binary<T, U>>,
    shapes: &[[usize; 3]],
    element: impl Fn(i32) -> T,
) {
    for &[rows, len, columns] in shapes {
        let make = |seed, len| numbers(seed, len, -9..10).into_iter().map(&element).collect::<Vec<_>>();
        let (a, b) = (make(1, rows * len), make(2, len * columns));
        trial.agree([rows, len, columns], |product| with_shape(product.run((&a, [rows, len]), (&b, [len, columns]))?));
    }
}

#[test]
fn every_tile_multiplies_at_every_edge() {
    let trial = Trial::on(shrunken(), Matrix::<f32>::matmul);
    let smaller = [[16, 8, 36], [19, 9, 65], [31, 20, 32], [2, 4, 2], [15, 7, 70], [40, 17, 5]];
    let shallow = [[8, 1, 16], [19, 3, 36], [17, 2, 45]];
    let untiled = [[0, 5, 3], [3, 5, 0], [4, 0, 4], [5, 3, 5], [9, 9, 1]];
    agree(&trial, &[&LARGE[..], &smaller, &shallow, &untiled].concat(), |x| x as f32);
    trial.forced(&["product_shallow", "product_shallow_ragged"], &[]);
    let tiles = ["product", "product_ragged", "product_small", "product_small_ragged", "product_tiny", "product_parts"];
    trial.forced(&tiles, &["product", "product_parts"]);
}

#[test]
fn a_warp_takes_a_small_product() {
    let trial = Trial::new(matmul::<f32>);
    agree(&trial, &[[13, 19, 15], [16, 32, 16]], |x| x as f32);
    trial.forced(&["product_warp"], &["product"]);
}

#[test]
fn default_tiles_round_alike_on_every_run() -> Outcome {
    let [rows, len, columns] = [67, 35, 70];
    let floats = |seed, len| sample(seed, len, |rng| rng.random_range(0.5f32..1.0));
    let (a, b) = (floats(1, rows * len), floats(2, len * columns));
    for device in devices() {
        let product = device.compile(matmul::<f32>)?;
        let run = || product.run((&a, [rows, len]), (&b, [len, columns]))?.to_vec();
        let first = run()?;
        for (at, &got) in first.iter().enumerate() {
            let terms =
                (0..len).map(|k| f64::from(a[at / columns * len + k]) * f64::from(b[k * columns + at % columns]));
            assert!((f64::from(got) / terms.sum::<f64>() - 1.0).abs() < 2e-6, "element {at} on {}", device.name());
        }
        assert_eq!(run()?, first);
        assert!(product.compiled_kernels().iter().all(|kernel| kernel.starts_with("product")));
    }
    Ok(())
}

#[test]
fn an_operator_need_not_commute_or_have_an_identity() {
    let chain = |a: Matrix<i32>, b| each_pair(a, b, |pairs| pairs.map(|(x, y)| (x | 1, x ^ y)).reduce((3, 5), compose));
    let trial = Trial::on(shrunken(), chain);
    agree(&trial, &LARGE[2..], |x| x);
    trial.forced(&["product_ragged", "product_parts"], &["product", "product_parts"]);
}

#[test]
fn items_may_use_their_places_and_be_of_any_width() {
    let nearest = |a: Matrix<u8>, b| {
        each_pair(a, b, |pairs| pairs.map(|(x, y)| cond(x.lt(200), || (x ^ y).cast::<f64>(), || val(7.5))).argmin())
    };
    let trial = Trial::on(shrunken(), nearest);
    agree(&trial, &[[33, 12, 36], [32, 24, 32]], |x| x as u8);
    trial.forced(&["product", "product_parts"], &["product"]);
}

#[test]
fn minima_and_maxima_skip_nans_and_order_zeros() {
    let trial = Trial::on(shrunken(), |a: Matrix<f32>, b: Matrix<f32>| {
        let both = |x: Exp<(f32, f32)>, y: Exp<(f32, f32)>| (x.0.min(y.0), x.1.max(y.1));
        let extremes = each_pair(a, b, |pairs| pairs.map(|(x, y)| (x + y, -(x + y))).reduce1(both));
        let bits = |x: Val<f32>| x.is_nan().select(1, x.to_bits());
        extremes.map(|(least, greatest)| (bits(least), bits(greatest)))
    });
    let special = [f32::NAN, 0.0, -0.0, f32::INFINITY, f32::NAN, 2.0, 1.0];
    agree(&trial, &LARGE[2..], |x| special[x.rem_euclid(7) as usize]);
    agree(&trial, &[[33, 5, 33]], |x| x as f32);
    trial.forced(&["product_ragged"], &["product"]);
}

#[test]
fn batches_take_transposed_operands_producers_and_consumers() {
    let trial = Trial::on(shrunken(), |a: Volume<i64>, b: Volume<i64>, weights: Vector<i64>, bias: Vector<i64>| {
        let [count, len, rows] = a.shape();
        let totals = Volume::generate([count, rows, b.shape()[1]], |[n, i, j]| {
            let left = a.slice((n, .., i)).map(|x| x.max(-3) + i);
            (left * b.slice((n, j, ..)) * weights.take(len) + a.slice((n, .., i))).reduce(i - j, |x, y| x + y)
                + bias.get(j)
        });
        (totals, totals.map(|total| total.gt(0)))
    });
    let wide = |seed, len| numbers(seed, len, -9..10).into_iter().map(i64::from).collect::<Vec<_>>();
    for [count, rows, len, columns] in [[2, 36, 8, 40], [3, 5, 19, 7]] {
        let (a, b, other) = (wide(1, count * len * rows), wide(2, count * columns * len), wide(3, 50));
        trial.agree([count, rows, len, columns], |scores| {
            let (totals, signs) = scores.run((&a, [count, len, rows]), (&b, [count, columns, len]), &other, &other)?;
            Ok((totals.to_vec()?, signs.to_vec()?))
        });
    }
    trial.forced(&["product", "product_tiny", "product_parts"], &["product"]);
}

#[test]
fn totals_of_one_side_ride_along() {
    let moments = |a: Matrix<i32>, b| {
        each_pair(a, b, |pairs| {
            let (x, y) = pairs.unzip();
            ((x * y).sum(), (x * x).sum(), y.max())
        })
    };
    let trial = Trial::on(shrunken(), moments);
    agree(&trial, &LARGE[2..], |x| x);
    trial.forced(&["product_ragged", "product_parts"], &["product", "product_parts"]);
}

#[test]
fn two_products_in_one_closure_are_both_tiled() {
    let trial = Trial::on(shrunken(), |a: Matrix<i32>, b: Matrix<i32>| {
        Matrix::generate([a.shape()[0], b.shape()[0]], |[i, j]| {
            (a.row(i) * b.row(j)).sum() - (a.row(i).skip(2) + b.row(j).skip(2)).max()
        })
    });
    let (a, b) = (numbers(1, 33 * 7, -9..10), numbers(2, 35 * 7, -9..10));
    trial.agree("rows by rows", |both| with_shape(both.run((&a, [33, 7]), (&b, [35, 7]))?));
    trial.forced(&["product_ragged"], &["product"]);
}

#[test]
fn a_reduction_may_have_several_axes() {
    let trial = Trial::on(shrunken(), |filters: Volume<i32>, image: Matrix<i32>| {
        let [count, height, width] = filters.shape();
        let windows = image.windows([height, width]);
        Volume::generate([count, windows.shape()[0], windows.shape()[1]], |[n, y, x]| {
            (filters.slice((n, .., ..)) * windows.slice((y, x, .., ..))).sum()
        })
    });
    for (filters, image) in [([32, 3, 4], [4, 35]), ([5, 7, 3], [8, 11])] {
        let [weights, pixels] = [&filters[..], &image].map(|shape| numbers(1, shape.iter().product(), -9..10));
        trial.agree(filters, |convolve| with_shape(convolve.run((&weights, filters), (&pixels, image))?));
    }
    trial.forced(&["product", "product_tiny"], &["product"]);
}

#[test]
fn operands_may_branch_and_consumers_loop() {
    let trial = Trial::on(shrunken(), |a: Matrix<f16>, b: Matrix<f16>| {
        let totals = matmul(a.concat(a.reverse_axis(1)), b.rotate(3)).map(|total| total.cast::<i32>());
        totals.map(|total| while_loop(total, |left| left.gt(9), |left| left / 3))
    });
    agree(&trial, &[[17, 12, 36]], |x| f16::from_f32(x as f32));
    trial.forced(&["product"], &["product"]);
}

#[test]
fn a_loop_is_tiled_but_keeps_its_order() {
    let trial = Trial::on(shrunken(), |a: Matrix<i32>, b: Matrix<i32>| {
        Matrix::generate([a.shape()[0], b.shape()[1]], |[i, j]| {
            let start = a.get([i, val(0)]) - b.get([val(0), j]);
            for_loop(a.shape()[1], start, |k, state| state * 3 + a.get([i, k]) * b.get([k, j]))
        })
    });
    agree(&trial, &[[33, 41, 35], [5, 6, 11]], |x| x);
    trial.forced(&["product_ragged", "product_tiny"], &["product"]);
}

#[test]
fn checks_report_what_fails_and_nothing_else() -> Outcome {
    let trial = Trial::on(shrunken(), |a: Matrix<i32>, picks: Vector<i32>, b: Matrix<i32>| {
        Matrix::generate([picks.len(), b.shape()[1]], |[i, j]| {
            let row = a.row(picks.get(i));
            1_000_000 / Vector::generate(row.len(), |k| row.get(k) * (99 / b.get([k, j]))).sum()
        })
    });
    let (a, picks, b) = (numbers(1, 7 * 6, 1..9), numbers(2, 33, 0..7), numbers(3, 6 * 35, 1..9));
    trial.agree("in bounds", |product| product.run((&a, [7, 6]), &picks, (&b, [6, 35]))?.to_vec());
    trial.forced(&["product_ragged"], &["product"]);
    trial.each(|product| {
        let error = |picks: &[i32], b: &[i32]| {
            product.run((&a, [7, 6]), picks, (b, [b.len() / 35, 35])).and_then(|result| result.to_vec()).unwrap_err()
        };
        let with = |items: &[i32], at: usize, item| [&items[..at], &[item], &items[at + 1..]].concat();
        for at in [0, 32] {
            assert!(matches!(error(&with(&picks, at, 7), &b), Error::OutOfBounds { .. }));
        }
        assert!(matches!(error(&picks, &with(&b, 6 * 35 - 1, 0)), Error::DivisionByZero { .. }));
        assert!(matches!(error(&picks, &b[..5 * 35]), Error::OutOfBounds { .. }));
        Ok(())
    })
}
