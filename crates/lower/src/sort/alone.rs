//! A sort inside an element: one lane merges ever longer runs, back and forth between the halves of its scratch space.

use super::Records;
use crate::Job;
use crate::job::Binding;
use warpfold_ir::ScalarType::I64;
use warpfold_ir::graph::{Nest, Value};
use warpfold_kernel::Val;

/// A lane's room for twice as many records as it sorts, as an array for each field.
struct Scratch<'k>(Vec<Binding<'k>>);

impl<'k> Scratch<'k> {
    fn load(&self, position: Val<'k>) -> Vec<Val<'k>> {
        self.0.iter().map(|field| field.locate(position)).map(|(array, index)| array.load(index)).collect()
    }

    fn store(&self, position: Val<'k>, record: &[Val<'k>]) {
        for ((array, index), &value) in self.0.iter().map(|field| field.locate(position)).zip(record) {
            array.store(index, value);
        }
    }
}

impl<'k> Job<'_, 'k> {
    /// Fills the stores of `nest`, which have their places already. Gives false if there is no room to work in.
    pub(crate) fn sort_alone(&self, nest: &Nest, keys: &[Value]) -> bool {
        let (k, records) = (self.k, Records::new(self.step, nest, keys, usize::MAX, I64));
        let scratch = records.types.iter().map(|&ty| self.workspace(ty, &nest.extents, 2)).collect::<Option<_>>();
        let Some(scratch) = scratch.map(Scratch) else { return false };
        // After a failure, this may stay short of the extent.
        let made = k.variables(&k.zeros(&[I64]));
        k.when(self.get(nest.token), || {
            self.count(nest.extents[0], nest.index[0], || {
                self.block(&nest.body);
                let position = self.get(nest.index[0]);
                scratch.store(position, &records.of(self, position));
                made.set(&[position + 1]);
            });
        });
        let len = made.get()[0];
        let sorted = self.merge_sort(&records, &scratch, len);
        k.for_loop(0, len, 1, |position| {
            let record = scratch.load(sorted + position);
            for store in &nest.stores {
                self.write(
                    store.result,
                    position,
                    records.value(nest, &record, store.value).expect("all values travel"),
                );
            }
        });
        true
    }

    /// Sorts the first `len` records, and gives the start of the half that holds them then.
    fn merge_sort(&self, records: &Records, scratch: &Scratch<'k>, len: Val<'k>) -> Val<'k> {
        let k = self.k;
        let (width, half) = (k.variables(&[len.like(1)]), k.variables(&[len.like(0)]));
        let double = || {
            let (run, from) = (width.get()[0], half.get()[0]);
            k.for_loop(0, len, run * 2, |start| {
                let [middle, end] = [start + run, start + run * 2].map(|bound| bound.min(len));
                let heads = k.variables(&[start]);
                k.for_loop(start, end, 1, |position| {
                    let left = heads.get()[0];
                    let right = middle + position - left;
                    let key = |head: Val<'k>| records.keys(self, &scratch.load(from + head.min(end - 1)));
                    let takes_right = left.ge(middle) | (right.lt(end) & is_less(&key(right), &key(left)));
                    scratch.store(len - from + position, &scratch.load(from + takes_right.select(right, left)));
                    heads.set(&[left + (!takes_right).cast(I64)]);
                });
            });
            width.set(&[run * 2]);
            half.set(&[len - from]);
        };
        k.while_loop(|| width.get()[0].lt(len), double);
        half.get()[0]
    }
}

fn is_less<'k>(left: &[Val<'k>], right: &[Val<'k>]) -> Val<'k> {
    let equal_is_not_less = left[0].builder().constant(false);
    left.iter().zip(right).rev().fold(equal_is_not_less, |by_later, (&a, &b)| a.lt(b) | (a.eq(b) & by_later))
}
