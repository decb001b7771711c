//! Staged arrays, and the operations that need no nest: they read an element, or make a new handle after a check.

mod complex;
mod filter;
mod fold_map;
mod group;
mod make;
mod map;
mod nest;
mod operators;
mod order;
mod product;
mod reduce;
mod scan;
mod scatter;
mod stack;
mod stencil;
mod update;
mod view;

pub use complex::ComplexSum;
pub use group::{Lines, Segments};
pub use make::ToTensor;
pub use order::{Columns, SortKey};
pub use stack::{Stack, StacksAs, Whole, stack};
pub use stencil::{Boundary, Neighbours};
pub use view::{AxisRange, AxisSlice, Slices, Strided, strided};

use crate::host::Results;
use crate::trace::{Id, Parts, Site, Slot, TensorHandle, Trace};
use crate::value::Stage;
use crate::{AnyInteger, Buffer, Coordinates, Element, Exp, Val, Value};
use std::{fmt, marker::PhantomData};
use warpfold_ir::signature::ValueType;
use warpfold_ir::{CompareOp, Fault, FaultKind, MAX_RANK};

/// A staged array of `T` with `D` axes, from 0 to 6, in row-major order.
///
/// It is a recipe, not data: operations on it are fused, and it reaches memory only where it has to. Its shape is
/// known when the program runs, so one compiled program serves every size. The operators of a [`Val`], which are
/// `+ - * / % & | ^ << >> !` and negation, work element by element, between tensors of equal shape or with a scalar on
/// either side. Its comparisons and its functions, such as `exp`, go in a [`map`](Self::map).
///
/// Like a [`Val`], it belongs to the closure that made it.
///
/// ```
/// # use warpfold::prelude::*;
/// let saxpy = Device::auto()?.compile(|a: Val<f32>, xs: Vector<f32>, ys: Vector<f32>| a * xs + ys)?;
/// assert_eq!(saxpy.run(2.0, &[1.0, 2.0], &[10.0, 20.0])?.to_vec()?, [12.0, 24.0]);
/// # Ok::<(), warpfold::Error>(())
/// ```
///
/// A higher rank does not compile:
///
/// ```compile_fail,E0080
/// # use warpfold::prelude::*;
/// Program::trace(|xs: Tensor<f32, 7>| xs);
/// ```
#[derive(Clone, Copy)]
#[must_use]
pub struct Tensor<T, const D: usize> {
    handle: TensorHandle,
    /// The pointer keeps the handle on the thread whose trace it names.
    element: PhantomData<*const T>,
}

/// A tensor with one axis.
pub type Vector<T> = Tensor<T, 1>;

/// A tensor with two axes: rows, then columns.
pub type Matrix<T> = Tensor<T, 2>;

/// A tensor with three axes.
pub type Volume<T> = Tensor<T, 3>;

impl<T: Element, const D: usize> Tensor<T, D> {
    fn from_parts(trace: &mut Trace, parts: Parts) -> Self {
        const { assert!(D <= MAX_RANK, "a tensor has at most 6 axes") };
        Self { handle: trace.tensor_handle(parts), element: PhantomData }
    }

    fn parts(self, trace: &mut Trace) -> Parts {
        trace.resolve_tensor(self.handle).unwrap_or_else(|| Self::parts_of(&trace.declare::<Self>()))
    }

    fn parts_of(ids: &[Id]) -> Parts {
        Parts { shape: ids[..D].to_vec(), fields: ids[D..].to_vec() }
    }

    /// The extent of each axis.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let shape = Device::auto()?.compile(|m: Matrix<i32>| m.shape())?;
    /// assert_eq!(shape.run((&[0; 6], [2, 3]))?, [2, 3]);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn shape(self) -> [Val<i64>; D] {
        Site::here("shape").record(|trace| {
            let shape = self.parts(trace).shape;
            trace.assemble(&shape)
        })
    }

    /// The number of elements, over all axes.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let mean = Device::auto()?.compile(|m: Matrix<f32>| m.sum() / m.len().cast::<f32>())?;
    /// assert_eq!(mean.run((&[1.0, 2.0, 3.0, 4.0], [2, 2]))?, 2.5);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn len(self) -> Val<i64> {
        Site::here("len").record(|trace| {
            let shape = self.parts(trace).shape;
            let size = trace.builder.size(&shape);
            Val::from_id(trace, size)
        })
    }

    /// Whether there are no elements.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let is_empty = Device::auto()?.compile(|xs: Vector<i32>| xs.is_empty())?;
    /// assert_eq!((is_empty.run(&[])?, is_empty.run(&[1])?), (true, false));
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn is_empty(self) -> Val<bool> {
        self.len().eq(0)
    }

    /// The element at `index`. An index outside the shape, on any axis, is an
    /// [`Error::OutOfBounds`](crate::Error::OutOfBounds).
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let row_start = Device::auto()?.compile(|m: Matrix<i32>, row: Val<u8>| m.get((row, 0)))?;
    /// assert_eq!(row_start.run((&[1, 2, 3, 4], [2, 2]), 1)?, 3);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn get(self, index: impl Coordinates<D>) -> Exp<T> {
        self.get_at(Site::here("get"), index)
    }

    /// The element at a position in row-major order, which must be below [`len`](Self::len).
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let last = Device::auto()?.compile(|m: Matrix<i32>| m.get_linear(m.len() - 1))?;
    /// assert_eq!(last.run((&[1, 2, 3, 4], [2, 2]))?, 4);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn get_linear(self, position: impl AnyInteger) -> Exp<T> {
        self.flatten().get_at(Site::here("get_linear"), position)
    }

    pub(crate) fn get_at(self, site: Site, index: impl Coordinates<D>) -> Exp<T> {
        site.record(|trace| {
            let (parts, index) = (self.parts(trace), Coordinates::axis_ids(index, trace));
            let (index, token) = trace.builder.check_index(&index, &parts.shape, None, site.origin());
            nest::load_under::<T>(trace, &parts, &index, token)
        })
    }

    /// The same elements, in the same row-major order, under another shape. Nothing is copied.
    ///
    /// A shape with another number of elements is an [`Error::SizeMismatch`](crate::Error::SizeMismatch).
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let pairs = Device::auto()?.compile(|xs: Vector<i32>| xs.reshape((xs.len() / 2, 2)))?;
    /// assert_eq!(pairs.run(&[1, 2, 3, 4, 5, 6])?.shape(), [3, 2]);
    /// assert!(pairs.run(&[1, 2, 3]).is_err());
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn reshape<const E: usize>(self, shape: impl Coordinates<E>) -> Tensor<T, E> {
        let site = Site::here("reshape");
        let shape = nest::checked_shape(site, shape);
        site.record(|trace| {
            let old = self.parts(trace);
            let sizes = [trace.builder.size(&shape), trace.builder.size(&old.shape)];
            let holds = trace.builder.scalar(CompareOp::Eq, &sizes);
            let (kind, origin) = (FaultKind::SizeMismatch, site.origin());
            trace.builder.check(holds, Fault { kind, origin, values: shape.clone(), against: old.shape });
            Tensor::from_parts(trace, Parts { shape, fields: old.fields })
        })
    }

    /// The elements in row-major order, as a vector. Nothing is copied.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let running = Device::auto()?.compile(|m: Matrix<i32>| m.flatten().scan(|a, b| a + b))?;
    /// assert_eq!(running.run((&[1, 2, 3, 4], [2, 2]))?.to_vec()?, [1, 3, 6, 10]);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn flatten(self) -> Vector<T> {
        Site::here("flatten").record(|trace| {
            let Parts { shape, fields } = self.parts(trace);
            let shape = vec![trace.builder.size(&shape)];
            Tensor::from_parts(trace, Parts { shape, fields })
        })
    }

    /// Pairs the elements of two tensors. Nothing is copied.
    ///
    /// Unequal shapes are an [`Error::ShapeMismatch`](crate::Error::ShapeMismatch).
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let larger = Device::auto()?.compile(|xs: Vector<i32>, ys: Vector<i32>| xs.zip(ys).map(|(x, y)| x.max(y)))?;
    /// assert_eq!(larger.run(&[1, 5], &[4, 2])?.to_vec()?, [4, 5]);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn zip<U: Element>(self, other: Tensor<U, D>) -> Tensor<(T, U), D> {
        self.zip_at(Site::here("zip"), other)
    }

    fn zip_at<U: Element>(self, site: Site, other: Tensor<U, D>) -> Tensor<(T, U), D> {
        site.record(|trace| {
            let (mut left, right) = (self.parts(trace), other.parts(trace));
            trace.builder.check_same_shape(&left.shape, &right.shape, site.origin());
            left.fields.extend(right.fields);
            Tensor::from_parts(trace, left)
        })
    }
}

macro_rules! unzip {
    () => {};
    ($T:ident $_other:ident $_name:ident $_field:tt) => {};
    ($A:ident $_a:ident $_first:ident 0, $B:ident $_b:ident $_second:ident 1) => {
        unzip! {
            ///
            /// ```
            /// # use warpfold::prelude::*;
            /// let columns = Device::auto()?.compile(|pairs: Vector<(char, i32)>| pairs.unzip())?;
            /// let (letters, numbers) = columns.run(&[('a', 1), ('b', 2)])?;
            /// assert_eq!((letters.to_vec()?, numbers.to_vec()?), (vec!['a', 'b'], vec![1, 2]));
            /// # Ok::<(), warpfold::Error>(())
            /// ```
            [$A, $B]
        }
    };
    ($($T:ident $_other:ident $_name:ident $_field:tt),*) => {
        unzip!([$($T),*]);
    };
    ($(#[$doc:meta])* [$($T:ident),*]) => {
        impl<$($T: Element,)* const RANK: usize> Tensor<($($T,)*), RANK> {
            /// Takes a tensor of tuples apart into a tuple of tensors. Nothing is copied.
            $(#[$doc])*
            #[track_caller]
            pub fn unzip(self) -> ($(Tensor<$T, RANK>,)*) {
                Site::here("unzip").record(|trace| {
                    let Parts { shape, mut fields } = self.parts(trace);
                    ($({
                        let fields = fields.drain(..Slot::of::<Exp<$T>>().len()).collect();
                        Tensor::from_parts(trace, Parts { shape: shape.clone(), fields })
                    },)*)
                })
            }
        }
    };
}

for_each_tuple!(unzip);

impl<T, const D: usize> fmt::Debug for Tensor<T, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        crate::message::refuse("cannot show a tensor in a message; show its `shape()` or one of its elements");
        write!(f, "Tensor<{}, {D}>", std::any::type_name::<T>())
    }
}

impl<T: Element, const D: usize> Stage for Tensor<T, D> {
    type Staged = Self;

    fn stage(tensor: Self) -> Self {
        tensor
    }
}

impl<T: Element, const D: usize> Value for Tensor<T, D> {
    type Output = Buffer<T, D>;

    fn value_type() -> ValueType {
        ValueType::Tensor { element: Box::new(T::layout().value_type()), rank: D }
    }

    fn push_slots(slots: &mut Vec<Slot>) {
        slots.extend([Slot::Extent; D]);
        slots.extend(Slot::of::<Exp<T>>().into_iter().map(|field| Slot::Array(field.element(), D)));
    }

    fn push_ids(tensor: Self, trace: &mut Trace, ids: &mut Vec<Id>) {
        let Parts { shape, fields } = tensor.parts(trace);
        ids.extend(shape.into_iter().chain(fields));
    }

    fn take_ids(trace: &mut Trace, ids: &mut &[Id]) -> Self {
        let own = ids.split_off(..Slot::of::<Self>().len()).expect("there is a value for each slot");
        Self::from_parts(trace, Self::parts_of(own))
    }

    fn take_output(results: &mut Results) -> Buffer<T, D> {
        results.buffer()
    }
}
