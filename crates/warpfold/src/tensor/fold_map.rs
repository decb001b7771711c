//! The sequential scan.

use super::{Tensor, Vector, nest};
use crate::trace::{Id, Site, Slot, Trace};
use crate::{Element, Exp, Lift, Val, Value, val};
use warpfold_ir::graph::{Carried, Flow, Loop, Nest, Op, Repeat};

impl<T: Element, const D: usize> Tensor<T, D> {
    /// Passes a state through `step` with each element in turn, in row-major order, and collects what each step gives
    /// besides. Returns the last state and those results, in this tensor's shape.
    ///
    /// This is the **sequential** scan, like `Iterator::scan`: `step` obeys no law. The state is any [`Value`], and
    /// tensors in it may change shape. One thread takes all the steps unless they hold array operations, so it is
    /// fastest for many short sequences, as in `m.rows().map(..)`. [`scan`](Self::scan) is the parallel form.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let fill = Device::auto()?.compile(|flows: Vector<i32>| {
    ///     flows.fold_map(val(0), |level, flow| ((level + flow).min(10), (level + flow - 10).max(0)))
    /// })?;
    /// let (level, spilt) = fill.run(&[7, 5, -4])?;
    /// assert_eq!((level, spilt.to_vec()?), (6, vec![0, 2, 0]));
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn fold_map<S: Value, U: Lift>(
        self,
        init: S,
        step: impl FnOnce(S, Exp<T>) -> (S, U),
    ) -> (S, Tensor<U::Element, D>) {
        let (site, flat) = (Site::here("fold_map"), self.flatten());
        let (initial, state, len) =
            site.record(|trace| (trace.flatten(init), trace.declare::<S>(), flat.parts(trace).shape));
        let (token, index) = site.record(|trace| (trace.builder.token(), trace.declare::<Val<i64>>()));
        let has_arrays = Slot::of::<S>().iter().any(|slot| matches!(slot, Slot::Array(..)));
        // If the host runs the loop, the results are one more part of its state.
        let so_far = site.record(|trace| [&len[..], &trace.declare::<Vector<U::Element>>()[1..]].concat());
        let (body, (next, given, updated)) = site.repeated_block(|| {
            let mut next = site.call(|| {
                let (next, given) = step(site.assemble(&state), flat.read(site, site.assemble(&index)));
                (next, given.lift())
            });
            let given = next.split_off(state.len());
            let updated = (has_arrays || site.record(is_parallel_work)).then(|| {
                let update = (site.assemble::<Val<i64>>(&index), site.assemble::<Exp<U::Element>>(&given));
                let once = Tensor::<(), 0>::from_fn(site, [], |_| ());
                site.flatten(site.assemble::<Vector<U::Element>>(&so_far).scatter_at(site, once, None, |()| update))
            });
            (next, given, updated)
        });
        let last = site.record(|trace| trace.declare::<S>());
        let mut carried = fields(&initial, &state, &next, &last);
        let results: Vector<U::Element> = match updated {
            None => {
                let nest = Nest::new(vec![site.origin()], token, len, index.clone(), body);
                nest::store(site, Nest { flow: Flow::Sequential { carried }, ..nest }, &index, &given)
            }
            Some(updated) => {
                let blank =
                    site.flatten(Vector::<U::Element>::from_fn(site, flat.extents(site), |_| val(U::Element::BLANK)));
                site.record(|trace| {
                    let results = [&len[..], &trace.declare::<Vector<U::Element>>()[1..]].concat();
                    carried.extend(fields(&blank, &so_far, &updated, &results).split_off(1));
                    let repeat = Repeat::Count { count: len[0], index: index[0] };
                    trace.builder.push(Op::Loop(Box::new(Loop {
                        origin: site.origin(),
                        token,
                        carried,
                        repeat,
                        body,
                    })));
                    trace.assemble(&results)
                })
            }
        };
        (site.assemble(&last), results.with_shape(site, self.extents(site)))
    }
}

/// Whether the open block holds array operations that could each have the whole device.
fn is_parallel_work(trace: &mut Trace) -> bool {
    trace.nests == 0 && trace.builder.ops().iter().any(|op| op.any(|op| matches!(op, Op::Nest(_))))
}

fn fields(initial: &[Id], state: &[Id], next: &[Id], result: &[Id]) -> Vec<Carried> {
    let field = |i: usize| Carried { initial: initial[i], state: state[i], next: next[i], result: result[i] };
    (0..initial.len()).map(field).collect()
}
