//! One call: its arguments, flattened, and the way from its flat results back to typed ones.

use super::{buffer::Loss, split::Streamed};
use crate::element::split_checked;
use crate::trace::{Site, Slot};
use crate::{Argument, Buffer, Device, Element, Error, Exp, Value};
use std::{borrow::Cow, sync::Arc};
use warpfold_ir::interpret::Datum;
use warpfold_ir::{MAX_ELEMENTS, Scalar};
use warpfold_runtime::{Arguments, Array, Executable};

/// The arguments of one call so far, in the order of the program's slots. They may borrow host data for `'a`.
pub struct Call<'a> {
    pub(super) site: Site,
    pub(super) device: &'a Device,
    pub(super) arguments: Arguments<'a>,
    pub(super) streamed: Option<Box<Streamed<'a>>>,
}

impl<'a> Call<'a> {
    pub(super) fn new(site: Site, device: &'a Device) -> Self {
        Self { site, device, arguments: Arguments::new(device.engine()), streamed: None }
    }

    /// The data of one argument, which borrow nothing.
    pub(super) fn flatten<V: Value>(
        site: Site,
        device: &Device,
        mut argument: impl Argument<V>,
    ) -> Result<Vec<Datum<Array>>, Error> {
        let mut call = Call::new(site, device);
        Argument::push_data(&mut argument, &mut call)?;
        call.arguments.into_owned().map_err(Error::from_runtime)
    }

    pub(super) fn run<R: Value>(self, executable: &Executable) -> Result<R::Output, Error> {
        let results = executable.run(self.arguments).map_err(Error::from_runtime)?;
        Ok(R::take_output(&mut Results::new(self.device, results)))
    }

    /// Adds an argument that will not live as long as the call.
    pub(crate) fn temporary<V: Value>(&mut self, argument: impl Argument<V>) -> Result<(), Error> {
        Self::flatten(self.site, self.device, argument)?.into_iter().for_each(|datum| self.arguments.push(datum));
        Ok(())
    }

    /// Adds a scalar for each field of `element`.
    pub(crate) fn element<T: Element>(&mut self, element: T) -> Result<(), Error> {
        split_checked(&[element], &mut |ty, bytes| {
            self.arguments.push(Datum::Scalar(Scalar::read(ty, bytes)));
            Ok(())
        })
    }

    /// Adds a tensor, which the device reads where it lies if it can.
    pub(super) fn lend<T: Element>(&mut self, items: &'a [T], shape: &[usize]) -> Result<(), Error> {
        if self.is_large() {
            return self.slice(Cow::Borrowed(items), shape);
        }
        let Some((ty, bytes)) = T::sole_field(items) else { return self.upload(items, shape) };
        self.check_size(items.len(), shape)?;
        // Kernels trust the extents and the types, so a wrong `Element` implementation must stop here.
        let is_whole = Slot::of::<Exp<T>>() == [Slot::Scalar(ty)] && bytes.len() == items.len() * ty.size();
        assert!(is_whole, "the one field has a value for each element");
        self.extents(shape);
        self.arguments.lend(ty, bytes).map_err(Error::from_runtime)
    }

    /// Adds a copy of a tensor.
    pub(super) fn upload<T: Element>(&mut self, items: &[T], shape: &[usize]) -> Result<(), Error> {
        if self.is_large() {
            return self.slice(Cow::Owned(items.to_vec()), shape);
        }
        self.check_size(items.len(), shape)?;
        self.extents(shape);
        split_checked(items, &mut |ty, bytes| {
            self.arguments.push(Datum::Array(self.device.engine().upload(ty, bytes).map_err(Error::from_runtime)?));
            Ok(())
        })
    }

    /// Adds a tensor that is on the device already.
    pub(super) fn buffer(&mut self, shape: &[usize], fields: impl IntoIterator<Item = Array>) {
        self.extents(shape);
        fields.into_iter().for_each(|field| self.arguments.push(Datum::Array(field)));
    }

    pub(super) fn extents(&mut self, shape: &[usize]) {
        shape.iter().for_each(|&extent| self.arguments.push(Datum::Scalar((extent as i64).into())));
    }

    /// The number of elements, if a tensor can have this shape.
    pub(super) fn check_shape(&self, shape: &[usize]) -> Result<usize, Error> {
        let size = shape.iter().fold(1, |size: usize, &extent| size.saturating_mul(extent));
        let is_valid = shape.iter().chain([&size]).all(|&count| count as u64 <= MAX_ELEMENTS as u64);
        if is_valid { Ok(size) } else { Err(invalid_shape(self.site, shape)) }
    }

    pub(super) fn check_size(&self, len: usize, shape: &[usize]) -> Result<(), Error> {
        if self.check_shape(shape)? == len {
            return Ok(());
        }
        let (from, to) = (vec![len as i64], shape.iter().map(|&extent| extent as i64).collect());
        Err(Error::SizeMismatch { at: self.site.at.into(), operation: self.site.operation.into(), from, to })
    }

    pub(super) fn check_owner(&self, fields: &[Array]) -> Result<(), Error> {
        let owned = fields.iter().all(|field| self.device.engine().owns(field));
        if owned { Ok(()) } else { Err(Error::WrongDevice { at: self.site.at.into() }) }
    }
}

pub(super) fn invalid_shape(Site { operation, at }: Site, shape: &[usize]) -> Error {
    let shape = shape.iter().map(|&extent| extent as i128).collect();
    Error::InvalidShape { at: at.into(), operation: operation.into(), shape }
}

/// The results of one call that are not yet taken, in the order of the program's slots.
pub struct Results<'a> {
    device: &'a Device,
    data: std::vec::IntoIter<Datum<Array>>,
    /// If this is set, there are only the scalars and the extents.
    loss: Option<Loss>,
}

impl<'a> Results<'a> {
    pub(super) fn new(device: &'a Device, data: Vec<Datum<Array>>) -> Self {
        Self { device, data: data.into_iter(), loss: None }
    }

    /// Results whose buffers have their shapes, but no elements.
    pub(super) fn lost(device: &'a Device, scalars: Vec<Datum<Array>>, loss: Loss) -> Self {
        Self { loss: Some(loss), ..Self::new(device, scalars) }
    }

    pub(crate) fn scalar(&mut self) -> Scalar {
        let Some(Datum::Scalar(scalar)) = self.data.next() else { unreachable!("the signature has a scalar here") };
        scalar
    }

    /// A split call leaves a scalar in place of each array that went to a destination.
    fn arrays(&mut self, count: usize) -> Result<Vec<Array>, Loss> {
        let array = |datum| if let Datum::Array(array) = datum { Some(array) } else { None };
        let arrays: Vec<_> = self.data.by_ref().take(count).filter_map(array).collect();
        if arrays.len() == count {
            return Ok(arrays);
        }
        let reason = "this buffer has only its shape: its elements went to the destination that `output` was given";
        Err(Loss::Failed(Arc::new(Error::InvalidArguments { reason: reason.into() })))
    }

    pub(crate) fn buffer<T: Element, const D: usize>(&mut self) -> Buffer<T, D> {
        let shape = std::array::from_fn(|_| self.scalar().int() as usize);
        let fields = match &self.loss {
            Some(loss) => Err(loss.clone()),
            None => self.arrays(Slot::of::<Exp<T>>().len()),
        };
        Buffer::new(self.device.clone(), shape, fields)
    }
}
