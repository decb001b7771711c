//! What the host may give for each kind of parameter.

use crate::trace::Site;
use crate::{Buffer, Element, Error, Lift, OptionExp, Primitive, Tensor, Val, Value, Vector};
use warpfold_ir::interpret::Datum;
use warpfold_ir::{MAX_ELEMENTS, Scalar};
use warpfold_runtime::{Array, Engine};

/// Host data that can be given for a parameter of type `V`.
///
/// | Parameter | Argument |
/// |---|---|
/// | `Vector<T>` | `&[T]`, `&[T; N]`, `Vec<T>`, `&Vec<T>` |
/// | `Tensor<T, D>` | a [`Buffer`] or a reference to one; or row-major data and its shape, as `(data, [m, n])` |
/// | `Exp<T>` | a `T`; or a `Buffer<T, 0>`, which the call waits for |
/// | `Val<i64>` | also a `usize` or an `i32` |
/// | a tuple or an array of parameters | a tuple or an array of arguments |
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be given for a parameter of type `{V}`",
    note = "a vector takes a slice, a `Vec` or a `Buffer`; a higher rank takes `(slice, [extents])` or a `Buffer`"
)]
pub trait Argument<V: Value> {
    #[doc(hidden)]
    fn push_data(argument: Self, call: &mut Call) -> Result<(), Error>;
}

/// Room for this many spares most calls the cost of growing a list.
const USUAL_SLOTS: usize = 16;

/// The arguments of one call so far, in the order of the program's slots.
pub struct Call<'a> {
    site: Site,
    engine: &'a Engine,
    pub(super) data: Vec<Datum<Array>>,
}

impl<'a> Call<'a> {
    pub(super) fn new(site: Site, engine: &'a Engine) -> Self {
        Self { site, engine, data: Vec::with_capacity(USUAL_SLOTS) }
    }

    /// Adds a scalar for each field of `element`.
    pub fn element<T: Element>(&mut self, element: T) -> Result<(), Error> {
        T::split_fields(&[element], &mut |ty, bytes| {
            self.data.push(Datum::Scalar(Scalar::read(ty, bytes)));
            Ok(())
        })
    }

    fn extents(&mut self, shape: &[usize]) {
        self.data.extend(shape.iter().map(|&extent| Datum::Scalar((extent as i64).into())));
    }

    fn upload<T: Element>(&mut self, items: &[T], shape: &[usize]) -> Result<(), Error> {
        self.check_shape(items.len(), shape)?;
        self.extents(shape);
        T::split_fields(items, &mut |ty, bytes| {
            // Kernels trust the extents, so a wrong `Element` implementation must stop here.
            assert_eq!(bytes.len(), items.len() * ty.size(), "a field has one value for each element");
            self.data.push(Datum::Array(self.engine.upload(ty, bytes).map_err(Error::from_runtime)?));
            Ok(())
        })
    }

    fn check_shape(&self, len: usize, shape: &[usize]) -> Result<(), Error> {
        let Site { operation, at } = self.site;
        let size = shape.iter().fold(1, |size: usize, &extent| size.saturating_mul(extent));
        if shape.iter().chain([&size]).any(|&count| count as u64 > MAX_ELEMENTS as u64) {
            let shape = shape.iter().map(|&extent| extent as i128).collect();
            return Err(Error::InvalidShape { at: at.into(), operation: operation.into(), shape });
        }
        if size != len {
            let (from, to) = (vec![len as i64], shape.iter().map(|&extent| extent as i64).collect());
            return Err(Error::SizeMismatch { at: at.into(), operation: operation.into(), from, to });
        }
        Ok(())
    }

    fn check_owner(&self, fields: &[Array]) -> Result<(), Error> {
        let owned = fields.iter().all(|field| self.engine.owns(field));
        if owned { Ok(()) } else { Err(Error::ForeignBuffer { at: self.site.at.into() }) }
    }
}

impl<T: Primitive> Argument<Val<T>> for T {
    fn push_data(scalar: T, call: &mut Call) -> Result<(), Error> {
        call.element(scalar)
    }
}

impl Argument<Val<i64>> for usize {
    fn push_data(size: usize, call: &mut Call) -> Result<(), Error> {
        // Saturating keeps a huge size out of range, where wrapping could make it look small.
        call.element(i64::try_from(size).unwrap_or(i64::MAX))
    }
}

/// With `usize` also accepted, a bare literal falls back to `i32`.
impl Argument<Val<i64>> for i32 {
    fn push_data(number: i32, call: &mut Call) -> Result<(), Error> {
        call.element(i64::from(number))
    }
}

impl<T: Element> Argument<OptionExp<T>> for Option<T> {
    fn push_data(option: Self, call: &mut Call) -> Result<(), Error> {
        call.element(option)
    }
}

macro_rules! vector_argument {
    ($([$($generics:tt)*] $Data:ty;)*) => {$(
        impl<T: Element, $($generics)*> Argument<Vector<T>> for $Data {
            fn push_data(items: Self, call: &mut Call) -> Result<(), Error> {
                call.upload::<T>(&items[..], &[items.len()])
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
    fn push_data((items, shape): Self, call: &mut Call) -> Result<(), Error> {
        call.upload(items.as_ref(), &shape)
    }
}

impl<T: Element, const D: usize> Argument<Tensor<T, D>> for Buffer<T, D> {
    fn push_data(buffer: Self, call: &mut Call) -> Result<(), Error> {
        // This owner is gone before the call runs, so the call may be the only one.
        Argument::<Tensor<T, D>>::push_data(&buffer, call)
    }
}

impl<T: Element, const D: usize> Argument<Tensor<T, D>> for &Buffer<T, D> {
    fn push_data(buffer: Self, call: &mut Call) -> Result<(), Error> {
        call.check_owner(&buffer.fields)?;
        call.extents(&buffer.shape());
        call.data.extend(buffer.fields.iter().cloned().map(Datum::Array));
        Ok(())
    }
}

impl<T: Element, V: Value + Lift<Element = T>> Argument<V> for Buffer<T, 0> {
    fn push_data(buffer: Self, call: &mut Call) -> Result<(), Error> {
        Argument::<V>::push_data(&buffer, call)
    }
}

impl<T: Element, V: Value + Lift<Element = T>> Argument<V> for &Buffer<T, 0> {
    fn push_data(buffer: Self, call: &mut Call) -> Result<(), Error> {
        call.check_owner(&buffer.fields)?;
        call.element(buffer.to_scalar()?)
    }
}

impl<V: Value, A: Argument<V>, const N: usize> Argument<[V; N]> for [A; N] {
    fn push_data(arguments: Self, call: &mut Call) -> Result<(), Error> {
        arguments.into_iter().try_for_each(|argument| A::push_data(argument, call))
    }
}

macro_rules! tuple_argument {
    ($($V:ident $A:ident $_name:ident $field:tt),*) => {
        #[allow(unused_variables, reason = "the empty tuple")]
        impl<$($V: Value, $A: Argument<$V>),*> Argument<($($V,)*)> for ($($A,)*) {
            fn push_data(arguments: Self, call: &mut Call) -> Result<(), Error> {
                $($A::push_data(arguments.$field, call)?;)*
                Ok(())
            }
        }
    };
}

for_each_tuple!(tuple_argument);
