//! Foreign functions on tensors.
//!
//! The fallback is traced where the function is called, so the results' shapes, and the checks that lead to them, are
//! ordinary operations of the program. Where the callback is used, pruning leaves no more of the fallback than those.

use super::{Call, Failure};
use crate::Value;
use crate::trace::{Id, Site, Slot, Trace};
use crate::value::Stage;
use cudarc::driver::CudaStream;
use std::{fmt, marker::PhantomData, sync::Arc};
use warpfold_ir::foreign::{self, Forms, Frame, Input, Language, Output, Routine};
use warpfold_ir::graph::{Nest, Op, Store, Type};

/// A fallback, from the flattened arguments to the flattened results.
type Flat = Arc<dyn Fn(Site, &[Id]) -> Vec<Id> + Send + Sync>;

/// A function on tensors that a Rust callback computes. `S` is its signature, such as `fn(Matrix<f32>) -> Vector<f32>`.
///
/// Its fallback serves a device that it has no callback for, the interpreter, the simulator, and calls inside the closure
/// of an array operation. The fallback also gives the shapes of the results. A check that it makes for each element goes
/// with the elements, so a callback must itself refuse shapes that do not fit.
///
/// The callback runs on the thread that runs the program, but not if its results are empty or unused, or a check has
/// failed. Its error or panic ends the run with [`Error::Foreign`](crate::Error::Foreign).
///
/// ```
/// # use warpfold::prelude::*;
/// use warpfold::foreign::ArrayFn;
///
/// let sort = ArrayFn::new("sort", |xs: Vector<i32>| xs.sort());
/// // SAFETY: it writes all of its result and nothing else, and gives what the fallback does.
/// let sort = unsafe {
///     sort.cpu(|call| {
///         let ((xs, [len]), (sorted, _)) = (call.input::<i32, 1>(0)?, call.output::<i32, 1>(0)?);
///         sorted.copy_from(xs, len);
///         std::slice::from_raw_parts_mut(sorted, len).sort_unstable();
///         Ok(())
///     })
/// };
/// assert_eq!(Device::auto()?.eval(&[3, 1, 2], |xs| sort.call(xs * 2) + 1)?.to_vec()?, [3, 5, 7]);
/// # Ok::<(), warpfold::Error>(())
/// ```
pub struct ArrayFn<S> {
    routine: Arc<Routine>,
    fallback: Flat,
    signature: PhantomData<S>,
}

/// A closure or function that takes up to 12 [`Value`]s and returns one, and that can be kept and called again. This
/// trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be the fallback of an `ArrayFn`",
    note = "give each parameter a staged type, as in `|xs: Vector<f32>, k: Val<f32>|`, and `move` what it captures"
)]
pub trait Fallback<S> {
    #[doc(hidden)]
    fn flatten(fallback: Self) -> Flat;
}

impl<S> ArrayFn<S> {
    /// A function that is only its fallback so far. Messages call it `name`.
    pub fn new(name: &str, fallback: impl Fallback<S>) -> Self {
        let routine = Arc::new(Routine { name: name.into(), callbacks: Forms::NONE });
        Self { routine, fallback: Fallback::flatten(fallback), signature: PhantomData }
    }

    /// Has a GPU use `callback`, which submits its work to the stream that it is given, and need not wait for it.
    ///
    /// The GPU's primary context is current. The stream may differ from call to call. The example `cublas` has such a
    /// callback.
    ///
    /// # Safety
    ///
    /// The callback touches the [`Call`]'s arrays only in the order of the stream, and only within their shapes. It writes
    /// no input. Unless it fails, it writes each element of each output, with what the fallback gives; only floats may
    /// differ.
    #[must_use]
    pub unsafe fn cuda(
        self,
        callback: impl Fn(&Call, &Arc<CudaStream>) -> Result<(), Failure> + Send + Sync + 'static,
    ) -> Self {
        self.with(Language::Cuda, move |frame| {
            callback(&Call(frame), frame.stream.and_then(|stream| stream.downcast_ref()).expect("a GPU has streams"))
        })
    }

    /// Has the CPU use `callback`, which has finished its work when it returns.
    ///
    /// # Safety
    ///
    /// As for [`cuda`](Self::cuda), and it touches no array once it has returned.
    #[must_use]
    pub unsafe fn cpu(self, callback: impl Fn(&Call) -> Result<(), Failure> + Send + Sync + 'static) -> Self {
        self.with(Language::C, move |frame| callback(&Call(frame)))
    }

    fn with(
        self,
        language: Language,
        callback: impl Fn(&Frame) -> Result<(), Failure> + Send + Sync + 'static,
    ) -> Self {
        let mut callbacks = self.routine.callbacks.clone();
        callbacks.set(language, Arc::new(move |frame: &Frame| callback(frame).map_err(|failure| failure.to_string())));
        Self { routine: Arc::new(Routine { name: self.routine.name.clone(), callbacks }), ..self }
    }

    fn apply<P: Value, R: Value>(&self, site: Site, arguments: P) -> R {
        let arguments = site.flatten(arguments);
        let mut results = (self.fallback)(site, &arguments);
        site.record(|trace| {
            let inputs = fields(&Slot::of::<P>(), &arguments).into_iter().map(|(_, input)| input).collect();
            record(trace, site, &self.routine, inputs, &Slot::of::<R>(), &mut results);
            trace.assemble(&results)
        })
    }
}

/// Each scalar and each array among `ids`, with its position there.
fn fields(slots: &[Slot], ids: &[Id]) -> Vec<(usize, Input)> {
    let (mut extents, mut fields) = (Vec::new(), Vec::new());
    for (position, (&slot, &value)) in slots.iter().zip(ids).enumerate() {
        match slot {
            Slot::Extent => extents.push(value),
            Slot::Scalar(_) => fields.push((position, Input { value, shape: Vec::new() })),
            Slot::Array(_, rank) => {
                fields.push((position, Input { value, shape: extents[extents.len() - rank..].into() }))
            }
        }
    }
    fields
}

/// Adds a call, and puts what it makes in the place of the fallback's `results`.
fn record(
    trace: &mut Trace,
    site: Site,
    routine: &Arc<Routine>,
    inputs: Vec<Input>,
    slots: &[Slot],
    results: &mut [Id],
) {
    let (token, fields) = (trace.builder.token(), fields(slots, results));
    let mut outputs = Vec::new();
    for (_, Input { value, shape }) in &fields {
        let fallback = if trace.builder.types.is_array(*value) { *value } else { store_scalar(trace, site, *value) };
        outputs.push(Output {
            result: trace.builder.types.like(fallback),
            shape: shape.clone(),
            fallback: Some(fallback),
        });
    }
    if outputs.is_empty() {
        return;
    }
    let arrays: Vec<_> = outputs.iter().map(|output| output.result).collect();
    let call = foreign::Call { origin: site.origin(), token, routine: routine.clone(), inputs, outputs };
    trace.builder.push(Op::Foreign(Box::new(call)));
    for ((position, _), array) in fields.into_iter().zip(arrays) {
        let is_scalar = matches!(slots[position], Slot::Scalar(_));
        results[position] = if is_scalar { trace.builder.load(array, &[], &[], token) } else { array };
    }
}

/// An array of rank 0 that holds `value`.
fn store_scalar(trace: &mut Trace, site: Site, value: Id) -> Id {
    let builder = &mut trace.builder;
    let (token, result) = (builder.token(), builder.types.add(Type::Array(builder.types.element(value))));
    builder.open();
    let nest = Nest::new(vec![site.origin()], token, Vec::new(), Vec::new(), builder.close());
    builder.push(Op::Nest(Box::new(Nest { stores: vec![Store { result, index: Vec::new(), value }], ..nest })));
    result
}

macro_rules! call {
    ($($V:ident $_other:ident $name:ident $_field:tt),*) => {
        impl<Closure, $($V: Value,)* R: Value> Fallback<fn($($V),*) -> R> for Closure
        where
            Closure: Fn($($V),*) -> R + Send + Sync + 'static,
        {
            fn flatten(closure: Self) -> Flat {
                Arc::new(move |site, arguments| {
                    let ($($name,)*): ($($V,)*) = site.assemble(arguments);
                    site.call(|| closure($($name),*))
                })
            }
        }

        impl<$($V: Value,)* R: Value> ArrayFn<fn($($V),*) -> R> {
            /// Applies the function, to tensors and elements. [`ArrayFn`] has an example.
            #[track_caller]
            #[allow(clippy::too_many_arguments, reason = "as many as the user's closure has")]
            pub fn call(&self, $($name: impl Stage<Staged = $V>),*) -> R {
                self.apply(Site::here("call"), ($(Stage::stage($name),)*))
            }
        }
    };
}

for_each_tuple!(call);

impl<S> Clone for ArrayFn<S> {
    fn clone(&self) -> Self {
        Self { routine: self.routine.clone(), fallback: self.fallback.clone(), signature: PhantomData }
    }
}

impl<S> fmt::Debug for ArrayFn<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ArrayFn").field(&self.routine.name).finish()
    }
}
