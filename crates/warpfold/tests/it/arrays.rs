//! Small fixed arrays inside an element.

use crate::trial::{Trial, sample};
use crate::{Outcome, on_every_device};
use rand::Rng;
use warpfold::Error;
use warpfold::prelude::*;

#[test]
fn a_staged_index_reads_and_writes_one_item() {
    let cases = sample(1, 200, |rng| (rng.random::<[(u8, i16); 7]>(), rng.random_range(0..7i8)));
    let trial = Trial::new(|xs: Vector<([(u8, i16); 7], i8)>| {
        xs.map(|(items, i)| (items.at(i), items.with(i.cast::<u64>(), (9, -9)), [1, 2, 3, 4, 5, 6, 7].at(i)))
    });
    for (got, &(items, i)) in trial.agree("items", |f| f.run(&cases)?.to_vec()).into_iter().zip(&cases) {
        let mut changed = items;
        changed[i as usize] = (9, -9);
        assert_eq!(got, (items[i as usize], changed, i32::from(i) + 1));
    }
}

#[test]
fn an_index_outside_the_array_names_its_line() -> Outcome {
    let line = line!();
    let read = Program::trace(|indices: Vector<i64>| indices.map(|i| [0].at(i)))?;
    let write = Program::trace(|indices: Vector<i64>| indices.map(|i| [0; 3].with(i, 0)[1]))?;
    let literal = Program::trace(|xs: Vector<i64>| xs.map(|x| cond(x.eq(0), || val(0), || [0; 3].at(3usize))))?;
    on_every_device(|device| {
        for (program, line) in [&read, &write, &literal].into_iter().zip(line + 1..) {
            let function = device.compile(program)?;
            assert_eq!(function.run(&[0])?.to_vec()?, [0]);
            for bad in [-1, 3, 1 << 32] {
                let error = function.run(&[0, bad]).and_then(|result| result.to_vec()).unwrap_err();
                assert!(matches!(error, Error::OutOfBounds { .. }), "{error}");
                assert!(error.to_string().contains(&format!("arrays.rs:{line}:")), "{error}");
            }
        }
        Ok(())
    })
}

#[test]
fn a_literal_index_costs_nothing() -> Outcome {
    let by_method = Program::trace(|p: Exp<[f32; 3]>| p.with(0, p.at(2u8)))?;
    assert_eq!(by_method.to_string(), Program::trace(|p: Exp<[f32; 3]>| [p[2], p[1], p[2]])?.to_string());
    Ok(())
}

#[test]
fn arithmetic_goes_item_by_item() -> Outcome {
    let function = Device::interpreter()?.compile(|a: Exp<[f32; 3]>, b: Exp<[f32; 3]>, k: Val<f32>| {
        let mut scaled = a;
        scaled *= k;
        let methods =
            [a.plus(b), a.minus(1.0), a.times(k), a.divided_by([1.0, 4.0, 8.0]), a.min(b), a.max(1.5), a.negated()];
        (methods, [a + k, k - a, k / a, scaled, a.cross(b)], [a.sum(), a.dot(b), a.norm()])
    })?;
    let (methods, operators, totals) = function.run([1.0, 2.0, 2.0], [4.0, 0.0, -1.0], 2.0)?;
    assert_eq!(methods[..4], [[5.0, 2.0, 1.0], [0.0, 1.0, 1.0], [2.0, 4.0, 4.0], [1.0, 0.5, 0.25]]);
    assert_eq!(methods[4..], [[1.0, 0.0, -1.0], [1.5, 2.0, 2.0], [-1.0, -2.0, -2.0]]);
    assert_eq!(operators, [[3.0, 4.0, 4.0], [1.0, 0.0, 0.0], [2.0, 1.0, 1.0], [2.0, 4.0, 4.0], [-2.0, 9.0, -8.0]]);
    assert_eq!(totals, [5.0, 2.0, 3.0]);
    Ok(())
}
