//! Arrays whose data lies on a device.

use crate::{Device, Element, Error, trace::Site};
use std::{marker::PhantomData, ops::Range, sync::Arc};
use warpfold_runtime::Array;

/// The elements that are converted at a time, when they cannot go straight to their destination.
const PIECE: usize = 1 << 18;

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
    pub(super) device: Device,
    shape: [usize; D],
    /// One for each field of `T`.
    fields: Result<Vec<Array>, Loss>,
    element: PhantomData<T>,
}

/// Why a buffer has no elements any more.
#[derive(Clone)]
pub(super) enum Loss {
    /// A call took them, and has not returned.
    Taken,
    Failed(Arc<Error>),
}

impl<T: Element, const D: usize> Buffer<T, D> {
    pub(super) fn new(device: Device, shape: [usize; D], fields: Result<Vec<Array>, Loss>) -> Self {
        Self { device, shape, fields, element: PhantomData }
    }

    pub(super) fn fields(&self) -> Result<&[Array], Error> {
        self.fields.as_deref().map_err(|loss| match loss {
            Loss::Taken => Error::Device { message: "this buffer was given to an `update` that panicked".into() },
            Loss::Failed(error) => Error::clone(error),
        })
    }

    /// Hands the fields to a call, which may then be their only owner.
    pub(super) fn give_up(&mut self) -> Vec<Array> {
        std::mem::replace(&mut self.fields, Err(Loss::Taken)).unwrap_or_default()
    }

    /// The extent of each axis.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// assert_eq!(Device::auto()?.upload((&[0; 6], [2, 3]))?.shape(), [2, 3]);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    pub fn shape(&self) -> [usize; D] {
        self.shape
    }

    /// The number of elements, over all axes.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// assert_eq!(Device::auto()?.upload((&[0; 6], [2, 3]))?.len(), 6);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    pub fn len(&self) -> usize {
        // The other extents of an empty array may multiply to more than a `usize` holds.
        if self.is_empty() { 0 } else { self.shape.iter().product() }
    }

    /// Whether there are no elements.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// assert!(Device::auto()?.upload((&[0; 0], [2, 0]))?.is_empty());
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    pub fn is_empty(&self) -> bool {
        self.shape.contains(&0)
    }

    /// Waits until the buffer has been computed. It fails if any call that the buffer came from did.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let shares = Device::auto()?.compile(|xs: Vector<i32>| 12 / xs)?;
    /// shares.run(&[3, 4])?.wait()?;
    /// assert!(shares.run(&[3, 0]).and_then(|shares| shares.wait()).is_err());
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    pub fn wait(&self) -> Result<(), Error> {
        self.fields()?.iter().try_for_each(Array::wait).map_err(Error::from_runtime)
    }

    /// A future that gives what [`wait`](Self::wait) would, and never blocks the thread that polls it. It works with
    /// any executor, and may outlive the buffer.
    ///
    /// The CPU computes a buffer before `run` returns it, so there the future is ready at once.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let double = Device::auto()?.compile(|xs: Vector<i32>| xs * 2)?;
    /// let reply = async {
    ///     let doubled = double.run(&[1, 2])?;
    ///     doubled.ready().await?;
    ///     doubled.to_vec()
    /// };
    /// assert_eq!(pollster::block_on(reply)?, [2, 4]);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    pub fn ready(&self) -> impl Future<Output = Result<(), Error>> + Send + use<T, D> {
        let ready = self.fields().map(warpfold_runtime::ready);
        async move { ready?.await.map_err(Error::from_runtime) }
    }

    /// Waits as [`wait`](Self::wait) does, and copies the elements to the host in row-major order.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// assert_eq!(Device::auto()?.upload((&[1, 2, 3, 4], [2, 2]))?.to_vec()?, [1, 2, 3, 4]);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    pub fn to_vec(&self) -> Result<Vec<T>, Error> {
        self.read(0..self.len())
    }

    /// Like [`to_vec`](Self::to_vec), into memory that has room for exactly the elements. If the lengths differ or a
    /// call that the buffer came from failed, nothing is written.
    ///
    /// Numbers go straight there. Other elements are put together a few at a time.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let mut frame = [0; 4];
    /// Device::auto()?.upload(&[1, 2])?.copy_to(&mut frame[1..3])?;
    /// assert_eq!(frame, [0, 1, 2, 0]);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn copy_to(&self, destination: &mut [T]) -> Result<(), Error> {
        if destination.len() != self.len() {
            return Err(self.misfit(Site::here("copy_to"), &[destination.len()]));
        }
        match (self.fields()?, T::sole_field_mut(destination)) {
            ([field], Some(bytes)) => field.download(0, bytes).map_err(Error::from_runtime),
            _ => self.copy_in_pieces(destination.iter_mut()),
        }
    }

    pub(super) fn copy_in_pieces<'a>(&self, mut places: impl Iterator<Item = &'a mut T>) -> Result<(), Error> {
        self.wait()?;
        for start in (0..self.len()).step_by(PIECE) {
            let piece = self.read(start..self.len().min(start + PIECE))?;
            piece.into_iter().zip(&mut places).for_each(|(item, place)| *place = item);
        }
        Ok(())
    }

    pub(super) fn misfit(&self, Site { operation, at }: Site, destination: &[usize]) -> Error {
        let (shape, destination) = (self.shape.into(), destination.into());
        Error::DestinationMismatch { at: at.into(), operation: operation.into(), shape, destination }
    }

    /// The elements at these places in row-major order.
    pub(super) fn read(&self, places: Range<usize>) -> Result<Vec<T>, Error> {
        let mut fields = self.fields()?.iter();
        T::join_fields(places.len(), &mut |bytes| {
            let field = fields.next().expect("there is an array for each field");
            field.download(places.start, bytes).map_err(Error::from_runtime)
        })
    }
}

impl<T: Element> Buffer<T, 0> {
    /// Waits as [`wait`](Self::wait) does, and copies the one element to the host.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let xs = Device::auto()?.upload(&[3, 9, 4])?;
    /// assert_eq!(xs.eval(|xs| xs.max().to_tensor())?.to_scalar()?, 9);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    pub fn to_scalar(&self) -> Result<T, Error> {
        Ok(self.to_vec()?[0])
    }
}
