//! Calls a program whose signature is known only as data. Arguments and results are lists of leaves.

#![allow(missing_docs, reason = "only warpfold's own tools use it")]

use super::signature::Sealed;
use crate::{Device, Error, Function, Program, Signature};
use std::sync::Arc;
use warpfold_ir::interpret::Datum;
use warpfold_ir::signature::{self, HostValue, Leaf};
use warpfold_ir::{ArrayData, MAX_ELEMENTS, ScalarType};
use warpfold_runtime::{Arguments, Array};

/// Stands for any signature.
#[doc(hidden)]
pub enum Untyped {}

impl Signature for Untyped {}

impl Sealed for Untyped {
    fn describe() -> Option<signature::Signature> {
        None
    }
}

/// The arguments or the results of a call, on their device.
#[derive(Clone)]
pub struct Values {
    signature: Arc<signature::Signature>,
    side: Side,
    pub(super) data: Vec<Datum<Array>>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Side {
    Arguments,
    Results,
}

impl<S> Program<S> {
    #[doc(hidden)]
    pub fn untyped(&self) -> Program<Untyped> {
        Program::new(self.trace.clone(), self.signature.clone())
    }

    #[doc(hidden)]
    pub fn signature(&self) -> &signature::Signature {
        &self.signature
    }
}

#[doc(hidden)]
impl Device {
    /// Compiles as a device would that had been opened with these values of [`Config::tuning`](crate::Config::tuning).
    pub fn compile_forced(
        &self,
        program: &Program<Untyped>,
        values: &[(&str, i64)],
    ) -> Result<Function<Untyped>, Error> {
        let mut tuning = self.shared.backend.tuning().clone();
        values.iter().for_each(|&(name, value)| tuning.force(name, value));
        let executable = self.shared.backend.compile_under(&program.trace, &tuning).map_err(Error::from_runtime)?;
        Ok(Function::new(self.clone(), executable, program.clone()))
    }
}

#[doc(hidden)]
impl Function<Untyped> {
    /// Takes one value for each leaf of the parameters.
    pub fn upload(&self, values: &[HostValue]) -> Result<Values, Error> {
        let signature = self.program.signature.clone();
        let (leaves, mut data) = (signature.inputs(), Vec::new());
        check(&leaves, values).map_err(|reason| Error::InvalidArguments { reason })?;
        for (leaf, value) in leaves.iter().zip(values) {
            if leaf.extents.start == data.len() {
                data.extend(value.shape.iter().map(|&extent| Datum::Scalar((extent as i64).into())));
            }
            let upload = || self.device.engine().upload(value.data.element(), value.data.bytes());
            data.push(match leaf.is_tensor {
                true => Datum::Array(upload().map_err(Error::from_runtime)?),
                false => Datum::Scalar(value.data.get(0)),
            });
        }
        if data.len() != self.program.trace.params.len() {
            let reason = "a tensor whose elements have no fields has no data that could give its shape".into();
            return Err(Error::InvalidArguments { reason });
        }
        Ok(Values { signature, side: Side::Arguments, data })
    }

    pub fn run(&self, arguments: &Values) -> Result<Values, Error> {
        let signature = self.program.signature.clone();
        if arguments.side != Side::Arguments || arguments.signature != signature {
            return Err(Error::InvalidArguments { reason: format!("these are not arguments for `{signature}`") });
        }
        let mut given = Arguments::new(self.device.engine());
        arguments.data.iter().for_each(|datum| given.push(datum.clone()));
        let data = self.executable.run(given).map_err(Error::from_runtime)?;
        Ok(Values { signature, side: Side::Results, data })
    }
}

impl Values {
    /// Waits until they have been computed, and reports any check that failed.
    pub fn wait(&self) -> Result<(), Error> {
        let wait = |datum: &Datum<Array>| if let Datum::Array(array) = datum { array.wait() } else { Ok(()) };
        self.data.iter().try_for_each(wait).map_err(Error::from_runtime)
    }

    /// One value for each leaf.
    pub fn download(&self) -> Result<Vec<HostValue>, Error> {
        let extent = |datum: &Datum<Array>| match datum {
            Datum::Scalar(extent) => extent.int() as usize,
            Datum::Array(_) => unreachable!("the signature has an extent here"),
        };
        let download = |leaf: Leaf| {
            let (shape, stored) =
                (self.data[leaf.extents].iter().map(extent).collect::<Vec<_>>(), leaf.ty.element.stored());
            let data = match &self.data[leaf.slot] {
                Datum::Scalar(scalar) => ArrayData::from_scalars(stored, [*scalar]),
                Datum::Array(array) => {
                    let mut bytes = vec![0; size(&shape) * stored.size()];
                    array.download(0, &mut bytes).map_err(Error::from_runtime)?;
                    ArrayData::from_bytes(stored, bytes)
                }
            };
            Ok(HostValue { element: leaf.ty.element, shape, data })
        };
        self.wait()?;
        let leaves = if self.side == Side::Arguments { self.signature.inputs() } else { self.signature.outputs() };
        leaves.into_iter().map(download).collect()
    }
}

fn size(shape: &[usize]) -> usize {
    shape.iter().fold(1, |size, &extent| size.saturating_mul(extent))
}

/// Kernels trust the extents and the types, so anything wrong must stop here.
fn check(leaves: &[Leaf], values: &[HostValue]) -> Result<(), String> {
    if leaves.len() != values.len() {
        return Err(format!("{} values are needed, but {} were given", leaves.len(), values.len()));
    }
    for (place, (leaf, value @ HostValue { element, shape, data })) in leaves.iter().zip(values).enumerate() {
        let number = place + 1;
        if value.ty() != leaf.ty {
            return Err(format!("value {number} must have the type {}, but has {}", leaf.ty, value.ty()));
        }
        let fits = shape.iter().all(|&extent| extent as u64 <= MAX_ELEMENTS as u64) && size(shape) == data.len();
        let is_bool = data.element() == ScalarType::Bool;
        if !fits || data.element() != element.stored() || is_bool && data.bytes().iter().any(|&byte| byte > 1) {
            return Err(format!("the data of value {number} is no array of {element} with the shape {shape:?}"));
        }
        if place > 0 && leaves[place - 1].extents == leaf.extents && values[place - 1].shape != *shape {
            let other = &values[place - 1].shape;
            return Err(format!(
                "values {place} and {number} are fields of one tensor, but have the shapes {other:?} and {shape:?}"
            ));
        }
    }
    Ok(())
}
