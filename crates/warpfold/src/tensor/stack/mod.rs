//! Turns what a closure gives for each index into arrays with more axes.

mod elements;
mod shapes;

pub use elements::{StacksAs, Whole};

use self::elements::push_element;
use super::{Tensor, Vector, nest};
use crate::derive::{assert_alike, not_derived};
use crate::trace::{Id, Parts, Site, Trace};
use crate::{Coordinates, Element, Error, OptionExp, Primitive, Val, Value};
use warpfold_ir::BinaryOp;
use warpfold_ir::graph::{self, Nest, Op};

/// What [`stack`], [`Lines::map`](crate::Lines::map) and [`Segments::map`](crate::Segments::map) take from their
/// closures, and lay out over `D` axes: scalars, tensors, and tuples and arrays of them. Outside this crate, only the
/// derives implement it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be stacked over {D} axes",
    note = "return scalars, tensors or tuples of them; a result has at most 6 axes"
)]
pub trait Stack<const D: usize>: Copy {
    /// A tensor with `D` axes more, for a scalar or a tensor; a pair of those for a pair, and so on.
    type Stacked: Value;
    /// The same, except that tensors are laid end to end in one vector.
    type Joined: Value;

    /// One for each scalar or tensor in it.
    #[doc(hidden)]
    fn push_parts(value: Self, trace: &mut Trace, parts: &mut Vec<Parts>) {
        fn push<R: Stack<D>, Fields: Stack<D>, const D: usize>(
            fields: Fields,
            trace: &mut Trace,
            parts: &mut Vec<Parts>,
        ) {
            assert_alike::<R::Stacked, Fields::Stacked>();
            assert_alike::<R::Joined, Fields::Joined>();
            Fields::push_parts(fields, trace, parts);
        }
        push::<Self, _, D>(Self::fields(value), trace, parts);
    }

    /// What a derived type has instead.
    #[doc(hidden)]
    fn fields(_value: Self) -> impl Stack<D> {
        not_derived::<Self, ()>("Stack")
    }
}

/// The tensors that hold `f(index)` at each index of `shape`: a tensor's axes follow those of `shape`.
///
/// Every index must give the same shapes, so they may come only from arithmetic on values from outside the closure.
/// Anything else is an [`Error::Unsupported`] from `compile`.
///
/// ```
/// # use warpfold::prelude::*;
/// let table = Device::auto()?.compile(|xs: Vector<i64>| stack(3, |i| (xs * i, (xs * i).sum())))?;
/// let (multiples, sums) = table.run(&[1, 10])?;
/// assert_eq!((multiples.shape(), multiples.to_vec()?), ([3, 2], vec![0, 0, 1, 10, 2, 20]));
/// assert_eq!(sums.to_vec()?, [0, 11, 22]);
/// # Ok::<(), warpfold::Error>(())
/// ```
#[track_caller]
pub fn stack<S: Coordinates<D>, R: Stack<D>, const D: usize>(shape: S, f: impl FnOnce(S::Index) -> R) -> R::Stacked {
    let site = Site::here("stack");
    assemble(site, &stack_parts(site, &nest::checked_shape(site, shape), |index| f(site.assemble(index))))
}

/// The value that `parts` make up, or placeholders after a mistake.
pub(super) fn assemble<V: Value>(site: Site, parts: &[Parts]) -> V {
    site.assemble(&site.call(|| {
        site.assemble::<V>(
            &parts.iter().flat_map(|part| part.shape.iter().chain(&part.fields)).copied().collect::<Vec<_>>(),
        )
    }))
}

/// Runs the user's closure and takes its result apart. After a mistake it is not run, and there are no parts.
pub(super) fn parts_of<R: Stack<D>, const D: usize>(site: Site, f: impl FnOnce() -> R) -> Vec<Parts> {
    let mut parts = Vec::new();
    if !site.has_failed() {
        let result = f();
        site.record(|trace| R::push_parts(result, trace, &mut parts));
    }
    parts
}

pub(super) fn stack_parts<R: Stack<D>, const D: usize>(
    site: Site,
    extents: &[Id],
    f: impl FnOnce(&[Id]) -> R,
) -> Vec<Parts> {
    let (mut nest, (given, token)) =
        nest::over(site, extents, |index| (parts_of(site, || f(index)), site.record(|trace| trace.builder.token())));
    let Some(inner_shapes) = site.record(|trace| shapes::lift(trace, &nest, &given)) else {
        let reason = "needs a result of one shape from every index, and this one may differ or is read from an array; \
                      work it out before the closure, or use `expand` or `segments` for results of unequal lengths";
        site.fail(Error::Unsupported { at: site.at.into(), operation: site.operation.into(), reason: reason.into() });
        return Vec::new();
    };
    site.record(|trace| {
        let index = nest.index.clone();
        let stack = |(given, inner): (&Parts, Vec<Id>)| {
            if inner.is_empty() {
                return Parts {
                    shape: extents.to_vec(),
                    fields: nest::add_stores(trace, &mut nest, &index, &given.fields),
                };
            }
            let shape = trace.builder.check_shape(&[extents, &inner].concat(), site.origin());
            let (total, len) = (trace.builder.size(&shape), trace.builder.size(&inner));
            let start = start_of(trace, &mut nest, len);
            let field = |&array: &Id| {
                let result = trace.builder.types.like(array);
                nest.stacks.push(graph::Stack { result, total, token, array, start, len });
                result
            };
            Parts { fields: given.fields.iter().map(field).collect(), shape }
        };
        let parts = given.iter().zip(inner_shapes).map(stack).collect();
        nest.token = trace.builder.token();
        if nest.stores.is_empty() {
            spare_empty_rows(trace, &mut nest);
        }
        trace.builder.push(Op::Nest(Box::new(nest)));
        parts
    })
}

/// Empty results may have any number of rows. One index is enough to run their shape checks.
fn spare_empty_rows(trace: &mut Trace, nest: &mut Nest) {
    let (one, builder) = (trace.literal(1i64), &mut trace.builder);
    let most = nest.stacks.iter().fold(one, |most, stack| builder.scalar(BinaryOp::Max, &[most, stack.total]));
    nest.extents.iter_mut().for_each(|extent| *extent = builder.scalar(BinaryOp::Min, &[*extent, most]));
}

/// Has the body begin by working out its position times `len`.
fn start_of(trace: &mut Trace, nest: &mut Nest, len: Id) -> Id {
    let mut position = trace.literal(0i64);
    trace.builder.open();
    for (&extent, &at) in nest.extents.iter().zip(&nest.index) {
        let scaled = trace.builder.scalar(BinaryOp::Mul, &[position, extent]);
        position = trace.builder.scalar(BinaryOp::Add, &[scaled, at]);
    }
    let start = trace.builder.scalar(BinaryOp::Mul, &[position, len]);
    nest.body.ops.splice(..0, trace.builder.close().ops);
    start
}

impl<T: Primitive, const D: usize> Stack<D> for Val<T> {
    type Stacked = Tensor<T, D>;
    type Joined = Tensor<T, D>;

    fn push_parts(value: Self, trace: &mut Trace, parts: &mut Vec<Parts>) {
        push_element(value, trace, parts);
    }
}

#[diagnostic::do_not_recommend]
impl<T: Primitive, const D: usize> Stack<D> for T {
    type Stacked = Tensor<T, D>;
    type Joined = Tensor<T, D>;

    fn push_parts(value: Self, trace: &mut Trace, parts: &mut Vec<Parts>) {
        push_element(value, trace, parts);
    }
}

impl<T: Element, const D: usize> Stack<D> for OptionExp<T> {
    type Stacked = Tensor<Option<T>, D>;
    type Joined = Tensor<Option<T>, D>;

    fn push_parts(value: Self, trace: &mut Trace, parts: &mut Vec<Parts>) {
        push_element(value, trace, parts);
    }
}

macro_rules! stack_tensors {
    ($($outer:literal: $($inner:literal)*;)*) => {$($(
        impl<T: Element> Stack<$outer> for Tensor<T, $inner> {
            type Stacked = Tensor<T, { $outer + $inner }>;
            type Joined = Vector<T>;

            fn push_parts(tensor: Self, trace: &mut Trace, parts: &mut Vec<Parts>) {
                parts.push(tensor.parts(trace));
            }
        }
    )*)*};
}

stack_tensors! {
    0: 1 2 3 4 5 6;
    1: 1 2 3 4 5;
    2: 1 2 3 4;
    3: 1 2 3;
    4: 1 2;
    5: 1;
}

impl<R: Stack<D>, const N: usize, const D: usize> Stack<D> for [R; N] {
    type Stacked = [R::Stacked; N];
    type Joined = [R::Joined; N];

    fn push_parts(values: Self, trace: &mut Trace, parts: &mut Vec<Parts>) {
        values.into_iter().for_each(|value| R::push_parts(value, trace, parts));
    }
}

macro_rules! stack_tuple {
    ($($R:ident $_other:ident $_name:ident $field:tt),*) => {
        #[allow(unused_variables, reason = "the empty tuple")]
        impl<$($R: Stack<RANK>,)* const RANK: usize> Stack<RANK> for ($($R,)*) {
            type Stacked = ($($R::Stacked,)*);
            type Joined = ($($R::Joined,)*);

            fn push_parts(values: Self, trace: &mut Trace, parts: &mut Vec<Parts>) {
                $($R::push_parts(values.$field, trace, parts);)*
            }
        }
    };
}

for_each_tuple!(stack_tuple);
