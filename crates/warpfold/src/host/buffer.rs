//! Arrays whose data lies on a device.

use crate::{Element, Error};
use std::{fmt, marker::PhantomData};
use warpfold_runtime::Array;

/// An array of `T` with `D` axes, in a device's memory. [`Device::upload`](crate::Device::upload) makes one, and a
/// [`Function`](crate::Function) gives one for each tensor that it returns.
///
/// A buffer feeds the next call with no copy and no wait. It never changes, and clones share its memory. Passed by
/// value when it has no other owner, its memory may be reused for a result.
///
/// ```
/// # use warpfold::prelude::*;
/// let device = Device::auto()?;
/// let double = device.compile(|xs: Vector<i32>| xs * 2)?;
/// let mut state = device.upload(&[1, 2])?;
/// for _ in 0..3 {
///     state = double.run(state)?;
/// }
/// assert_eq!(state.to_vec()?, [8, 16]);
/// # Ok::<(), warpfold::Error>(())
/// ```
#[derive(Clone)]
pub struct Buffer<T, const D: usize> {
    shape: [usize; D],
    /// One for each field of `T`.
    pub(super) fields: Vec<Array>,
    element: PhantomData<T>,
}

impl<T: Element, const D: usize> Buffer<T, D> {
    pub(super) fn new(shape: [usize; D], fields: Vec<Array>) -> Self {
        Self { shape, fields, element: PhantomData }
    }

    /// The extent of each axis.
    pub fn shape(&self) -> [usize; D] {
        self.shape
    }

    /// The number of elements, over all axes.
    pub fn len(&self) -> usize {
        // The other extents of an empty array may multiply to more than a `usize` holds.
        if self.is_empty() { 0 } else { self.shape.iter().product() }
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.shape.contains(&0)
    }

    /// Waits until the buffer has been computed. It fails if any call that the buffer came from did.
    pub fn wait(&self) -> Result<(), Error> {
        self.fields.iter().try_for_each(Array::wait).map_err(Error::from_runtime)
    }

    /// Waits as [`wait`](Self::wait) does, and copies the elements to the host in row-major order.
    pub fn to_vec(&self) -> Result<Vec<T>, Error> {
        let mut fields = self.fields.iter();
        T::join_fields(self.len(), &mut |bytes| {
            fields.next().expect("there is an array for each field").download(bytes).map_err(Error::from_runtime)
        })
    }
}

impl<T: Element> Buffer<T, 0> {
    /// Waits as [`wait`](Self::wait) does, and copies the one element to the host.
    pub fn to_scalar(&self) -> Result<T, Error> {
        Ok(self.to_vec()?[0])
    }
}

impl<T, const D: usize> fmt::Debug for Buffer<T, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Buffer<{}, {D}> of shape {:?}", std::any::type_name::<T>(), self.shape)
    }
}
