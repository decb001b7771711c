//! Printing from a running program.

use super::Message;
use super::shown::when;
use crate::control::branch;
use crate::trace::Site;
use crate::{Element, Primitive, Tensor, Val, val};
use std::fmt::{self, Display};
use warpfold_ir::graph::Op;
use warpfold_ir::message::{Line, MAX_SHOWN};

/// The most elements of a tensor that `inspect` shows.
const MAX_INSPECTED: usize = 8;

/// Prints a line to standard error whenever a running program gets here, on any device. It takes what `format!` does.
///
/// Staged elements show the values that the device saw, as Rust would print them; other arguments are formatted once,
/// while tracing. An element with fields needs `{:?}`, and reads as a derived `Debug`. A message holds up to 64 staged
/// numbers.
///
/// - A closure prints once for each element, in the order of the elements, even if no result needs them. An operator
///   that prints is applied from left to right for the purpose, by one thread.
/// - A call shows at most 1000 lines, and then tells how many it dropped. Which elements they are of may vary.
/// - Nothing is printed after a check has failed.
/// - Printing changes no result. It is slow: what it needs may be computed twice, and the call waits for the device.
///
/// ```
/// # use warpfold::prelude::*;
/// let roots = Device::auto()?.compile(|xs: Vector<f32>| {
///     xs.enumerate().map(|(i, x)| {
///         debug_print!("element {i} is {x:.1}");
///         x.sqrt()
///     })
/// })?;
/// # let ((), lines) = warpfold::__private::capture(|| {
/// roots.run(&[4.0, -1.0]).unwrap();
/// // [src/main.rs:5:9] element 0 is 4.0
/// // [src/main.rs:5:9] element 1 is -1.0
/// # });
/// # assert!(lines[0].ends_with("] element 0 is 4.0") && lines[1].ends_with("] element 1 is -1.0"));
/// # Ok::<(), warpfold::Error>(())
/// ```
#[macro_export]
macro_rules! debug_print {
    ($($format:tt)+) => {
        $crate::__private::print($crate::__private::message!($($format)+))
    };
}

/// What [`debug_print!`] does with its message.
#[track_caller]
pub fn print(message: Message) {
    print_at(Site::here("debug_print"), message);
}

fn print_at(site: Site, message: Message) {
    let (template, values) = message.finish(site);
    site.record(|trace| {
        let line = Box::new(Line { origin: site.origin(), template, values });
        trace.builder.push(Op::Print { token: trace.builder.token(), line });
    });
}

impl<T: Primitive> Val<T> {
    /// Prints `label = value` as [`debug_print!`] does, and gives the value back.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let mean = Device::auto()?.compile(|xs: Vector<f32>| xs.sum().inspect("total") / xs.len().cast::<f32>())?;
    /// # let ((), lines) = warpfold::__private::capture(|| {
    /// assert_eq!(mean.run(&[1.0, 2.0]).unwrap(), 1.5); // [src/main.rs:3:62] total = 3.0
    /// # });
    /// # assert!(lines[0].ends_with("] total = 3.0"));
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn inspect(self, label: impl Display) -> Self {
        print_at(Site::here("inspect"), Message::new(format_args!("{label} = {self:?}")));
        self
    }
}

impl<T: Element, const D: usize> Tensor<T, D> {
    /// Prints the first elements and the shape on one line, as [`debug_print!`] does, and gives the tensor back.
    ///
    /// It shows up to eight elements, in row-major order; fewer if they have many fields.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let total = Device::auto()?.compile(|| Vector::range(10).map(|i| i * i).inspect("squares").sum())?;
    /// # let ((), lines) = warpfold::__private::capture(|| {
    /// assert_eq!(total.run().unwrap(), 285);
    /// // [src/main.rs:3:73] squares = [0, 1, 4, 9, 16, 25, 36, 49, ...], shape=[10]
    /// # });
    /// # assert!(lines[0].ends_with("] squares = [0, 1, 4, 9, 16, 25, 36, 49, ...], shape=[10]"));
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn inspect(self, label: impl Display) -> Self {
        let (site, shape, flat) = (Site::here("inspect"), self.shape(), self.flatten());
        // Each element takes a flag beside its fields, and so does the ellipsis.
        let most = MAX_INSPECTED.min((MAX_SHOWN - D - 1) / (T::layout().width() + 1)) as i64;
        let has = |position: i64| flat.len().gt(position);
        let element = |position| {
            let is_there = has(position);
            (is_there, branch(site, is_there, || flat.read(site, [val(position)]), || val(T::BLANK)))
        };
        let (first, has_more): (Vec<_>, _) = ((0..most).map(element).collect(), has(most));
        let elements = fmt::from_fn(|f| {
            let mut comma = "";
            for &(is_there, element) in &first {
                when(is_there, f, |f| write!(f, "{comma}{:?}", super::Shown::new(&element).in_message()))?;
                comma = ", ";
            }
            when(has_more, f, |f| write!(f, "{comma}..."))
        });
        print_at(site, Message::new(format_args!("{label} = [{elements}], shape={shape:?}")));
        self
    }
}
