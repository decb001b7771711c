//! The code that a function has been compiled to.

use crate::Function;
use std::fmt;

/// The text that is generated for one kernel. It prints as that text, which is for people, and may change.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct KernelSource {
    /// As [`Function::explain`] and a [`Profile`](crate::Profile) give it. Several kernels may have one name.
    pub name: String,
    /// A whole translation unit: C for the CPU, and CUDA C++ for a GPU or the simulator.
    pub text: String,
}

impl fmt::Display for KernelSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl<S> Function<S> {
    /// The source of every version of every step, in order. It compiles nothing. The interpreter has none.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let total = Device::simulator()?.compile(|xs: Vector<i32>| xs.sum())?;
    /// assert!(total.sources()[0].text.contains("__global__ void reduce("));
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    pub fn sources(&self) -> Vec<KernelSource> {
        self.executable.sources().into_iter().map(|(name, text)| KernelSource { name: name.into(), text }).collect()
    }
}
