//! Tensors made from nothing but a shape, a function or host data.

use super::{Tensor, Vector, nest};
use crate::element::split_checked;
use crate::trace::{Parts, Site};
use crate::{Coordinates, Element, Exp, Lift, Operand, Span};
use warpfold_ir::ArrayData;
use warpfold_ir::graph::Storage;

impl<T: Element, const D: usize> Tensor<T, D> {
    /// The tensor of this shape that holds `f(index)` at each index.
    ///
    /// The index has the form that the shape was given in: `n` gives `i`, `[m, n]` gives `[i, j]` and `(m, n)` gives
    /// `(i, j)`. A negative extent is an [`Error::InvalidShape`](crate::Error::InvalidShape).
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let table = Device::auto()?.compile(|n: Val<i64>| Matrix::generate([n, n], |[i, j]| 10 * i + j))?;
    /// assert_eq!(table.run(2)?.to_vec()?, [0, 1, 10, 11]);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn generate<S: Coordinates<D>, U: Operand<T>>(shape: S, f: impl FnOnce(S::Index) -> U) -> Self {
        Self::generate_at(Site::here("generate"), shape, |index| f(index).lift())
    }

    /// The tensor of this shape that holds `element` everywhere.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let dots = Device::auto()?.compile(|n: Val<i64>| Vector::fill(n, '.'))?;
    /// assert_eq!(dots.run(3)?.to_vec()?, ['.', '.', '.']);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn fill(shape: impl Coordinates<D>, element: impl Operand<T>) -> Self {
        Self::generate_at(Site::here("fill"), shape, |_| element.lift())
    }

    pub(super) fn generate_at<S: Coordinates<D>>(site: Site, shape: S, f: impl FnOnce(S::Index) -> Exp<T>) -> Self {
        nest::tabulate(site, &nest::checked_shape(site, shape), Storage::Undecided, |index| f(site.assemble(index)))
    }
}

impl Vector<i64> {
    /// The numbers of `span`, in order. A range that goes backwards is empty, as in Rust, but a negative count is an
    /// [`Error::InvalidShape`](crate::Error::InvalidShape).
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let ranges = Device::auto()?.compile(|n: Val<i64>| (Vector::range(n), Vector::range(span(1, n))))?;
    /// let (from_zero, from_one) = ranges.run(3)?;
    /// assert_eq!((from_zero.to_vec()?, from_one.to_vec()?), (vec![0, 1, 2], vec![1, 2]));
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn range(span: impl Span) -> Self {
        let (start, count) = Span::start_and_count(span);
        Self::generate_at(Site::here("range"), count, |index| start.map_or(index, |start| start + index))
    }
}

impl<T: Element> Vector<T> {
    /// A copy of `items` that becomes part of the program. Data that changes between calls should be a parameter.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let spell = Device::auto()?.compile(|digits: Vector<u8>| Vector::constant(&['a', 'b', 'c']).gather(digits))?;
    /// assert_eq!(spell.run(&[2, 0, 1])?.to_vec()?, ['c', 'a', 'b']);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn constant(items: &[T]) -> Self {
        let site = Site::here("constant");
        let shape = nest::checked_shape(site, items.len());
        site.record(|trace| {
            let mut fields = Vec::new();
            let split = split_checked(items, &mut |ty, bytes| {
                fields.push(trace.builder.constant_array(ArrayData::from_bytes(ty, bytes.to_vec())));
                Ok(())
            });
            split.expect("only the sink can fail");
            Self::from_parts(trace, Parts { shape, fields })
        })
    }
}

/// Turns an element into a tensor of rank 0.
pub trait ToTensor: Lift {
    /// The tensor of rank 0 that holds this element. As a result it stays on the device, so the call need not wait.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let total = Device::auto()?.compile(|xs: Vector<i32>| xs.sum().to_tensor())?;
    /// assert_eq!(total.run(&[1, 2, 3])?.to_scalar()?, 6);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    fn to_tensor(self) -> Tensor<Self::Element, 0> {
        nest::tabulate(Site::here("to_tensor"), &[], Storage::Undecided, |_| self.lift())
    }
}

impl<L: Lift> ToTensor for L {}
