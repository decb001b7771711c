//! Operations that only move elements, against plain Rust.

use crate::trial::{SHRUNKEN, Trial, numbers};
use crate::{Outcome, devices, kinds, on_every_device, open};
use warpfold::Error;
use warpfold::prelude::*;

/// The row-major elements of the array of this shape that holds `element(index)`.
pub fn tabulate<T, const D: usize>(shape: [usize; D], element: impl Fn([usize; D]) -> T) -> Vec<T> {
    let index = |mut position: usize| {
        let mut index = [0; D];
        for axis in (0..D).rev() {
            (index[axis], position) = (position % shape[axis], position / shape[axis]);
        }
        index
    };
    (0..shape.iter().product()).map(|position| element(index(position))).collect()
}

pub fn position<const D: usize>(shape: [usize; D], index: [usize; D]) -> usize {
    shape.iter().zip(index).fold(0, |position, (extent, at)| position * extent + at)
}

pub fn grid<const D: usize>(seed: u64, shape: [usize; D]) -> Vec<i32> {
    numbers(seed, shape.iter().product(), -1000..1000)
}

fn contents<T: Element, const D: usize>(buffer: Buffer<T, D>) -> Result<([usize; D], Vec<T>), Error> {
    Ok((buffer.shape(), buffer.to_vec()?))
}

#[test]
fn a_strided_range_takes_what_an_iterator_does() {
    let trial =
        Trial::new(|xs: Vector<i32>, start: Val<u8>, end: Val<u8>, step: Val<i64>| xs.slice(strided(start..end, step)));
    let xs = grid(1, [40]);
    for (start, end) in [(0, 0), (40, 40), (0, 40), (3, 4), (5, 38)] {
        for step in [1, 2, 7, 100, i64::MAX, -1, -3, i64::MIN] {
            let mut part = xs[start.into()..end.into()].to_vec();
            if step < 0 {
                part.reverse();
            }
            let expected: Vec<_> = part.into_iter().step_by(step.unsigned_abs() as usize).collect();
            assert_eq!(trial.agree((start, end, step), |f| f.run(&xs, start, end, step)?.to_vec()), expected);
        }
    }
}

#[test]
fn integers_drop_their_axes_and_ranges_keep_them() {
    let trial = Trial::new(|v: Volume<i32>, k: Val<i64>| {
        let planes = (v.slice((k, 1..=2, strided(.., -2))), v.slice([..2, ..1, ..3]).slice((.., 0, ..=k)));
        (planes, v.slice((.., 2, k)).slice(span(1, k + 2)), v.slice((2, k, 4usize)))
    });
    let (shape, v) = ([3, 4, 5], Vec::from_iter(0..60));
    let got = trial.agree((), |f| {
        let ((first, second), line, point) = f.run((&v, shape), 1)?;
        Ok((contents(first)?, contents(second)?, line.to_vec()?, point.to_scalar()?))
    });
    assert_eq!(got, (([2, 3], vec![29, 27, 25, 34, 32, 30]), ([2, 2], vec![0, 1, 20, 21]), vec![31, 51], 49));
}

#[test]
fn a_bad_slice_is_an_error_even_if_nothing_reads_it() -> Outcome {
    on_every_device(|device| {
        let line = line!() + 2;
        let unread = device.compile(|m: Matrix<i32>, row: Val<i64>, range: [Val<i64>; 3]| {
            _ = m.slice((row, strided(range[0]..range[1], range[2])));
            m.len()
        })?;
        let run = |row: i64, range: [i64; 3]| unread.run((&[0; 6], [2, 3]), row, range);
        assert_eq!(run(1, [3, 3, 1])?, 6);
        for bad in [[-1, 2, 1], [2, 1, 1], [2, 1, -1], [0, 4, 1], [0, 3, 0]] {
            let Err(Error::InvalidSlice { at, start, end, step, extent: 3, .. }) = run(0, bad) else {
                panic!("{bad:?}")
            };
            assert_eq!((at.line(), [start, end, step]), (line, bad.map(i128::from)));
        }
        for bad in [-1, 2] {
            assert!(matches!(run(bad, [0, 3, 1]), Err(Error::OutOfBounds { index, .. }) if index == [bad.into()]));
        }
        Ok(())
    })
}

#[test]
fn a_slice_inside_an_element_is_checked_there() -> Outcome {
    let trial = Trial::new(|m: Matrix<i32>, picks: Vector<(i64, i64)>| {
        picks.map(|(row, end)| m.row(row).slice(..end).sum() + m.column(0).take(end).sum())
    });
    trial.each(|sums| {
        let run = |picks: &[(i64, i64)]| sums.run((&[1, 2, 3, 4, 5, 6], [2, 3]), picks)?.to_vec();
        assert_eq!(run(&[(1, 3), (0, 1), (1, 0)])?, [20, 2, 0]);
        assert!(matches!(run(&[(0, 1), (1 << 40, 1)]), Err(Error::OutOfBounds { .. })));
        assert!(matches!(run(&[(0, 1), (1, 1 << 40)]), Err(Error::InvalidSlice { .. })));
        Ok(())
    })
}

#[test]
fn take_and_skip_clamp_and_concat_undoes_them() {
    let trial = Trial::new(|m: Matrix<i32>, n: Val<i64>| {
        let rejoined = m.take_axis(1, n).concat_axis(1, m.skip_axis(1, n)) + m.take(n).concat(m.skip(n));
        (m.take_axis(1, n).take(usize::MAX), m.skip(n), rejoined)
    });
    for shape @ [rows, columns] in [[0, 5], [5, 0], [4, 37]] {
        let m = grid(2, shape);
        for n in [i64::MIN, -1, 0, 3, 20, i64::MAX] {
            let (front, back, rejoined) = trial.agree((shape, n), |f| {
                let (front, back, rejoined) = f.run((&m, shape), n)?;
                Ok((contents(front)?, contents(back)?, rejoined.to_vec()?))
            });
            let [skipped, taken] = shape.map(|extent| n.clamp(0, extent as i64) as usize);
            assert_eq!(front, ([rows, taken], tabulate([rows, taken], |index| m[position(shape, index)])));
            assert_eq!(back, ([rows - skipped, columns], m[skipped * columns..].to_vec()));
            assert_eq!(rejoined, Vec::from_iter(m.iter().map(|x| 2 * x)));
        }
    }
}

#[test]
fn reverse_and_rotate_work_on_any_axis() {
    let trial = Trial::new(|m: Matrix<i32>, by: Val<i64>| {
        m.reverse().rotate_axis(1, by).zip(m.reverse_axis(1).rotate(by.cast::<u64>()))
    });
    for shape @ [rows, columns] in [[0, 3], [3, 0], [1, 1], [7, 33]] {
        let m = grid(3, shape);
        for by in [0, 1, -1, 40, i64::MAX, i64::MIN] {
            let turned = |at: usize, by: i128, extent: usize| (at as i128 + by).rem_euclid(extent as i128) as usize;
            let expected = tabulate(shape, |[i, j]| {
                let first = [rows - 1 - i, turned(j, by.into(), columns)];
                let second = [turned(i, (by as u64).into(), rows), columns - 1 - j];
                (m[position(shape, first)], m[position(shape, second)])
            });
            assert_eq!(trial.agree((shape, by), |f| f.run((&m, shape), by)?.to_vec()), expected);
        }
    }
}

#[test]
fn repeats_have_known_answers() -> Outcome {
    on_every_device(|device| {
        let copies = device.compile(|m: Matrix<i32>, n: Val<i64>| m.replicate(1, n))?;
        assert_eq!(contents(copies.run((&[1, 2, 3, 4], [2, 2]), 2)?)?, ([2, 2, 2], vec![1, 2, 1, 2, 3, 4, 3, 4]));
        assert_eq!(copies.run((&[1, 2], [1, 2]), 0)?.shape(), [1, 0, 2]);
        assert!(matches!(copies.run((&[1], [1, 1]), -1), Err(Error::InvalidShape { .. })));

        let spread = device.compile(|m: Matrix<i32>| m.broadcast((2, 2, 2)))?;
        assert_eq!(spread.run((&[1, 2], [2, 1]))?.to_vec()?, [1, 1, 2, 2, 1, 1, 2, 2]);
        assert_eq!(spread.run((&[1, 2], [1, 2]))?.to_vec()?, [1, 2, 1, 2, 1, 2, 1, 2]);
        assert!(matches!(spread.run((&[1, 2, 3], [1, 3])), Err(Error::ShapeMismatch { .. })));

        let windows = device.compile(|m: Matrix<i32>, width: Val<i64>| m.windows((2, width)))?;
        let run = |width: i64| windows.run((&[1, 2, 3, 4, 5, 6], [2, 3]), width);
        assert_eq!(contents(run(2)?)?, ([1, 2, 2, 2], vec![1, 2, 4, 5, 2, 3, 5, 6]));
        assert_eq!((run(5)?.shape(), run(0)?.shape()), ([1, 0, 2, 5], [1, 4, 2, 0]));
        assert!(matches!(run(-1), Err(Error::InvalidShape { .. })));
        Ok(())
    })
}

#[test]
fn unequal_shapes_are_cut_by_zip_truncated_and_refused_by_concat() -> Outcome {
    on_every_device(|device| {
        let (wide, tall) = ((&[1, 2, 3, 4, 5, 6], [2, 3]), (&[7, 8, 9], [3, 1]));
        let zip = device.compile(|a: Matrix<i32>, b: Matrix<i32>| a.zip_truncated(b))?;
        assert_eq!(contents(zip.run(wide, tall)?)?, ([2, 1], vec![(1, 7), (4, 8)]));
        let join = device.compile(|a: Matrix<i32>, b: Matrix<i32>| a.concat(b))?.run(wide, tall);
        assert!(matches!(join, Err(Error::ShapeMismatch { left, right, .. }) if left == [3] && right == [1]));
        Ok(())
    })
}

#[test]
fn only_a_constant_or_a_function_pads_an_empty_tensor() -> Outcome {
    on_every_device(|device| {
        let indices = device.compile(|xs: Vector<i64>| xs.pad(2, 1, Boundary::Function(&|[i]| i)))?;
        assert_eq!((indices.run(&[])?.to_vec()?, indices.run(&[9])?.to_vec()?), (vec![-2, -1, 0], vec![-2, -1, 9, 1]));
        let wrapped = device.compile(|xs: Vector<i64>, n: Val<i64>| xs.pad(n, 0, Boundary::Wrap))?;
        assert_eq!((wrapped.run(&[1, 2], 3)?.to_vec()?, wrapped.run(&[], 0)?.shape()), (vec![2, 1, 2, 1, 2], [0]));
        assert!(matches!(wrapped.run(&[], 1), Err(Error::Empty { .. })));
        assert!(matches!(wrapped.run(&[1, 2], -1), Err(Error::InvalidShape { .. })));
        Ok(())
    })
}

#[test]
fn an_axis_that_does_not_exist_is_refused() {
    let programs: [fn(Matrix<i32>) -> Matrix<i32>; 6] = [
        |m| m.permute_axes([1, 1]),
        |m| m.reverse_axis(2),
        |m| m.rotate_axis(2, 1),
        |m| m.take_axis(2, 1),
        |m| m.concat_axis(2, m),
        |m| m.row(0).replicate(2, 1),
    ];
    for program in programs {
        assert!(matches!(Program::trace(program), Err(Error::InvalidAxis { rank: 2, .. })));
    }
}

#[test]
fn every_element_knows_its_index() {
    let trial = Trial::tuned(|v: Volume<i32>| {
        let weighted = v.enumerate().map(|([i, j, k], x)| (i * 10_000 + j * 100 + k) * x.cast::<i64>());
        (weighted, weighted.sum(), weighted.flatten().scan(|a, b| a + b))
    });
    for shape in [[0, 3, 2], [700, 1, 1], [1, 1, 700], [41, 7, 3], [3, 32, 16], [2, 19, 65]] {
        let v = grid(4, shape);
        let expected =
            tabulate(shape, |[i, j, k]| (i * 10_000 + j * 100 + k) as i64 * i64::from(v[position(shape, [i, j, k])]));
        let got = trial
            .agree(shape, |f| f.run((&v, shape)).and_then(|(all, sum, sums)| Ok((all.to_vec()?, sum, sums.to_vec()?))));
        assert_eq!(got.0, expected);
    }
}

/// The devices under test as they come, and with tiles so small that short arrays have many.
fn tiled() -> Vec<Device> {
    let tuning =
        [SHRUNKEN, &[("transpose.side", 8), ("cpu.transpose_read", 8), ("cpu.transpose_written", 16)]].concat();
    devices().into_iter().chain(kinds().into_iter().map(|kind| open(kind, &tuning))).collect()
}

#[test]
fn transposes_have_any_shape_and_any_neighbours() {
    let trial = Trial::on(&tiled(), |m: Matrix<i32>, other: Matrix<i32>| {
        let wide = m.map(|x| (x.gt(0), x.cast::<f64>())).transpose();
        (m.transpose(), wide, m.transpose().zip(other).map(|(x, y)| x / (y | 1)), (m * m.reverse()).transpose())
    });
    for shape @ [rows, columns] in [[0, 5], [1, 1], [64, 64], [60, 125], [70, 37], [3, 900], [900, 3]] {
        let (m, turned) = (grid(5, shape), [columns, rows]);
        let other = grid(6, turned);
        let got = trial.agree(shape, |f| {
            let (plain, wide, mixed, folded) = f.run((&m, shape), (&other, turned))?;
            Ok((contents(plain)?, wide.to_vec()?, mixed.to_vec()?, folded.to_vec()?))
        });
        assert_eq!(got.0, (turned, tabulate(turned, |[j, i]| m[position(shape, [i, j])])));
    }
}

#[test]
fn long_rows_that_start_inside_a_sector_are_turned_in_skewed_tiles() {
    let trial =
        Trial::new(|v: Volume<i32>| v.permute_axes([0, 2, 1]).enumerate().map(|([_, _, k], x)| x + k.cast::<i32>()));
    // The last tile of a row is nearly full, nearly empty, or there only for the skew.
    for shape @ [planes, rows, columns] in [[1, 517, 64], [2, 569, 61], [1, 575, 129]] {
        let (v, turned) = (grid(7, shape), [planes, columns, rows]);
        let expected = tabulate(turned, |[i, j, k]| v[position(shape, [i, k, j])] + k as i32);
        assert_eq!(trial.agree(shape, |f| f.run((&v, shape))?.to_vec()), expected);
    }
    trial.forced(&["transpose_skewed"], &[]);
}

#[test]
fn axes_go_in_any_order() {
    let devices = tiled();
    for axes in [[0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]] {
        let trial = Trial::on(&devices, |v: Volume<i32>| v.permute_axes(axes));
        for shape in [[200, 5, 5], [2, 40, 33], [31, 3, 64], [2, 2, 2]] {
            let (v, permuted) = (grid(7, shape), axes.map(|axis| shape[axis]));
            let source =
                |index: [usize; 3]| [0, 1, 2].map(|own| index[axes.iter().position(|&axis| axis == own).unwrap()]);
            let expected = tabulate(permuted, |index| v[position(shape, source(index))]);
            assert_eq!(trial.agree((axes, shape), |f| contents(f.run((&v, shape))?)), (permuted, expected));
        }
    }
}

#[test]
fn the_largest_integers_do_not_wrap() -> Outcome {
    on_every_device(|device| {
        let far = device.compile(|xs: Vector<i32>, most: Val<u64>| {
            let turned = [i64::MAX, i64::MIN].map(|offset| xs.stencil(Boundary::Wrap, |at| at.get(offset)));
            let backwards = Vector::range(span(most, 3)).map(Val::cast);
            [turned[0], turned[1], xs.stencil(Boundary::Clamp, |at| at.get(most)), xs.top_k(most), backwards]
        })?;
        let got = far.run(&[3, 1, 4], u64::MAX)?.map(|result| result.to_vec().unwrap());
        assert_eq!(got, [vec![1, 4, 3], vec![1, 4, 3], vec![4; 3], vec![4, 3, 1], vec![]]);
        assert!(matches!(device.compile(|| Vector::range(0..u64::MAX))?.run(), Err(Error::InvalidShape { .. })));
        Ok(())
    })
}
