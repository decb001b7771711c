//! ndarray's arrays and views, in and out.

use super::call::{Call, invalid_shape};
use crate::trace::Site;
use crate::{Argument, Buffer, Element, Error, Tensor};
use ndarray::{Array, ArrayBase, ArrayRef, Data, Dim, Dimension, IxDyn};

impl<'a> Call<'a> {
    fn array<T: Element>(&mut self, array: &'a ArrayRef<T, impl Dimension>, rank: usize) -> Result<(), Error> {
        if array.ndim() != rank {
            let (at, operation) = (self.site.at.into(), self.site.operation.into());
            return Err(Error::RankMismatch { at, operation, shape: array.shape().into(), rank });
        }
        if let Some(items) = array.as_slice() {
            return self.lend(items, array.shape());
        }
        // A broadcast view may stand for far more than there is room for.
        let (len, mut items) = (self.check_shape(array.shape())?, Vec::new());
        let requested = len.saturating_mul(size_of::<T>()) as u64;
        items.try_reserve_exact(len).map_err(|_| Error::OutOfMemory { requested, in_use: 0 })?;
        array.iter().for_each(|&item| items.push(item));
        self.upload(&items, array.shape())
    }
}

macro_rules! array_arguments {
    ($Shape:ty) => {
        array_arguments!($Shape, [S: Data<Elem = T>] ArrayBase<S, $Shape, T>);
        array_arguments!($Shape, [S: Data<Elem = T>] &ArrayBase<S, $Shape, T>);
        array_arguments!($Shape, [] &ArrayRef<T, $Shape>);
    };
    ($Shape:ty, [$($generics:tt)*] $Array:ty) => {
        impl<T: Element, const D: usize, $($generics)*> Argument<Tensor<T, D>> for $Array
        where
            $Shape: Dimension,
        {
            fn push_data<'a>(array: &'a mut Self, call: &mut Call<'a>) -> Result<(), Error> {
                call.array::<T>(array, D)
            }
        }
    };
}

array_arguments!(Dim<[usize; D]>);
array_arguments!(IxDyn);

impl<T: Element, const D: usize> Buffer<T, D> {
    /// Waits as [`wait`](Self::wait) does, and copies the elements to a new array of the same shape.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// use warpfold::ndarray::array;
    ///
    /// let double = Device::auto()?.compile(|m: Matrix<i32>| m * 2)?;
    /// let m = array![[1, 2, 3], [4, 5, 6]];
    /// assert_eq!(double.run(m.t())?.to_array()?, array![[2, 8], [4, 10], [6, 12]]);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn to_array(&self) -> Result<Array<T, Dim<[usize; D]>>, Error>
    where
        Dim<[usize; D]>: Dimension,
    {
        let site = Site::here("to_array");
        // ndarray also counts the other extents of an empty array.
        let array = Array::from_shape_vec(&self.shape()[..], self.to_vec()?);
        array.and_then(Array::into_dimensionality).map_err(|_| invalid_shape(site, &self.shape()))
    }

    /// Like [`copy_to`](Self::copy_to), for an array or a view of the same shape and of any layout.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// use warpfold::ndarray::array;
    ///
    /// let mut m = array![[0, 0], [0, 0]];
    /// Device::auto()?.upload(&[1, 2])?.copy_to_array(&mut m.column_mut(1))?;
    /// assert_eq!(m, array![[0, 1], [0, 2]]);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn copy_to_array(&self, destination: &mut ArrayRef<T, impl Dimension>) -> Result<(), Error> {
        if destination.shape() != self.shape() {
            return Err(self.misfit(Site::here("copy_to_array"), destination.shape()));
        }
        match destination.as_slice_mut() {
            Some(items) => self.copy_to(items),
            None => self.copy_in_pieces(destination.iter_mut()),
        }
    }
}
