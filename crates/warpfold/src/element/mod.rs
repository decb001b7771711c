//! What an array can hold, and how a host value or a mixed one becomes a staged one.

mod array;
mod complex;
mod componentwise;
mod compound;
mod half;
mod layout;
mod option;
mod primitive;

pub use array::ArrayIndex;
pub(crate) use array::{read_item, write_item};
pub use complex::ComplexExp;
pub use componentwise::{ArrayArithmetic, Components};
pub use compound::split_part;
pub use layout::{Layout, Record};
pub use option::OptionExp;
pub use primitive::{Float, Integer, Number, Primitive};

use crate::tensor::StacksAs;
use crate::trace::Slot;
use crate::value::Stage;
use crate::{Error, Val, Value};
use std::any::type_name;
use warpfold_ir::ScalarType;

/// Takes the bytes of each field of an array in turn.
pub type FieldSink<'a> = dyn FnMut(ScalarType, &[u8]) -> Result<(), Error> + 'a;

/// Fills in the bytes of each field of an array in turn.
pub type FieldSource<'a> = dyn FnMut(&mut [u8]) -> Result<(), Error> + 'a;

/// What an array can hold: a [`Primitive`]; an `Option`, a tuple (up to 12, and `()`) or a fixed array of elements; or
/// a struct or an enum that [derives](macro@crate::Element) it. Outside this crate, only the derives implement it.
///
/// An array of compound elements is stored as one array for each primitive field.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be an element of an array",
    note = "elements are `bool`, `char`, sized integers (not `usize`), floats, and options, tuples and arrays of them",
    note = "a struct or an enum of elements needs `#[derive(Clone, Copy, Element)]`"
)]
pub trait Element: Lift<Element = Self> + Stage<Staged = <Self as Element>::Exp> + Send + Sync + 'static {
    /// Its staged form, usually written [`Exp<Self>`](Exp).
    ///
    /// Generic code may give it to [`stack`](crate::stack) or to a group's `map`. Since tuples stack to tuples of
    /// tensors, it then calls `into`:
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// fn firsts<T: Element>(m: Matrix<T>) -> Vector<T> {
    ///     m.rows().map(|row| row.get(0)).into()
    /// }
    /// let pairs = Device::auto()?.compile(firsts::<(char, u8)>)?;
    /// assert_eq!(pairs.run((&[('a', 1), ('b', 2)], [1, 2]))?.to_vec()?, [('a', 1)]);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    type Exp: Lift<Element = Self>
        + Value<Output = Self>
        + StacksAs<Self, 0>
        + StacksAs<Self, 1>
        + StacksAs<Self, 2>
        + StacksAs<Self, 3>
        + StacksAs<Self, 4>
        + StacksAs<Self, 5>
        + StacksAs<Self, 6>;

    /// What is stored where there is no element, as under a `None`.
    #[doc(hidden)]
    const BLANK: Self;

    #[doc(hidden)]
    fn layout() -> Layout;

    #[doc(hidden)]
    fn split_fields(items: &[Self], sink: &mut FieldSink) -> Result<(), Error>;

    #[doc(hidden)]
    fn join_fields(len: usize, source: &mut FieldSource) -> Result<Vec<Self>, Error>;

    /// The items' own memory, if that is how their one field is stored.
    #[doc(hidden)]
    fn sole_field(_items: &[Self]) -> Option<(ScalarType, &[u8])> {
        None
    }

    /// Like `sole_field`, if any bytes may be written there.
    #[doc(hidden)]
    fn sole_field_mut(_items: &mut [Self]) -> Option<&mut [u8]> {
        None
    }
}

/// [`Element::split_fields`], held to the type's staged form. Kernels trust the extents and the types, so a wrong
/// implementation must stop here.
pub(crate) fn split_checked<T: Element>(items: &[T], sink: &mut FieldSink) -> Result<(), Error> {
    let mut expected =
        Slot::of::<Exp<T>>().into_iter().map(|slot| (slot.element(), items.len() * slot.element().size()));
    let complaint = "is stored as its staged form says, with a value in each field for each element";
    T::split_fields(items, &mut |ty, bytes| {
        assert_eq!(Some((ty, bytes.len())), expected.next(), "`{}` {complaint}", type_name::<T>());
        sink(ty, bytes)
    })?;
    assert_eq!(None, expected.next(), "`{}` {complaint}", type_name::<T>());
    Ok(())
}

/// A staged element: a [`Val`] for a primitive, an [`OptionExp`] for an option, a real tuple for a tuple and a real
/// array for an array, so that patterns take it apart. For a type that [derives](macro@crate::Element) `Element`, it is
/// the twin.
pub type Exp<T> = <T as Element>::Exp;

/// An element that is staged, or known on the host, or partly each, such as `(x, 1.0)`. Closures return these.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an element, staged or otherwise",
    note = "elements are `bool`, `char`, sized numbers, options, tuples, arrays, and types that derive `Element`",
    note = "arithmetic on two tensors needs one rank and one type of element; `cast` converts"
)]
pub trait Lift: Copy {
    /// The element that it stands for.
    type Element: Element;

    /// Stages whatever is not staged yet.
    fn lift(self) -> Exp<Self::Element>;
}

/// Whatever can stand for a `T`: an [`Exp<T>`], a `T` from the host, or a mixture. A literal takes the type it needs.
pub trait Operand<T: Element>: Lift<Element = T> {}

impl<T: Element, L: Lift<Element = T>> Operand<T> for L {}

/// Stages a value from the host. A literal takes its type from its use.
///
/// Operators and most methods stage their operands themselves, so this is mainly for the state of a loop.
///
/// ```
/// # use warpfold::prelude::*;
/// let horner = Device::auto()?.compile(|cs: Vector<f32>| cs.fold(val(0.0), |y, c| y * 10.0 + c))?;
/// assert_eq!(horner.run(&[1.0, 2.0, 3.0])?, 123.0);
/// # Ok::<(), warpfold::Error>(())
/// ```
pub fn val<T: Element>(value: T) -> Exp<T> {
    value.lift()
}

/// Stages a literal as any number type, converting it as `as` does. It serves generic code, where `0.5` is no `T`.
///
/// ```
/// # use warpfold::prelude::*;
/// fn halve<T: Float>(xs: Vector<T>) -> Vector<T> {
///     xs * lit(0.5)
/// }
/// assert_eq!(Device::auto()?.compile(halve::<f64>)?.run(&[3.0])?.to_vec()?, [1.5]);
/// # Ok::<(), warpfold::Error>(())
/// ```
pub fn lit<T: Number>(value: impl Into<f64>) -> Val<T> {
    val(value.into()).cast()
}
