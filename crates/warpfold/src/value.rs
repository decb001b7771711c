//! What can be a parameter, a result, or the state of a loop.

use crate::host::Results;
use crate::trace::{Id, Slot, Trace};
use warpfold_ir::signature::ValueType;

/// Anything staged that can be a parameter, a result, or the state of a branch or a loop: an [`Exp`](crate::Exp), a
/// [`Tensor`](crate::Tensor), tuples and arrays of values, and structs that [derive](macro@crate::Value) it. Outside
/// this crate, only the derives implement it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a staged value",
    note = "write a scalar parameter as `Val<f32>` and an array as `Vector<f32>`, and stage a literal with `val(0.0)`",
    note = "a struct of staged values needs `#[derive(Clone, Copy, Value)]`"
)]
pub trait Value: Copy + Stage<Staged = Self> + 'static {
    /// What [`Function::run`](crate::Function) gives for it: the element for an `Exp`, and a
    /// [`Buffer`](crate::Buffer) for a tensor.
    type Output;

    #[doc(hidden)]
    fn value_type() -> ValueType;

    /// Describes the Graph values that it flattens to. The other methods follow the same order.
    #[doc(hidden)]
    fn push_slots(slots: &mut Vec<Slot>);

    #[doc(hidden)]
    fn push_ids(value: Self, trace: &mut Trace, ids: &mut Vec<Id>);

    #[doc(hidden)]
    fn take_ids(trace: &mut Trace, ids: &mut &[Id]) -> Self;

    #[doc(hidden)]
    fn take_output(results: &mut Results) -> Self::Output;
}

/// A [`Value`], or what becomes one once its parts from the host are staged, such as `(xs, 0.0)`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be staged",
    note = "a branch or a loop on a staged condition can give only elements, tensors, and tuples and structs of them"
)]
#[doc(hidden)]
pub trait Stage {
    type Staged: Value;

    fn stage(value: Self) -> Self::Staged;
}

impl<S: Stage, const N: usize> Stage for [S; N] {
    type Staged = [S::Staged; N];

    fn stage(value: Self) -> Self::Staged {
        value.map(S::stage)
    }
}

impl<V: Value, const N: usize> Value for [V; N] {
    type Output = [V::Output; N];

    fn value_type() -> ValueType {
        ValueType::Array(Box::new(V::value_type()), N)
    }

    fn push_slots(slots: &mut Vec<Slot>) {
        (0..N).for_each(|_| V::push_slots(slots));
    }

    fn push_ids(value: Self, trace: &mut Trace, ids: &mut Vec<Id>) {
        value.into_iter().for_each(|item| V::push_ids(item, trace, ids));
    }

    fn take_ids(trace: &mut Trace, ids: &mut &[Id]) -> Self {
        std::array::from_fn(|_| V::take_ids(trace, ids))
    }

    fn take_output(results: &mut Results) -> Self::Output {
        std::array::from_fn(|_| V::take_output(results))
    }
}

macro_rules! tuple_value {
    ($($V:ident $_other:ident $_name:ident $field:tt),*) => {
        #[allow(unused_variables, clippy::unused_unit, reason = "the empty tuple")]
        impl<$($V: Stage),*> Stage for ($($V,)*) {
            type Staged = ($($V::Staged,)*);

            fn stage(value: Self) -> Self::Staged {
                ($($V::stage(value.$field),)*)
            }
        }

        #[allow(unused_variables, clippy::unused_unit, reason = "the empty tuple")]
        impl<$($V: Value),*> Value for ($($V,)*) {
            type Output = ($($V::Output,)*);

            fn value_type() -> ValueType {
                ValueType::Tuple(vec![$($V::value_type()),*])
            }

            fn push_slots(slots: &mut Vec<Slot>) {
                $($V::push_slots(slots);)*
            }

            fn push_ids(value: Self, trace: &mut Trace, ids: &mut Vec<Id>) {
                $($V::push_ids(value.$field, trace, ids);)*
            }

            fn take_ids(trace: &mut Trace, ids: &mut &[Id]) -> Self {
                ($($V::take_ids(trace, ids),)*)
            }

            fn take_output(results: &mut Results) -> Self::Output {
                ($($V::take_output(results),)*)
            }
        }
    };
}

for_each_tuple!(tuple_value);
