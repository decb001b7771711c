//! One field of a buffer, as the typed surface holds it.

use crate::{Error, failure::Record, memory::Memory};
use std::sync::Arc;
use warpfold_ir::{ArrayData, ScalarType};

#[derive(Clone)]
pub struct Array(pub(crate) Contents);

#[derive(Clone)]
pub(crate) enum Contents {
    Interpreter(ArrayData),
    /// `failure` tells whether the calls that made the array went well, unless that was known when they returned.
    Device {
        memory: Arc<Memory>,
        failure: Option<Arc<Record>>,
    },
}

impl Array {
    pub fn element(&self) -> ScalarType {
        match &self.0 {
            Contents::Interpreter(data) => data.element(),
            Contents::Device { memory, .. } => memory.element,
        }
    }

    pub fn len(&self) -> usize {
        match &self.0 {
            Contents::Interpreter(data) => data.len(),
            Contents::Device { memory, .. } => memory.len,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Waits for the array, and reports a failure of any call that it came from.
    pub fn wait(&self) -> Result<(), Error> {
        match &self.0 {
            Contents::Interpreter(_) => Ok(()),
            Contents::Device { memory, failure } => {
                failure.iter().try_for_each(|record| record.settle())?;
                memory.wait()
            }
        }
    }

    /// Whether [`Array::wait`] could block or fail.
    pub(crate) fn may_be_pending(&self) -> bool {
        matches!(&self.0, Contents::Device { memory, failure } if failure.is_some() || !memory.device.is_synchronous)
    }

    /// Like [`Array::wait`], and fills `into` with the elements from `start` on.
    pub fn download(&self, start: usize, into: &mut [u8]) -> Result<(), Error> {
        let offset = start * self.element().size();
        match &self.0 {
            Contents::Interpreter(data) => into.copy_from_slice(&data.bytes()[offset..][..into.len()]),
            Contents::Device { memory, failure } => {
                failure.iter().try_for_each(|record| record.settle())?;
                memory.download(offset, into)?;
            }
        }
        Ok(())
    }
}
