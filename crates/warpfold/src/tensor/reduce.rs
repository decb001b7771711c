//! Operations that combine all the elements of a tensor into one.

use super::{Tensor, nest};
use crate::control::counted;
use crate::trace::Site;
use crate::{Element, Exp, Float, Number, Operand, Primitive, Val, Value, val};
use warpfold_ir::graph::{Combiner, Fold, Op};
use warpfold_ir::{BinaryOp, CompareOp, Fault, FaultKind};

impl<T: Element, const D: usize> Tensor<T, D> {
    /// Combines `init` and then all the elements, in row-major order, with `op`.
    ///
    /// `op` need not commute, but must be associative, or the result depends on how the device groups the work. Floats
    /// may round differently between devices for the same reason, but never between runs. `init` is used exactly
    /// once, on the left, so it need not be neutral; an empty tensor gives `init`.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let last_nonzero = Device::auto()?.compile(|xs: Vector<i32>| xs.reduce(-1, |a, b| b.ne(0).select(b, a)))?;
    /// assert_eq!((last_nonzero.run(&[3, 4, 0])?, last_nonzero.run(&[])?), (4, -1));
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn reduce<U: Operand<T>>(self, init: impl Operand<T>, op: impl FnOnce(Exp<T>, Exp<T>) -> U) -> Exp<T> {
        self.reduce_with(Site::here("reduce"), Some(init.lift()), false, op)
    }

    /// Like [`reduce`](Self::reduce), with the promise that `op` also commutes, which lets a device take the elements
    /// in the order that is fastest. If it does not commute, the result depends on the device.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let largest = Device::auto()?.compile(|xs: Vector<i32>| {
    ///     xs.reduce_commutative(0, |a, b| a.abs().max(b.abs()))
    /// })?;
    /// assert_eq!(largest.run(&[3, -7, 5])?, 7);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn reduce_commutative<U: Operand<T>>(
        self,
        init: impl Operand<T>,
        op: impl FnOnce(Exp<T>, Exp<T>) -> U,
    ) -> Exp<T> {
        self.reduce_with(Site::here("reduce_commutative"), Some(init.lift()), true, op)
    }

    /// Like [`reduce`](Self::reduce), with no initial value. An empty tensor is an
    /// [`Error::Empty`](crate::Error::Empty).
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let bounds = Device::auto()?.compile(|xs: Vector<i32>| {
    ///     xs.map(|x| (x, x)).reduce1(|a, b| (a.0.min(b.0), a.1.max(b.1)))
    /// })?;
    /// assert_eq!(bounds.run(&[3, -7, 5])?, (-7, 5));
    /// assert!(bounds.run(&[]).is_err());
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn reduce1<U: Operand<T>>(self, op: impl FnOnce(Exp<T>, Exp<T>) -> U) -> Exp<T> {
        let site = Site::here("reduce1");
        self.require_elements(site);
        self.reduce_with(site, None, false, op)
    }

    /// Whether some element passes `test`, which is false for an empty tensor. Any element may be tested.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let signs = Device::auto()?.compile(|xs: Vector<i32>| (xs.any(|x| x.lt(0)), xs.all(|x| x.lt(0))))?;
    /// assert_eq!((signs.run(&[1, -1])?, signs.run(&[])?), ((true, false), (false, true)));
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn any(self, test: impl FnOnce(Exp<T>) -> Val<bool>) -> Val<bool> {
        self.reduce_by(Site::here("any"), Some(false), BinaryOp::Or, test)
    }

    /// Whether every element passes `test`, which is true for an empty tensor. Any element may be tested.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let are_finite = Device::auto()?.compile(|xs: Vector<f32>| xs.all(|x| x.is_finite()))?;
    /// assert_eq!((are_finite.run(&[1.0, 2.0])?, are_finite.run(&[1.0, f32::NAN])?), (true, false));
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn all(self, test: impl FnOnce(Exp<T>) -> Val<bool>) -> Val<bool> {
        self.reduce_by(Site::here("all"), Some(true), BinaryOp::And, test)
    }

    /// How many elements pass `test`.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let lines = Device::auto()?.compile(|text: Vector<u8>| text.count_where(|c| c.eq(b'\n')))?;
    /// assert_eq!(lines.run("one\ntwo\n".as_bytes())?, 2);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn count_where(self, test: impl FnOnce(Exp<T>) -> Val<bool>) -> Val<i64> {
        self.count_at(Site::here("count_where"), test)
    }

    /// Passes a state through `step` with each element in turn, in row-major order.
    ///
    /// This is **sequential**, as in the rest of Rust: `step` obeys no law and the state is of any type, but one thread
    /// does all the steps. [`reduce`](Self::reduce) is the parallel form. An empty tensor gives `init`.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let parse = Device::auto()?.compile(|text: Vector<u8>| {
    ///     text.fold(val(0), |n, c| n * 10 + (c - b'0').cast::<i64>())
    /// })?;
    /// assert_eq!(parse.run(b"2048")?, 2048);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn fold<S: Value>(self, init: S, step: impl FnOnce(S, Exp<T>) -> S) -> S {
        let (site, flat) = (Site::here("fold"), self.flatten());
        let source = site.record(|trace| flat.parts(trace));
        counted(site, source.shape[0], init, |index, state| step(state, nest::load::<T>(site, &source, &[index])))
    }

    pub(super) fn count_at(self, site: Site, test: impl FnOnce(Exp<T>) -> Val<bool>) -> Val<i64> {
        self.reduce_by(site, Some(0), BinaryOp::Add, |element| test(element).convert(site))
    }

    pub(super) fn require_elements(self, site: Site) {
        site.record(|trace| {
            let (shape, zero) = (self.parts(trace).shape, trace.literal(0i64));
            let holds = trace.builder.all(CompareOp::Lt, &[zero; D], &shape);
            let (kind, origin) = (FaultKind::Empty, site.origin());
            trace.builder.check(holds, Fault { kind, origin, values: shape, against: Vec::new() });
        });
    }

    /// Reduces with the user's operator. With no elements and no initial value, it gives zeros.
    pub(super) fn reduce_with<U: Operand<T>>(
        self,
        site: Site,
        initial: Option<Exp<T>>,
        commutes: bool,
        op: impl FnOnce(Exp<T>, Exp<T>) -> U,
    ) -> Exp<T> {
        let combiner = nest::combiner::<T>(site, commutes, |a, b| op(a, b).lift());
        self.reduce_at::<T>(site, initial, combiner, |element| element)
    }

    /// Reduces with one of the Graph's own operations, all of which commute.
    pub(super) fn reduce_by<U: Primitive>(
        self,
        site: Site,
        initial: Option<U>,
        op: BinaryOp,
        item: impl FnOnce(Exp<T>) -> Val<U>,
    ) -> Val<U> {
        if initial.is_none() {
            self.require_elements(site);
        }
        if U::HALF.is_some() {
            // A running total in halves would soon stop growing.
            let combiner = nest::combiner::<f32>(site, true, |a, b| a.binary(site, op, b));
            let initial = initial.map(|initial| val(initial).convert(site));
            return self.reduce_at::<f32>(site, initial, combiner, |element| item(element).convert(site)).convert(site);
        }
        let combiner = nest::combiner::<U>(site, true, |a, b| a.binary(site, op, b));
        self.reduce_at::<U>(site, initial.map(val), combiner, item)
    }

    pub(super) fn reduce_at<U: Element>(
        self,
        site: Site,
        initial: Option<Exp<U>>,
        combiner: Combiner,
        item: impl FnOnce(Exp<T>) -> Exp<U>,
    ) -> Exp<U> {
        let source = site.record(|trace| self.parts(trace));
        let initial = initial.map(|initial| site.flatten(initial));
        let (mut nest, items) =
            nest::over(site, &source.shape, |index| site.call(|| item(nest::load::<T>(site, &source, index))));
        site.record(|trace| {
            let totals = trace.declare::<Exp<U>>();
            nest.fold = Some(Fold { items, initial, combiner, totals: totals.clone(), scan: None });
            trace.builder.push(Op::Nest(Box::new(nest)));
            trace.assemble(&totals)
        })
    }
}

impl<T: Number, const D: usize> Tensor<T, D> {
    /// The sum of all the elements, or 0 if there are none. It has their type, so integers wrap.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let summary = Device::auto()?.compile(|xs: Vector<i32>| (xs.sum(), xs.product(), xs.min(), xs.max()))?;
    /// assert_eq!(summary.run(&[2, 3, 4])?, (9, 24, 2, 4));
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn sum(self) -> Val<T> {
        self.reduce_by(Site::here("sum"), Some(T::ZERO), BinaryOp::Add, |element| element)
    }

    /// The product of all the elements, or 1 if there are none. It has their type, so integers wrap.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let factorial = Device::auto()?.compile(|n: Val<i64>| (Vector::range(n) + 1).product())?;
    /// assert_eq!(factorial.run(5)?, 120);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn product(self) -> Val<T> {
        self.reduce_by(Site::here("product"), Some(T::ONE), BinaryOp::Mul, |element| element)
    }

    /// The least element, by [`Val::min`], so NaN only if all are. An empty tensor is an
    /// [`Error::Empty`](crate::Error::Empty).
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let least = Device::auto()?.compile(|xs: Vector<f32>| xs.min())?;
    /// assert_eq!(least.run(&[2.0, f32::NAN, -1.0])?, -1.0);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn min(self) -> Val<T> {
        self.reduce_by(Site::here("min"), None, BinaryOp::Min, |element| element)
    }

    /// The greatest element, by [`Val::max`], so NaN only if all are. An empty tensor is an
    /// [`Error::Empty`](crate::Error::Empty).
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let greatest = Device::auto()?.compile(|xs: Vector<f32>| xs.max())?;
    /// assert_eq!(greatest.run(&[2.0, f32::NAN, -1.0])?, 2.0);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn max(self) -> Val<T> {
        self.reduce_by(Site::here("max"), None, BinaryOp::Max, |element| element)
    }
}

impl<T: Float, const D: usize> Tensor<T, D> {
    /// The [`sum`](Self::sum) over the number of elements, so NaN if there are none. Halves are divided in `f32`, and
    /// rounded after that.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let centred = Device::auto()?.compile(|xs: Vector<f32>| xs - xs.mean())?;
    /// assert_eq!(centred.run(&[1.0, 2.0, 6.0])?.to_vec()?, [-2.0, -1.0, 3.0]);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn mean(self) -> Val<T> {
        self.mean_at(Site::here("mean"))
    }

    pub(super) fn mean_at(self, site: Site) -> Val<T> {
        // The sum or the count could be too large for a half.
        if T::HALF.is_some() { self.mean_in::<f32>(site).convert(site) } else { self.mean_in(site) }
    }

    fn mean_in<U: Float>(self, site: Site) -> Val<U> {
        let sum = self.reduce_by(site, Some(U::ZERO), BinaryOp::Add, |element| element.convert(site));
        sum.binary(site, BinaryOp::Div, self.len().convert(site))
    }
}
