//! Closures whose inner nests become steps of their own.

use crate::trial::{Trial, affine, compose, numbers, with_shape};
use crate::{Outcome, kinds, open};
use std::sync::LazyLock;
use warpfold::Error;
use warpfold::prelude::*;

/// Devices that take apart every closure that they can.
fn distributing() -> Vec<Device> {
    const ALWAYS: &[(&str, i64)] = &[("distribute.rows", i64::MAX), ("distribute.work", 0)];
    static DEVICES: LazyLock<Vec<Device>> =
        LazyLock::new(|| kinds().into_iter().map(|kind| open(kind, ALWAYS)).collect());
    DEVICES.clone()
}

const SHAPES: [[usize; 2]; 5] = [[0, 3], [3, 0], [1, 1], [5, 70], [37, 3]];

fn steps<S>(function: &Function<S>) -> usize {
    function.explain().matches("step ").count()
}

#[test]
fn a_stacked_map_is_one_flat_step_with_its_producers_and_consumers() -> Outcome {
    let program = |m: Matrix<i32>, xs: Vector<i32>| (m + 1).columns().map(|column| column * xs) - m;
    let product = |a: Volume<i32>, b: Volume<i32>| {
        stack(a.shape()[0], |n| {
            let (a, b): (Matrix<i32>, Matrix<i32>) = (a.slice((n, .., ..)), b.slice((n, .., ..)));
            a.rows().map(|row| b.columns().map(|column| (row * column).sum()))
        }) * 2
    };
    for device in distributing() {
        assert_eq!((steps(&device.compile(program)?), steps(&device.compile(product)?)), (1, 1));
    }
    let (scaled, product) = (Trial::new(program), Trial::new(product));
    for shape @ [rows, columns] in SHAPES {
        let data = numbers(1, 2 * rows * columns, -99..99);
        scaled.agree(shape, |f| with_shape(f.run((&data[..rows * columns], shape), numbers(2, rows, -9..9))?));
        product.agree(shape, |f| with_shape(f.run((&data, [2, rows, columns]), (&data, [2, columns, rows]))?));
    }
    scaled.each(|f| {
        assert!(matches!(f.run((&[1, 2], [2, 1]), &[1]), Err(Error::ShapeMismatch { .. })));
        assert!(matches!(f.run((&[], [0, 2]), &[1]), Err(Error::ShapeMismatch { .. })));
        f.run((&[], [2, 0]), &[1])?.wait()
    })?;
    product.each(|f| {
        let error = f.run((&[1, 2, 3], [3, 1, 1]), (&[1, 2], [2, 1, 1])).and_then(|c| c.wait()).unwrap_err();
        assert!(matches!(error, Error::OutOfBounds { ref index, .. } if index[..] == [2]), "{error}");
        Ok(())
    })
}

#[test]
fn a_row_is_checked_even_if_none_of_it_is_read() -> Outcome {
    let trial = Trial::new(|xs: Vector<i32>, starts: Vector<i64>, len: Val<i64>| {
        stack(starts.len(), |i| {
            let start = starts.get(i);
            xs.slice(span(start, start + len)) * 2
        })
        .take(1)
    });
    assert_eq!(trial.agree((), |f| f.run(&[1, 2, 3], &[1, 0], 2)?.to_vec()), [4, 6]);
    trial.each(|f| {
        for (starts, len) in [([0, 2], 2), ([4, 0], 0), ([0, 0], -1)] {
            let error = f.run(&[1, 2, 3], &starts, len).and_then(|rows| rows.wait()).unwrap_err();
            assert!(matches!(error, Error::InvalidSlice { .. }), "{error}");
        }
        Ok(())
    })
}

#[test]
fn a_stacked_scan_is_one_flat_scan() {
    let trial = Trial::new(|m: Matrix<(i32, i32)>| {
        let (running, totals) =
            m.rows().map(|row| row.rscan_exclusive(row.len().cast::<i32>().lt(9).select((3, 1), (5, 7)), compose));
        (running, totals, m.columns().map(|column| column.scan(compose)))
    });
    for shape in SHAPES {
        let data = affine(3, shape[0] * shape[1]);
        trial.agree(shape, |f| {
            f.run((&data, shape)).and_then(|(a, b, c)| Ok((with_shape(a)?, b.1.to_vec()?, with_shape(c)?)))
        });
    }
    trial.forced(&["scan", "scan_columns"], &["scan", "scan_columns"]);
}

fn normalise(line: Vector<i32>) -> Vector<i32> {
    let top = line.max();
    let gaps = line.map(|x| top - x + 1);
    gaps * 1000 / gaps.sum()
}

#[test]
fn each_nest_of_a_closure_becomes_a_step() -> Outcome {
    for axis in [0, 1] {
        let program = move |m: Matrix<i32>| m.along(axis).map(normalise);
        let trial = Trial::on(&distributing(), program);
        for shape in [[1, 1], [5, 70], [37, 3]] {
            trial.agree(shape, |f| with_shape(f.run((&numbers(4, shape[0] * shape[1], -99..99), shape))?));
        }
        trial.each(|f| {
            let mut shape = [2; 2];
            shape[axis] = 0;
            assert!(matches!(f.run((&[], shape),), Err(Error::Empty { .. })));
            shape.reverse();
            f.run((&[], shape))?.wait()
        })?;
    }
    Ok(())
}

#[test]
fn a_long_row_takes_three_steps_that_store_two_totals() -> Outcome {
    for kind in kinds() {
        let device = open(kind, &[("rows.longest", 1000), ("distribute.work", 1000), ("patch.min_size", 0)]);
        let (function, data) = (device.compile(|m: Matrix<i32>| m.rows().map(normalise))?, numbers(5, 3003, -9..9));
        function.run(&device.upload((&data, [3, 1001]))?)?.wait()?;
        let statistics = device.statistics();
        assert!(statistics.launches == 3 && statistics.peak_bytes < 3 * 4 * 3003, "{statistics:?}");
        assert!(!function.compiled_kernels().contains(&"map_patches"), "odd rows lose their packs");
    }
    Ok(())
}

#[test]
fn arrays_between_the_steps_gain_the_axes_of_the_rows() -> Outcome {
    let trial = Trial::on(&distributing(), |cube: Volume<i32>, at: Val<i64>| {
        stack(cube.shape()[0], |n| {
            let m: Matrix<i32> = cube.slice((n, .., ..));
            let running = m.flatten().scan(|a, b| a + b);
            let counts = running.map(|x| (x + m.sum()) & 3).histogram(4);
            (counts, running.reshape(m.shape()).transpose(), running.get(at + n), running.map(|x| x.gt(0)).any(|x| x))
        })
    });
    for shape in [[0, 2, 2], [1, 1, 1], [3, 5, 7], [20, 2, 11]] {
        let data = numbers(6, shape.iter().product(), -9..9);
        trial.agree(shape, |f| {
            let (counts, turned, picked, any) = f.run((&data, shape), 0)?;
            Ok((with_shape(counts)?, with_shape(turned)?, picked.to_vec()?, any.to_vec()?))
        });
    }
    trial.forced(&["scan", "reduce_short_rows"], &["scan", "reduce_rows"]);
    trial.each(|f| {
        let error = f.run((&[1, 2, 3, 4], [2, 1, 2]), 1).and_then(|results| results.2.wait()).unwrap_err();
        assert!(matches!(error, Error::OutOfBounds { .. }), "{error}");
        Ok(())
    })
}

#[test]
fn a_counted_loop_moves_outside_the_rows() -> Outcome {
    let program = |m: Matrix<i32>, a: Matrix<i32>, count: Val<i64>| {
        m.rows().map(|row| {
            for_loop(span(0, count), (row, val(0)), |step, (x, total)| {
                let y = a.rows().map(|weights| (weights * x).sum());
                (y.map(|y| y + step.cast::<i32>()), total * 3 + y.sum())
            })
            .1
        })
    };
    let trial = Trial::on(&distributing(), program);
    for (rows, len, count) in [(0, 2, 2), (2, 0, 2), (3, 4, 0), (3, 40, 3)] {
        let (m, a) = (numbers(7, rows * len, -9..9), numbers(8, len * len, -9..9));
        trial.agree((rows, len, count), |f| f.run((&m, [rows, len]), (&a, [len, len]), count)?.to_vec());
    }
    trial.each(|f| {
        f.run((&[1, 2], [1, 2]), (&[1, 2], [1, 2]), 1)?.wait()?;
        let error = f.run((&[1, 2], [1, 2]), (&[1, 2], [1, 2]), 2).and_then(|totals| totals.wait()).unwrap_err();
        assert!(matches!(error, Error::ShapeMismatch { .. }), "{error}");
        Ok(())
    })?;
    for device in distributing() {
        let (function, launches) = (device.compile(program)?, || device.statistics().launches);
        let before = launches();
        function.run((&[1], [1, 1]), (&[1], [1, 1]), 50)?.wait()?;
        assert!(launches() >= before + 50);
    }
    Ok(())
}
