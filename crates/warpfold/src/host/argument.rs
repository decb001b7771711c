//! What the host may give for each kind of parameter.

use super::Call;
use crate::derive::{Receiver, not_derived};
use crate::{Buffer, Element, Error, Lift, OptionExp, Primitive, Tensor, Val, Value, Vector};

/// Host data that can be given for a parameter of type `V`. Outside this crate, only the derives implement it.
///
/// | Parameter | Argument |
/// |---|---|
/// | `Vector<T>` | `&[T]`, `&[T; N]`, `Vec<T>`, `&Vec<T>` |
/// | `Tensor<T, D>` | a [`Buffer`] or a reference to one; or row-major data and its shape, as `(data, [m, n])` |
/// | `Tensor<T, D>` | an [`ndarray`] array or view of any layout, or a reference to one; its rank may be dynamic |
/// | `Exp<T>` | a `T`; or a `Buffer<T, 0>`, which the call waits for |
/// | `Val<i64>` | also a `usize` or an `i32` |
/// | a tuple or an array of parameters | a tuple or an array of arguments |
///
/// The CPU reads primitives that are contiguous and in row-major order where they lie. It copies them only to update
/// them, or to return them unchanged.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be given for a parameter of type `{V}`",
    note = "the elements must have exactly the parameter's type, so write `2.0` for a float",
    note = "a vector takes a slice, a `Vec` or a `Buffer`; a higher rank takes `(slice, [extents])`, an ndarray or a `Buffer`"
)]
pub trait Argument<V: Value> {
    /// A buffer that is given by value is left without its elements.
    #[doc(hidden)]
    fn push_data<'a>(argument: &'a mut Self, call: &mut Call<'a>) -> Result<(), Error> {
        Self::give(argument, Receiver::new(call))
    }

    /// What a derived type has instead.
    #[doc(hidden)]
    fn give(_argument: &mut Self, _to: Receiver<V>) -> Result<(), Error> {
        not_derived::<Self, _>("Argument")
    }
}

impl<T: Primitive> Argument<Val<T>> for T {
    fn push_data(scalar: &mut Self, call: &mut Call) -> Result<(), Error> {
        call.element(*scalar)
    }
}

impl Argument<Val<i64>> for usize {
    fn push_data(size: &mut Self, call: &mut Call) -> Result<(), Error> {
        // Saturating keeps a huge size out of range, where wrapping could make it look small.
        call.element(i64::try_from(*size).unwrap_or(i64::MAX))
    }
}

/// With `usize` also accepted, a bare literal falls back to `i32`.
impl Argument<Val<i64>> for i32 {
    fn push_data(number: &mut Self, call: &mut Call) -> Result<(), Error> {
        call.element(i64::from(*number))
    }
}

impl<T: Element> Argument<OptionExp<T>> for Option<T> {
    fn push_data(option: &mut Self, call: &mut Call) -> Result<(), Error> {
        call.element(*option)
    }
}

macro_rules! vector_argument {
    ($([$($generics:tt)*] $Data:ty;)*) => {$(
        impl<T: Element, $($generics)*> Argument<Vector<T>> for $Data {
            fn push_data<'a>(items: &'a mut Self, call: &mut Call<'a>) -> Result<(), Error> {
                call.lend::<T>(&items[..], &[items.len()])
            }
        }
    )*};
}

vector_argument! {
    [] &[T];
    [const N: usize] &[T; N];
    [] Vec<T>;
    [] &Vec<T>;
}

impl<T: Element, S: AsRef<[T]>, const D: usize> Argument<Tensor<T, D>> for (S, [usize; D]) {
    fn push_data<'a>((items, shape): &'a mut Self, call: &mut Call<'a>) -> Result<(), Error> {
        call.lend(S::as_ref(items), shape)
    }
}

impl<T: Element, const D: usize> Argument<Tensor<T, D>> for Buffer<T, D> {
    fn push_data(buffer: &mut Self, call: &mut Call) -> Result<(), Error> {
        call.check_owner(buffer.fields()?)?;
        call.buffer(&buffer.shape(), buffer.give_up());
        Ok(())
    }
}

impl<T: Element, const D: usize> Argument<Tensor<T, D>> for &Buffer<T, D> {
    fn push_data(buffer: &mut Self, call: &mut Call) -> Result<(), Error> {
        let fields = buffer.fields()?;
        call.check_owner(fields)?;
        call.buffer(&buffer.shape(), fields.iter().cloned());
        Ok(())
    }
}

impl<T: Element, V: Value + Lift<Element = T>> Argument<V> for Buffer<T, 0> {
    fn push_data(buffer: &mut Self, call: &mut Call) -> Result<(), Error> {
        call.temporary::<V>(&*buffer)
    }
}

impl<T: Element, V: Value + Lift<Element = T>> Argument<V> for &Buffer<T, 0> {
    fn push_data(buffer: &mut Self, call: &mut Call) -> Result<(), Error> {
        call.check_owner(buffer.fields()?)?;
        call.element(buffer.to_scalar()?)
    }
}

impl<V: Value, A: Argument<V>, const N: usize> Argument<[V; N]> for [A; N] {
    fn push_data<'a>(arguments: &'a mut Self, call: &mut Call<'a>) -> Result<(), Error> {
        arguments.iter_mut().try_for_each(|argument| A::push_data(argument, call))
    }
}

macro_rules! tuple_argument {
    ($($V:ident $A:ident $_name:ident $field:tt),*) => {
        #[allow(unused_variables, reason = "the empty tuple")]
        impl<$($V: Value, $A: Argument<$V>),*> Argument<($($V,)*)> for ($($A,)*) {
            fn push_data<'a>(arguments: &'a mut Self, call: &mut Call<'a>) -> Result<(), Error> {
                $($A::push_data(&mut arguments.$field, call)?;)*
                Ok(())
            }
        }
    };
}

for_each_tuple!(tuple_argument);
