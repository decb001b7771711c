//! One field of an array, in host memory.

use crate::{Scalar, ScalarType};
use std::sync::Arc;

/// A flat sequence of scalars of one type. Clones share their bytes until one is changed.
#[derive(Clone, Debug, PartialEq)]
pub struct ArrayData {
    element: ScalarType,
    bytes: Arc<Vec<u8>>,
}

impl ArrayData {
    pub fn from_bytes(element: ScalarType, bytes: Vec<u8>) -> Self {
        assert!(bytes.len().is_multiple_of(element.size()), "{} bytes are no whole number of {element}", bytes.len());
        Self { element, bytes: Arc::new(bytes) }
    }

    pub fn from_scalars(element: ScalarType, values: impl IntoIterator<Item = Scalar>) -> Self {
        let bytes = values.into_iter().flat_map(|value| value.bits().to_le_bytes().into_iter().take(element.size()));
        Self::from_bytes(element, bytes.collect())
    }

    /// `len` zeros, or `None` if the memory cannot be had.
    pub fn zeros(element: ScalarType, len: usize) -> Option<Self> {
        let (mut bytes, size) = (Vec::new(), len.checked_mul(element.size())?);
        bytes.try_reserve_exact(size).ok()?;
        bytes.resize(size, 0);
        Some(Self::from_bytes(element, bytes))
    }

    pub fn element(&self) -> ScalarType {
        self.element
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn len(&self) -> usize {
        self.bytes.len() / self.element.size()
    }

    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    pub fn get(&self, position: usize) -> Scalar {
        Scalar::read(self.element, &self.bytes[position * self.element.size()..])
    }

    pub fn set(&mut self, position: usize, value: Scalar) {
        value.write(&mut Arc::make_mut(&mut self.bytes)[position * self.element.size()..]);
    }

    pub fn iter(&self) -> impl Iterator<Item = Scalar> {
        (0..self.len()).map(|position| self.get(position))
    }
}
