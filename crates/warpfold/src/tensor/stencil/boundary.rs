//! What lies outside a tensor.
//!
//! A place on an axis is written as "itself if it is in range, or else something more". The skeletons recognise that
//! test, and leave it out wherever it must hold.

use crate::control::branch;
use crate::tensor::nest::{self, Axes};
use crate::trace::Site;
use crate::{Coordinates, Element, Exp, Operand, Tensor, Val, val};
use std::{array::from_fn, fmt};
use warpfold_ir::{BinaryOp, CompareOp, FaultKind};

/// What a [`stencil`](Tensor::stencil) or [`pad`](Tensor::pad) finds outside a tensor, at any distance from it.
///
/// The examples show `[1, 2, 3]` with two more on each side.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub enum Boundary<'f, T: Element, const D: usize> {
    /// The nearest element: `1 1 | 1 2 3 | 3 3`.
    Clamp,
    /// A reflection that does not repeat the edge: `3 2 | 1 2 3 | 2 1`.
    Mirror,
    /// The other end: `2 3 | 1 2 3 | 1 2`.
    Wrap,
    /// One element everywhere. [`Boundary::constant`] also takes a literal.
    Constant(Exp<T>),
    /// What the function gives for the whole index. It is evaluated only where some axis is outside.
    Function(&'f dyn Fn([Val<i64>; D]) -> Exp<T>),
}

/// A place on one axis, which may lie outside it.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub at: Val<i64>,
    is_inside: Val<bool>,
    /// The index that stands for it, which is in bounds unless the axis is empty.
    source: Val<i64>,
}

impl Place {
    pub fn inside(at: Val<i64>) -> Self {
        Self { at, is_inside: val(true), source: at }
    }
}

impl<T: Element, const D: usize> Boundary<'_, T, D> {
    /// [`Boundary::Constant`], from an element that is staged or not.
    #[track_caller]
    pub fn constant(element: impl Operand<T>) -> Self {
        Self::Constant(element.lift())
    }

    /// `is_before` tells on which side `at` lies, if it is outside.
    pub(super) fn place(self, site: Site, at: Val<i64>, is_before: Val<bool>, extent: Val<i64>) -> Place {
        let is_inside = Val::apply(site, CompareOp::InRange, &[at, extent]);
        let modulo = |period: Val<i64>| {
            // As a `u64`, a distance is right even if a huge offset made the place wrap.
            let distance = is_before.select(-at, at).cast::<u64>();
            let rest = Val::apply::<u64>(site, BinaryOp::Rem, &[distance, period.cast()]).cast::<i64>();
            (is_before & rest.ne(0)).select(period - rest, rest)
        };
        let outside = || match self {
            Self::Mirror => {
                let period = 2 * (extent - 1);
                let phase = modulo(period);
                phase.lt(extent).select(phase, period - phase)
            }
            Self::Wrap => modulo(extent),
            // Where the element is replaced any will do, and a near one is in the cache.
            Self::Clamp | Self::Constant(_) | Self::Function(_) => is_before.select(val(0), extent - 1),
        };
        Place { at, is_inside, source: branch(site, is_inside, || at, outside) }
    }

    /// The element at `places`. `read` gives the tensor's own, and runs only if they are all inside or the boundary
    /// has no elements of its own.
    pub(super) fn element(self, site: Site, places: [Place; D], read: impl FnOnce() -> Exp<T>) -> Exp<T> {
        let is_inside = || places.iter().fold(val(true), |all, place| all & place.is_inside);
        match self {
            Self::Clamp | Self::Mirror | Self::Wrap => read(),
            Self::Constant(element) => branch(site, is_inside(), read, || element),
            Self::Function(outside) => branch(site, is_inside(), read, || outside(places.map(|place| place.at))),
        }
    }
}

impl<T: Element, const D: usize> fmt::Debug for Boundary<'_, T, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Clamp => "Clamp",
            Self::Mirror => "Mirror",
            Self::Wrap => "Wrap",
            Self::Constant(_) => "Constant(..)",
            Self::Function(_) => "Function(..)",
        })
    }
}

impl<T: Element, const D: usize> Tensor<T, D> {
    /// This tensor with `before` more entries at the start of each axis and `after` more at its end, which `boundary`
    /// fills. A function sees the indices of this tensor, so those before it are negative.
    ///
    /// A negative width is an [`Error::InvalidShape`](crate::Error::InvalidShape). An empty tensor has nothing to
    /// clamp, mirror or wrap, so that is an [`Error::Empty`](crate::Error::Empty) unless the result is empty too.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let pad = Device::auto()?.compile(|xs: Vector<i32>| {
    ///     (xs.pad(1, 2, Boundary::constant(0)), xs.pad(2, 2, Boundary::Mirror))
    /// })?;
    /// let (zeros, mirrored) = pad.run(&[1, 2, 3])?;
    /// assert_eq!((zeros.to_vec()?, mirrored.to_vec()?), (vec![0, 1, 2, 3, 0, 0], vec![3, 2, 1, 2, 3, 2, 1]));
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn pad(self, before: impl Coordinates<D>, after: impl Coordinates<D>, boundary: Boundary<'_, T, D>) -> Self {
        let site = Site::here("pad");
        let own = self.extents(site);
        let [before, after]: [Axes<D>; 2] =
            [nest::checked_shape(site, before), nest::checked_shape(site, after)].map(|ids| site.assemble(&ids));
        let shape: Axes<D> = from_fn(|axis| before[axis] + own[axis] + after[axis]);
        nest::checked_shape(site, shape);
        if matches!(boundary, Boundary::Clamp | Boundary::Mirror | Boundary::Wrap) {
            let is_empty = |shape: Axes<D>| shape.iter().fold(val(false), |any, extent| any | extent.eq(0));
            site.check(!is_empty(own) | is_empty(shape), FaultKind::Empty, own, ());
        }
        Self::from_fn(site, shape, |index| {
            let places = from_fn(|axis| {
                let at = index[axis] - before[axis];
                boundary.place(site, at, at.lt(0), own[axis])
            });
            boundary.element(site, places, || self.read_at(site, places))
        })
    }

    pub(super) fn read_at(self, site: Site, places: [Place; D]) -> Exp<T> {
        self.read(site, places.map(|place| place.source))
    }
}
