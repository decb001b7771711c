//! Operations that compute each element of their result alone.

use super::{Tensor, nest};
use crate::trace::{Id, Site};
use crate::{Coordinates, Element, Exp, Lift, Number, Primitive};
use warpfold_ir::graph::Storage;

impl<T: Element, const D: usize> Tensor<T, D> {
    /// Applies `f` to each element, keeping the shape.
    ///
    /// `f` is called once, while tracing. It may read other tensors, and hold array operations of its own.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let squares = Device::auto()?.compile(|xs: Vector<i32>| xs.map(|x| (x, x * x)))?;
    /// assert_eq!(squares.run(&[2, 3])?.to_vec()?, [(2, 4), (3, 9)]);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn map<U: Lift>(self, f: impl FnOnce(Exp<T>) -> U) -> Tensor<U::Element, D> {
        self.map_at(Site::here("map"), |element| f(element).lift())
    }

    /// The same tensor, stored in memory here rather than computed again wherever it is read.
    ///
    /// It changes only speed. [`Function::explain`](crate::Function::explain) tells what is stored without it.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let total = Device::auto()?.compile(|xs: Vector<i32>| (xs * 2).materialize().sum())?;
    /// assert_eq!(total.run(&[1, 2])?, 6);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn materialize(self) -> Self {
        self.map_indexed(Site::here("materialize"), Storage::Requested, |_, element| element)
    }

    /// The tensor of this shape that holds `self.get(source(index))` at each index.
    ///
    /// The rank may change, and elements may be repeated or left out. The index is given as by
    /// [`generate`](Self::generate), and checked as by [`get`](Self::get).
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let transpose = Device::auto()?.compile(|m: Matrix<i32>| {
    ///     let [rows, columns] = m.shape();
    ///     m.backpermute([columns, rows], |[i, j]| [j, i])
    /// })?;
    /// assert_eq!(transpose.run((&[1, 2, 3, 4, 5, 6], [2, 3]))?.to_vec()?, [1, 4, 2, 5, 3, 6]);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn backpermute<S: Coordinates<E>, I: Coordinates<D>, const E: usize>(
        self,
        shape: S,
        source: impl FnOnce(S::Index) -> I,
    ) -> Tensor<T, E> {
        let site = Site::here("backpermute");
        Tensor::generate_at(site, shape, |index| self.get_at(site, source(index)))
    }

    /// The elements at `indices`, in the shape of `indices`.
    ///
    /// An index is an integer for a vector, and an array or a tuple of them for any rank. One outside the shape is an
    /// [`Error::OutOfBounds`](crate::Error::OutOfBounds).
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let look_up = Device::auto()?.compile(|table: Vector<f32>, keys: Vector<u8>| table.gather(keys))?;
    /// assert_eq!(look_up.run(&[0.5, 1.5], &[1, 1, 0])?.to_vec()?, [1.5, 1.5, 0.5]);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn gather<I: Element<Exp: Coordinates<D>>, const E: usize>(self, indices: Tensor<I, E>) -> Tensor<T, E> {
        let site = Site::here("gather");
        indices.map_at(site, |index| self.get_at(site, index))
    }

    pub(super) fn map_at<U: Element>(self, site: Site, f: impl FnOnce(Exp<T>) -> Exp<U>) -> Tensor<U, D> {
        self.map_indexed(site, Storage::Undecided, |_, element| f(element))
    }

    fn map_indexed<U: Element>(
        self,
        site: Site,
        storage: Storage,
        f: impl FnOnce(&[Id], Exp<T>) -> Exp<U>,
    ) -> Tensor<U, D> {
        let source = site.record(|trace| self.parts(trace));
        nest::tabulate(site, &source.shape, storage, |index| f(index, nest::load::<T>(site, &source, index)))
    }
}

impl<T: Primitive, const D: usize> Tensor<T, D> {
    /// The [`cast`](crate::Val::cast) of each element.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let brightness = Device::auto()?.compile(|pixels: Vector<u8>| pixels.cast::<f32>() / 255.0)?;
    /// assert_eq!(brightness.run(&[0, 255])?.to_vec()?, [0.0, 1.0]);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn cast<U: Number>(self) -> Tensor<U, D> {
        let site = Site::here("cast");
        self.map_at(site, |element| element.convert::<U>(site))
    }
}

macro_rules! enumerate {
    ($($(#[$doc:meta])* $rank:literal => $Index:ty;)*) => {$(
        impl<T: Element> Tensor<T, $rank> {
            /// Pairs each element with its index, which comes first.
            $(#[$doc])*
            #[track_caller]
            pub fn enumerate(self) -> Tensor<($Index, T), $rank> {
                let site = Site::here("enumerate");
                self.map_indexed::<($Index, T)>(site, Storage::Undecided, |index, item| (site.assemble(index), item))
            }
        }
    )*};
}

enumerate! {
    0 => [i64; 0];
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let weighted = Device::auto()?.compile(|xs: Vector<i64>| xs.enumerate().map(|(i, x)| i * x))?;
    /// assert_eq!(weighted.run(&[5, 5, 5])?.to_vec()?, [0, 5, 10]);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    1 => i64;
    2 => [i64; 2];
    3 => [i64; 3];
    4 => [i64; 4];
    5 => [i64; 5];
    6 => [i64; 6];
}
