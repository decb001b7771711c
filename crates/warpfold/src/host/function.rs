//! Compiled programs, and the way from their flat results back to typed ones.

use super::argument::Call;
use crate::trace::{Site, Slot};
use crate::{Argument, Buffer, Device, Element, Error, Exp, Value};
use std::{fmt, marker::PhantomData};
use warpfold_ir::Scalar;
use warpfold_ir::interpret::Datum;
use warpfold_runtime::{Array, Executable};

/// A program compiled for one device, which runs at any size, from any thread.
///
/// `S` is its signature. Its `run` takes an [`Argument`] for each parameter, and gives plain values for scalar results
/// and [`Buffer`]s for tensors. When `run` returns it has finished with borrowed host data, but has waited only for
/// the scalars, so an error may instead come from reading a buffer.
///
/// ```
/// # use warpfold::prelude::*;
/// struct Scaler {
///     scale: Function<fn(Vector<f32>, Val<f32>) -> Vector<f32>>,
/// }
///
/// let scaler = Scaler { scale: Device::auto()?.compile(|xs: Vector<f32>, k: Val<f32>| xs * k)? };
/// assert_eq!(scaler.scale.run(&[1.0, 2.0], 3.0)?.to_vec()?, [3.0, 6.0]);
/// # Ok::<(), warpfold::Error>(())
/// ```
pub struct Function<S> {
    device: Device,
    executable: Executable,
    signature: PhantomData<S>,
}

impl<S> Function<S> {
    pub(super) fn new(device: Device, executable: Executable) -> Self {
        Self { device, executable, signature: PhantomData }
    }

    /// Tells which lines became which kernel, and why each array that is stored has to be. The text is for people, and
    /// may change.
    pub fn explain(&self) -> String {
        self.executable.explain()
    }

    #[track_caller]
    fn call<P: Value, R: Value>(&self, arguments: impl Argument<P>) -> Result<R::Output, Error> {
        let mut call = Call::new(Site::here("run"), self.device.engine());
        Argument::push_data(arguments, &mut call)?;
        let results = self.executable.run(call.data).map_err(Error::from_runtime)?;
        Ok(R::take_output(&mut Results::new(results)))
    }
}

macro_rules! run {
    ($($V:ident $_other:ident $name:ident $_field:tt),*) => {
        impl<$($V: Value,)* R: Value> Function<fn($($V),*) -> R> {
            /// Runs the program on one argument for each parameter.
            #[track_caller]
            #[allow(clippy::too_many_arguments, reason = "as many as the user's closure has")]
            pub fn run(&self, $($name: impl Argument<$V>),*) -> Result<R::Output, Error> {
                self.call::<($($V,)*), R>(($($name,)*))
            }
        }
    };
}

for_each_tuple!(run);

impl<S> Clone for Function<S> {
    fn clone(&self) -> Self {
        Self::new(self.device.clone(), self.executable.clone())
    }
}

impl<S> fmt::Debug for Function<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Function<{}> on {}", std::any::type_name::<S>(), self.device.name())
    }
}

/// The results of one call that are not yet taken, in the order of the program's slots.
pub struct Results(std::vec::IntoIter<Datum<Array>>);

impl Results {
    pub(super) fn new(data: Vec<Datum<Array>>) -> Self {
        Self(data.into_iter())
    }

    pub(crate) fn scalar(&mut self) -> Scalar {
        let Some(Datum::Scalar(scalar)) = self.0.next() else { unreachable!("the signature has a scalar here") };
        scalar
    }

    fn array(&mut self) -> Array {
        let Some(Datum::Array(array)) = self.0.next() else { unreachable!("the signature has an array here") };
        array
    }

    pub(crate) fn buffer<T: Element, const D: usize>(&mut self) -> Buffer<T, D> {
        let shape = std::array::from_fn(|_| self.scalar().int() as usize);
        Buffer::new(shape, Slot::of::<Exp<T>>().iter().map(|_| self.array()).collect())
    }
}
