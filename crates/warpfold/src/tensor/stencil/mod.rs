//! Stencils: maps that read around their own index. They need no operation of their own, so they fuse like any map.

mod boundary;

pub use boundary::Boundary;

use super::nest::Axes;
use crate::index::saturate_id;
use crate::trace::{Handle, Site};
use crate::{Coordinates, Element, Exp, Lift, Tensor, Val, val};
use boundary::Place;
use std::{array::from_fn, cell::RefCell, collections::HashMap, fmt};

/// The places that a stencil has worked out, by axis and offset, each with a handle from the block that did so.
type Places = RefCell<HashMap<(usize, i64), (Handle, Place)>>;

/// The elements around one index of a [`stencil`](Tensor::stencil).
#[derive(Clone, Copy)]
pub struct Neighbours<'s, T: Element, const D: usize> {
    source: Tensor<T, D>,
    boundary: Boundary<'s, T, D>,
    index: Axes<D>,
    places: &'s Places,
}

impl<T: Element, const D: usize> Neighbours<'_, T, D> {
    /// The element at `offset` from the centre, or what the boundary puts there.
    ///
    /// Literal offsets are fastest, since neighbouring elements then share their reads. Staged ones let a loop walk a
    /// window that is very large, or whose radius is an argument.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let previous = Device::auto()?.compile(|xs: Vector<i32>| xs.stencil(Boundary::Clamp, |at| at.get(-1)))?;
    /// assert_eq!(previous.run(&[1, 2, 3])?.to_vec()?, [1, 1, 2]);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn get(self, offset: impl Coordinates<D>) -> Exp<T> {
        let site = Site::here("get");
        let (shape, literals) = (self.source.extents(site), Coordinates::literals(offset));
        let staged: Axes<D> = site.record(|trace| {
            let ids = Coordinates::axis_ids(offset, trace);
            let wide: Vec<_> = ids.into_iter().map(|id| saturate_id(trace, id)).collect();
            trace.assemble(&wide)
        });
        let places = from_fn(|axis| {
            let at = || self.index[axis] + staged[axis];
            match literals[axis] {
                Some(0) => Place::inside(self.index[axis]),
                Some(offset) => {
                    self.once(site, (axis, offset), || self.boundary.place(site, at(), val(offset < 0), shape[axis]))
                }
                None => self.boundary.place(site, at(), staged[axis].lt(0), shape[axis]),
            }
        });
        // The tensor is not empty, so the read needs no branch around it, and can be shared.
        let element = self.source.read_at(site, places);
        self.boundary.element(site, places, || element)
    }

    /// The element at the centre.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let rise = Device::auto()?.compile(|xs: Vector<i32>| xs.stencil(Boundary::Wrap, |at| at.get(1) - at.centre()))?;
    /// assert_eq!(rise.run(&[1, 4, 9])?.to_vec()?, [3, 5, -8]);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn centre(self) -> Exp<T> {
        self.source.read(Site::here("centre"), self.index)
    }

    /// The index of the centre.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let swap_pairs = Device::auto()?.compile(|xs: Vector<i32>| {
    ///     xs.stencil(Boundary::Clamp, |at| (at.index()[0] % 2).eq(0).select(at.get(1), at.get(-1)))
    /// })?;
    /// assert_eq!(swap_pairs.run(&[1, 2, 3, 4])?.to_vec()?, [2, 1, 4, 3]);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    pub fn index(self) -> [Val<i64>; D] {
        self.index
    }

    /// Works a place out once for all the reads in its row or column, so that a window costs its side, not its area.
    fn once(self, site: Site, key: (usize, i64), make: impl FnOnce() -> Place) -> Place {
        let known = self.places.borrow().get(&key).copied();
        if let Some((_, place)) = known.filter(|&(handle, _)| site.record(|trace| trace.is_visible(handle))) {
            return place;
        }
        let place = make();
        let handle = site.record(|trace| {
            let id = place.at.id(trace);
            trace.handle(id)
        });
        self.places.borrow_mut().insert(key, (handle, place));
        place
    }
}

impl<T: Element, const D: usize> fmt::Debug for Neighbours<'_, T, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Neighbours").field("source", &self.source).field("boundary", &self.boundary).finish()
    }
}

impl<T: Element, const D: usize> Tensor<T, D> {
    /// Applies `f` to the [`Neighbours`] of each element, keeping the shape. `boundary` says what lies outside.
    ///
    /// The window is whatever `f` reads, so it may have any form and radius, even one larger than the tensor. Maps
    /// before and after it are fused in, and elements away from the edges pay nothing for the boundary.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let laplace = Device::auto()?.compile(|m: Matrix<i32>| {
    ///     m.stencil(Boundary::constant(0), |at| {
    ///         at.get([-1, 0]) + at.get([1, 0]) + at.get([0, -1]) + at.get([0, 1]) - 4 * at.centre()
    ///     })
    /// })?;
    /// assert_eq!(laplace.run((&[0, 1, 0, 0, 0, 0], [2, 3]))?.to_vec()?, [1, -4, 1, 0, 1, 0]);
    ///
    /// let moving_sum = Device::auto()?.compile(|xs: Vector<i32>, radius: Val<i64>| {
    ///     xs.stencil(Boundary::Mirror, |at| for_loop(span(-radius, radius + 1), val(0), |k, sum| sum + at.get(k)))
    /// })?;
    /// assert_eq!(moving_sum.run(&[1, 10, 100], 4)?.to_vec()?, [243, 252, 342]);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn stencil<U: Lift>(
        self,
        boundary: Boundary<'_, T, D>,
        f: impl FnOnce(Neighbours<'_, T, D>) -> U,
    ) -> Tensor<U::Element, D> {
        let (site, places) = (Site::here("stencil"), Places::default());
        Tensor::from_fn(site, self.extents(site), |index| f(self.around(index, boundary, &places)).lift())
    }

    /// A [`stencil`](Self::stencil) over two tensors at once.
    ///
    /// Their shapes may differ: the result has the indices that both have, and each boundary applies at the edges of
    /// its own tensor. Equal shapes run a faster version.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let ahead = Device::auto()?.compile(|xs: Vector<i32>, ys: Vector<i32>| {
    ///     xs.stencil2(Boundary::Wrap, ys, Boundary::Wrap, |x, y| (x.get(1), y.get(1)))
    /// })?;
    /// assert_eq!(ahead.run(&[1, 2], &[10, 20, 30])?.to_vec()?, [(2, 20), (1, 30)]);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn stencil2<S: Element, U: Lift>(
        self,
        boundary: Boundary<'_, T, D>,
        other: Tensor<S, D>,
        other_boundary: Boundary<'_, S, D>,
        f: impl FnOnce(Neighbours<'_, T, D>, Neighbours<'_, S, D>) -> U,
    ) -> Tensor<U::Element, D> {
        let (site, places) = (Site::here("stencil2"), <[Places; 2]>::default());
        Tensor::from_fn(site, self.intersection(site, other), |index| {
            f(self.around(index, boundary, &places[0]), other.around(index, other_boundary, &places[1])).lift()
        })
    }

    fn around<'s>(self, index: Axes<D>, boundary: Boundary<'s, T, D>, places: &'s Places) -> Neighbours<'s, T, D> {
        Neighbours { source: self, boundary, index, places }
    }
}
