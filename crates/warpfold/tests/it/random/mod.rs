//! Random programs over integer vectors agree with the interpreter, in their results and in their failures.

mod closures;
mod siblings;
mod vocabulary;

use crate::trial::{first_difference, sample};
use crate::{kinds, open};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use warpfold::prelude::*;
use warpfold::{DeviceKind, Error};

type Numbers = Vector<i64>;

/// Makes each choice as it traces. Later operations mostly read recent ones, so chains and diamonds both arise.
struct Generator {
    rng: SmallRng,
    /// What the closure that is being traced can see.
    arrays: Vec<Numbers>,
    scalars: Vec<Val<i64>>,
    /// How many closures that run for each element lie around this point.
    depth: u32,
}

fn last_odd(a: Val<i64>, b: Val<i64>) -> Val<i64> {
    (b & 1).eq(0).select(a, b)
}

impl Generator {
    fn choose(&mut self, choices: usize) -> usize {
        self.rng.random_range(0..choices)
    }

    fn small(&mut self) -> i64 {
        self.rng.random_range(0..4)
    }

    fn array(&mut self) -> Numbers {
        let [first, second] = [(); 2].map(|()| self.choose(self.arrays.len()));
        self.arrays[first.max(second)]
    }

    fn scalar(&mut self) -> Val<i64> {
        let [first, second] = [(); 2].map(|()| self.choose(self.scalars.len()));
        self.scalars[first.max(second)]
    }

    /// Traces a closure that also sees `scalars`, and forgets whatever it made.
    fn scope<R>(&mut self, scalars: &[Val<i64>], trace: impl FnOnce(&mut Self) -> R) -> R {
        let known = (self.arrays.len(), self.scalars.len());
        self.scalars.extend(scalars);
        let result = trace(self);
        self.arrays.truncate(known.0);
        self.scalars.truncate(known.1);
        result
    }

    fn element(&mut self, scalars: &[Val<i64>]) -> Val<i64> {
        self.depth += 1;
        let value = self.scope(scalars, |this| this.expression(2) + scalars[0]);
        self.depth -= 1;
        value
    }

    /// An index into `len` elements, of the forms that the bounds prover knows, and now and then just off.
    fn index(&mut self, from: Val<i64>, len: Val<i64>) -> Val<i64> {
        let (shift, slip) = (self.small(), i64::from(self.choose(12) == 0));
        match self.choose(12) {
            0 => (from + shift).max(0).min(len - 1 + slip),
            1 => (from - shift).min(len - 1).max(-slip),
            2 => (from & i64::MAX) % (len + slip).max(1),
            3 => len - 1 + slip - from.max(0).min(len - 1),
            4 => from.cast::<u8>().cast::<i64>().min(len - 1) / (shift + 1),
            5 => from & (len - 1 + slip),
            6 => (from * shift + 1).rem_euclid(len + slip),
            7 => (from.cast::<i8>() + 126).cast::<i64>().max(-slip).min(len - 1),
            8 => from.min(len - 1),
            9 => from % (shift + 1),
            _ => from.max(0).min(len - 1),
        }
    }

    fn expression(&mut self, fuel: u32) -> Val<i64> {
        if fuel == 0 {
            return if self.choose(5) == 0 { val(self.small()) } else { self.scalar() };
        }
        let (a, xs) = (self.expression(fuel - 1), self.array());
        match self.choose(if self.depth < 2 { 16 } else { 10 }) {
            0 => a + self.expression(fuel - 1),
            1 => a * 3 - self.expression(fuel - 1),
            2 => a.min(self.expression(fuel - 1)) ^ 5,
            3 => a / (self.expression(fuel - 1) | i64::from(self.choose(8) > 0)),
            4 => xs.get(self.index(a, xs.len())),
            5 => cond(a.ge(0) & a.lt(xs.len()), || xs.get(a), || self.expression(fuel - 1)),
            6 => cond((a & 1).eq(0), || self.expression(fuel - 1), || a),
            7 => for_loop(a & 3, a, |i, state| self.scope(&[i, state], |this| this.expression(fuel - 1))),
            8 => while_loop(a & 63, |state| state.gt(2), |state| state / 2 - (self.expression(fuel - 1) & 1)),
            9 => a + xs.len(),
            10 => Vector::range(a & 3).map(|i| self.element(&[i])).sum(),
            11 => a + xs.reduce(1, last_odd),
            12 => a + if self.choose(3) == 0 { xs.max() } else { xs.sum() },
            13 => self.inner_vocabulary(a),
            14 => {
                let ys = Vector::range(a & 7).map(|i| self.element(&[i]));
                self.total(ys) ^ self.total(ys)
            }
            _ => Vector::range(3).map(|i| self.element(&[i])).rscan(|a, b| a + b).get(a & 1),
        }
    }

    /// Another array, as long as `like`.
    fn fitted(&mut self, like: Numbers) -> Numbers {
        let xs = self.array();
        if self.choose(10) == 0 {
            return xs;
        }
        Vector::generate(like.len(), |i| cond(i.lt(xs.len()), || xs.get(i), || i))
    }

    fn operation(&mut self, fuel: u32) -> Numbers {
        let (xs, shift) = (self.array(), self.small());
        let len = xs.len();
        match self.choose(6) {
            0 | 1 => return self.vocabulary(xs),
            2 => return self.siblings(xs),
            _ => {}
        }
        match self.choose(if fuel > 0 { 19 } else { 16 }) {
            0 | 1 => xs.map(|x| self.element(&[x])),
            2 => xs.enumerate().map(|(i, x)| self.element(&[x, i])),
            3 => xs.zip(self.fitted(xs)).map(|(x, y)| self.element(&[x, y])),
            4 => xs.backpermute((len + shift - 2).max(0), |i| self.index(i, len)),
            5 => xs.gather(self.array().map(|x| self.index(x, len))),
            6 => {
                let (slip, start) = (i64::from(self.choose(8) == 0), self.small());
                xs.backpermute((len - shift).max(0), |i| if start == 0 { len - 1 - i + slip } else { i + shift + slip })
            }
            7 => {
                let m = Matrix::generate((len / 2, 2), |(i, j)| xs.get(2 * i + j) + j);
                m.flatten().reshape((2, len / 2)).backpermute((len / 2, 2), |(i, j)| (j, i)).flatten()
            }
            8 => [xs.scan(last_odd), xs.rscan(|a, b| a + b)][self.choose(2)] - xs,
            9 => [xs.scan_from(self.scalar(), |a, b| a + b), xs.rscan_from(shift, last_odd)][self.choose(2)],
            10 => {
                let (prefixes, total) = xs.scan_exclusive(self.scalar(), |a, b| a + b);
                self.scalars.push(total);
                prefixes
            }
            11 => {
                let values = self.array();
                let at = values.map(|x| (x & 3).ne(shift).then_some(self.index(x, len)));
                xs.scatter_with(at, values, |a, b| if shift < 2 { a + b } else { a + b + a * b })
            }
            12 => {
                let values = self.array();
                xs.scatter(Vector::range(values.len()).map(|i| i.lt(len).then_some(len - 1 - i)), values)
            }
            13 => xs.map(|x| x & 7).histogram(8),
            14 => xs.materialize(),
            15 => {
                let scalar = self.expression(2);
                self.scalars.push(scalar);
                Vector::range((scalar & 7) + 1) + scalar
            }
            16 => {
                let (test, other) = ((self.expression(1) & 1).eq(0), self.array());
                cond(test, || self.steps(xs, fuel - 1), || other)
            }
            17 => for_loop(self.scalar() & 3, xs, |i, state| self.scope(&[i], |this| this.steps(state, fuel - 1))),
            _ => {
                let test = |(n, ys): (Val<i64>, Numbers)| n.lt(3) & (ys.sum() & 3).ne(0);
                while_loop((val(0), xs), test, |(n, ys)| (n + 1, self.steps(ys, fuel - 1))).1
            }
        }
    }

    fn steps(&mut self, start: Numbers, fuel: u32) -> Numbers {
        self.scope(&[], |this| {
            this.arrays.push(start);
            for _ in 0..=this.choose(2 + 3 * fuel as usize) {
                let next = this.operation(fuel);
                this.arrays.push(next);
            }
            let last = this.arrays[this.arrays.len() - 1];
            if this.choose(2) == 0 { last } else { last + this.fitted(last) }
        })
    }
}

/// Compares the programs numbered `seeds`, each on several inputs.
fn compare(kind: DeviceKind, seeds: std::ops::Range<u64>) {
    // The longest input fills a tile, which then moves in packs.
    let tuning = [("map.block", 32), ("reduce.block", 32), ("reduce.items", 4), ("scan.block", 32), ("scan.items", 4)];
    let tuning = [&tuning[..], &[("filter.warps", 1), ("filter.items", 4), ("reuse.min_len", 0)]].concat();
    compare_on(&open(kind, &tuning), seeds, |generator, xs| generator.steps(xs, 2));
}

fn compare_on(device: &Device, seeds: std::ops::Range<u64>, make: fn(&mut Generator, Numbers) -> Numbers) {
    let interpreter = Device::interpreter().unwrap();
    let (mut runs, mut successes) = (0, 0);
    for seed in seeds {
        let program = Program::trace(|xs: Numbers, ys: Numbers, k: Val<i64>| {
            make(
                &mut Generator { rng: SmallRng::seed_from_u64(seed), arrays: vec![ys], scalars: vec![k], depth: 0 },
                xs,
            )
        });
        let program = program.unwrap();
        println!("program {seed} on {}", device.name());
        let (reference, subject) = (interpreter.compile(&program).unwrap(), device.compile(&program).unwrap());
        for (first, second) in [(0, 0), (0, 3), (1, 0), (1, 1), (6, 6), (9, 4), (37, 37), (150, 131)] {
            let [xs, ys] = [(2 * seed, first), (2 * seed + 1, second)]
                .map(|(seed, len)| sample(seed, len, |rng| rng.random_range(-1..12i64)));
            let [expected, got] = [&reference, &subject].map(|f| f.run(&xs, &ys, first).and_then(|zs| zs.to_vec()));
            let complaint = match (&got, &expected) {
                (Ok(got), Ok(expected)) => (got != expected).then(|| first_difference(got, expected)),
                (Err(error), Ok(_)) => Some(format!("invented {error}")),
                (Err(error), Err(_)) => error.location().is_none().then(|| error.to_string()),
                // Only the program knows whether a result needed the element, or the closure, that failed.
                (Ok(_), Err(Error::OutOfBounds { .. } | Error::DivisionByZero { .. } | Error::Empty { .. })) => None,
                (Ok(_), Err(Error::InvalidSegment { .. } | Error::InvalidLength { .. })) => None,
                (Ok(_), Err(error)) => Some(format!("lost {error}")),
            };
            assert!(complaint.is_none(), "program {seed} of {xs:?} and {ys:?}: {}\n{program}", complaint.unwrap());
            (runs, successes) = (runs + 1, successes + usize::from(expected.is_ok()));
        }
    }
    assert!(successes * 4 > runs, "only {successes} of {runs} runs had a result to compare");
}

/// The simulator needs no compiler, so it takes many more programs in the same time.
fn programs(kind: DeviceKind) -> u64 {
    if kind == DeviceKind::Simulator { 150 } else { 6 }
}

#[test]
fn random_programs_agree() {
    kinds().into_iter().for_each(|kind| compare(kind, 0..programs(kind)));
}

#[test]
#[ignore = "takes minutes"]
fn many_more_random_programs_agree() {
    kinds().into_iter().for_each(|kind| compare(kind, programs(kind)..40 * programs(kind)));
}
