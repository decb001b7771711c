//! Tensors as variables: indexed, assigned to, and passed through branches and loops.

use crate::trial::{Trial, numbers, with_shape};
use crate::{Outcome, on_every_device};
use warpfold::Error;
use warpfold::prelude::*;

/// Like `twice!`, for a body that takes a vector and gives one.
macro_rules! on_vectors {
    ($(fn $name:ident($xs:ident) $body:block)*) => {$(
        #[test]
        #[allow(unused_mut, clippy::all, reason = "one form serves all the bodies")]
        fn $name() -> Outcome {
            fn plain(mut $xs: Vec<i32>) -> Vec<i32> $body

            #[staged]
            fn traced(mut $xs: Vector<i32>) -> Vector<i32> $body

            Trial::new(traced).each(|function| {
                for len in [0, 1, 2, 9] {
                    let xs = numbers(1, len, -5..20);
                    assert_eq!(function.run(&xs)?.to_vec()?, plain(xs));
                }
                Ok(())
            })
        }
    )*};
}

on_vectors! {
    fn insertion_sort(xs) {
        for i in 1..xs.len() {
            let mut j = i;
            while j > 0 && xs[j - 1] > xs[j] {
                (xs[j - 1], xs[j]) = (xs[j], xs[j - 1]);
                j -= 1;
            }
        }
        xs
    }

    fn running_totals_until_a_limit(xs) {
        if xs.len() < 2 {
            return xs;
        }
        for i in 1..xs.len() {
            xs[i] += xs[i - 1];
            if xs[i] > 30 {
                xs[0] = -1;
                return xs;
            }
        }
        xs
    }
}

#[staged]
fn eliminate(mut m: Matrix<f64>) -> Matrix<f64> {
    let [n, _] = m.shape();
    for k in 0..n {
        let pivot = k + m[[k.., k]].map(|x| x.abs()).argmax();
        assert!(m[[pivot, k]] != 0.0, "column {k} has no pivot");
        if pivot != k {
            (m[[k, ..]], m[[pivot, ..]]) = (m[[pivot, ..]], m[[k, ..]]);
        }
        m[[k, ..]] /= m[[k, k]];
        m = Matrix::generate(m.shape(), |[i, j]| if i == k { m[[i, j]] } else { m[[i, j]] - m[[i, k]] * m[[k, j]] });
    }
    m[[0, 0]] = 100.0;
    m
}

#[test]
fn rows_and_cells_of_a_matrix_are_places() -> Outcome {
    Trial::new(eliminate).each(|solve| {
        let solved = with_shape(solve.run((&[0.0, 2.0, 6.0, 4.0, 1.0, 11.0], [2, 3]))?)?;
        assert_eq!(solved, ([2, 3], vec![100.0, 0.0, 2.0, 0.0, 1.0, 3.0]));
        let error = solve.run((&[1.0, 2.0, 2.0, 4.0], [2, 2])).and_then(|m| m.wait()).unwrap_err();
        assert!(
            matches!(&error, Error::AssertionFailed { message, .. } if message == "column 1 has no pivot"),
            "{error}"
        );
        Ok(())
    })
}

#[test]
fn a_loop_may_change_a_shape() -> Outcome {
    let halve = stage!(|mut xs: Vector<i32>, m: Matrix<i32>| {
        while xs.len() > 1 {
            let half = xs.len() / 2;
            xs = xs[..half] + xs[half..2 * half];
        }
        for row in m.rows() {
            if row.sum() < 0 {
                continue;
            }
            xs = xs.concat(row[1..row.len()]);
        }
        xs
    });
    Trial::new(halve).each(|halve| {
        assert_eq!(halve.run(&[1, 2, 3, 4, 100], (&[1, 2, -9, 4, 5, 6], [3, 2]))?.to_vec()?, [10, 2, 6]);
        Ok(())
    })
}

#[test]
fn closures_search_the_tensors_that_they_capture() -> Outcome {
    let positions = stage!(|mut haystack: Vector<i32>, needles: Vector<i32>| {
        haystack = haystack.reverse();
        let found = needles.map(|needle| {
            for (position, x) in haystack.enumerate() {
                if x == needle && position < haystack.len() - 1 {
                    return Some(position);
                }
            }
            None
        });
        (found, haystack.len())
    });
    Trial::new(positions).each(|positions| {
        let (found, len) = positions.run(&[5, 6, 7, 6], &[6, 7, 5, 8])?;
        assert_eq!((found.to_vec()?, len), (vec![Some(0), Some(1), None, None], 4));
        Ok(())
    })
}

const FAILS: u32 = line!() + 5;

#[staged]
fn fails(xs: Vector<i32>, how: Val<i32>) -> Vector<i32> {
    xs.map(|x| match how {
        0 => xs[x],
        1 => xs[0] / (x - 3),
        2 => 12 / (x - 3),
        3 => [x, x][x],
        4 => panic!("met {x:>4}, in {}", "a map"),
        5 => {
            assert!(x < 3 || x > 3);
            x
        }
        6 => {
            assert_eq!(x + 1, 3, "at {}", xs[x - 3]);
            x
        }
        7 => unreachable!(),
        _ => {
            assert!(x == 3, "never reads {}", xs[99]);
            x
        }
    })
}

#[test]
fn failures_name_the_line_inside_the_function() -> Outcome {
    let texts = [
        "`[]` got the index [3]",
        "divided 3 by zero",
        "divided 12 by zero",
        "`[]` got the index [3], outside the shape [2]",
        "met    3, in a map",
        "assertion failed: x < 3 || x > 3",
        "assertion `left == right` failed: at 3\n  left: 4\n right: 3",
        "entered unreachable code",
    ];
    on_every_device(|device| {
        let fails = device.compile(fails)?;
        for (how, text) in (0..).zip(texts) {
            let error = fails.run(&[3], how as i32).and_then(|xs| xs.wait()).unwrap_err();
            assert!(error.to_string().contains(text), "{error}");
            assert_eq!(error.location().map(|at| at.line()), Some(FAILS + [0, 1, 2, 3, 4, 6, 10, 13][how]), "{error}");
        }
        assert_eq!(fails.run(&[3], 8)?.to_vec()?, [3]);
        Ok(())
    })
}
