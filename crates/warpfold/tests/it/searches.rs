//! Searches and selections by order, against the interpreter and against the standard library.

use crate::sorts::sorted_by_key;
use crate::trial::{Trial, numbers, sample};
use crate::{Outcome, on_every_device};
use rand::Rng;
use std::cmp::Reverse;
use warpfold::Error;
use warpfold::prelude::*;

#[test]
fn top_k_is_the_start_of_the_descending_sort() {
    let with_indices = Trial::new(|xs: Vector<i32>, k: Val<i64>| xs.enumerate().top_k_by_key(k, |(_, x)| x));
    let by_two_words = Trial::new(|xs: Vector<i32>, k: Val<i64>| xs.map(|x| (x.gt(2), x.cast::<i8>())).top_k(k));
    let ascending = Vec::from_iter(0..1003);
    for xs in [vec![], vec![4; 500], numbers(0, 20, -9..9), numbers(0, 1003, -99..99), ascending] {
        for k in [0, 1, 7, 2000] {
            let mut expected = sorted_by_key(&Vec::from_iter((0..).zip(xs.clone())), |entry| Reverse(entry.1));
            expected.truncate(k);
            assert_eq!(with_indices.agree((xs.len(), k), |top| top.run(&xs, k)?.to_vec()), expected);
            let mut expected = sorted_by_key(&Vec::from_iter(xs.iter().map(|&x| (x > 2, x as i8))), |&x| Reverse(x));
            expected.truncate(k);
            assert_eq!(by_two_words.agree((xs.len(), k), |top| top.run(&xs, k)?.to_vec()), expected);
        }
    }
}

#[test]
fn a_negative_k_and_an_empty_argmin_blame_their_lines() -> Outcome {
    on_every_device(|device| {
        let (top, line) = (device.compile(|xs: Vector<i32>, k: Val<i32>| xs.top_k(k))?, line!());
        let error = top.run(&[1], -1).unwrap_err();
        assert!(matches!(&error, Error::InvalidShape { at, .. } if at.line() == line), "{error}");
        let (least, line) = (device.compile(|xs: Vector<i32>| xs.argmin())?, line!());
        let error = least.run(&[]).unwrap_err();
        assert!(matches!(&error, Error::Empty { at, .. } if at.line() == line), "{error}");
        Ok(())
    })
}

#[test]
fn searches_find_what_the_standard_library_finds() {
    let trial = Trial::new(|sorted: Vector<i32>, values: Vector<i32>| {
        sorted.search_sorted(values).zip(values.map(|value| sorted.partition_point(|x| x.le(value))))
    });
    let values = Vec::from_iter(-12..12);
    for len in [0, 1, 2, 3, 4, 7, 8, 9, 100] {
        let unsorted = numbers(0, len, -10..10);
        let sorted = sorted_by_key(&unsorted, |&x| x);
        let bounds =
            |&value| (sorted.partition_point(|&x| x < value) as i64, sorted.partition_point(|&x| x <= value) as i64);
        assert_eq!(
            trial.agree(len, |search| search.run(&sorted, &values)?.to_vec()),
            Vec::from_iter(values.iter().map(bounds))
        );
        let anywhere = trial.agree(len, |search| search.run(&unsorted, &values)?.to_vec());
        assert!(anywhere.iter().all(|found| (0..=len as i64).contains(&found.0)));
    }
}

#[test]
fn argmin_and_argmax_skip_nans_and_take_the_first_of_equals() {
    let trial = Trial::tuned(|xs: Vector<f32>| (xs.argmin(), xs.argmax()));
    let ends = |xs: &[f32]| trial.agree(xs.len(), |ends| ends.run(xs));
    assert_eq!(ends(&[f32::INFINITY; 10]), (0, 0));
    assert_eq!(ends(&[f32::NAN, 4.6]), (1, 1));
    assert_eq!(ends(&[f32::NAN, f32::INFINITY, -f32::NAN]), (1, 1));
    assert_eq!(ends(&[0.0, -0.0, 0.0]), (0, 0));
    for len in [32, 33, 129, 5000] {
        assert_eq!(ends(&vec![f32::NAN; len]), (0, 0));
        let xs = sample(0, len, |rng| if rng.random() { f32::NAN } else { rng.random_range(0..len / 8) as f32 });
        let first = |best: Option<f32>| xs.iter().position(|&x| Some(x) == best).unwrap() as i64;
        assert_eq!(ends(&xs), (first(xs.iter().copied().reduce(f32::min)), first(xs.iter().copied().reduce(f32::max))));
    }
    let of_matrix = Trial::new(|m: Matrix<u8>| (m.argmin(), m.argmax()));
    assert_eq!(of_matrix.agree((), |ends| ends.run((&[7, 255, 9, 0, 255, 0], [2, 3]))), (3, 1));
}
