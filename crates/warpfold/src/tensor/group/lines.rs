//! The lines of a tensor along one axis.

use crate::tensor::scan::{Side, Start};
use crate::tensor::{nest, stack};
use crate::trace::{Parts, Site};
use crate::{Element, Exp, Matrix, Stack, Tensor, Val, Vector};
use warpfold_ir::BinaryOp;

/// The lines along one of a tensor's `D` axes, each a vector. There is one for each index of the other `E` axes.
///
/// [`rows`](Matrix::rows), [`columns`](Matrix::columns) and [`along`](Matrix::along) give them. A reduction drops the
/// axis, and a scan keeps it. Nothing is transposed in memory, and lines may be as few or as short as they like.
///
/// ```
/// # use warpfold::prelude::*;
/// let totals = Device::auto()?.compile(|m: Matrix<i32>| (m.rows().sum(), m.columns().scan(|a, b| a + b)))?;
/// let (sums, running) = totals.run((&[1, 2, 3, 4, 5, 6], [2, 3]))?;
/// assert_eq!((sums.to_vec()?, running.to_vec()?), (vec![6, 15], vec![1, 2, 3, 5, 7, 9]));
/// # Ok::<(), warpfold::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Lines<T, const D: usize, const E: usize> {
    source: Tensor<T, D>,
    axis: usize,
}

macro_rules! along {
    ($($rank:literal $({ $(#[$along:meta])* along, $(#[$rows:meta])* rows })?)*) => {$(
        impl<T: Element> Tensor<T, $rank> {
            /// The [`Lines`] that run along `axis`. One that does not exist is an
            /// [`Error::InvalidAxis`](crate::Error::InvalidAxis).
            $($(#[$along])*)?
            #[track_caller]
            pub fn along(self, axis: usize) -> Lines<T, $rank, { $rank - 1 }> {
                Lines { source: self, axis: if Site::here("along").admit_axes(&[axis], $rank) { axis } else { 0 } }
            }

            /// The [`Lines`] that run along the last axis.
            $($(#[$rows])*)?
            pub fn rows(self) -> Lines<T, $rank, { $rank - 1 }> {
                Lines { source: self, axis: $rank - 1 }
            }
        }
    )*};
}

along! {
    1
    2 {
        ///
        /// ```
        /// # use warpfold::prelude::*;
        /// let totals = Device::auto()?.compile(|m: Matrix<i32>| m.along(0).sum())?;
        /// assert_eq!(totals.run((&[1, 2, 3, 4, 5, 6], [2, 3]))?.to_vec()?, [5, 7, 9]);
        /// # Ok::<(), warpfold::Error>(())
        /// ```
        along,
        ///
        /// ```
        /// # use warpfold::prelude::*;
        /// let totals = Device::auto()?.compile(|m: Matrix<i32>| m.rows().sum())?;
        /// assert_eq!(totals.run((&[1, 2, 3, 4, 5, 6], [2, 3]))?.to_vec()?, [6, 15]);
        /// # Ok::<(), warpfold::Error>(())
        /// ```
        rows
    }
    3 4 5 6
}

impl<T: Element> Matrix<T> {
    /// The [`Lines`] that run along the first axis.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let totals = Device::auto()?.compile(|m: Matrix<i32>| m.columns().sum())?;
    /// assert_eq!(totals.run((&[1, 2, 3, 4, 5, 6], [2, 3]))?.to_vec()?, [5, 7, 9]);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    pub fn columns(self) -> Lines<T, 2, 1> {
        Lines { source: self, axis: 0 }
    }
}

impl<T: Element, const D: usize, const E: usize> Lines<T, D, E> {
    /// Applies `f` to each line, and [`stack`](crate::stack)s what it gives. A tensor's axes take the place of the
    /// line's own, so `m.columns().map(|c| c)` is `m`.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let shares = Device::auto()?.compile(|m: Matrix<f32>| m.rows().map(|row| row / row.sum()))?;
    /// assert_eq!(shares.run((&[1.0, 3.0, 2.0, 2.0], [2, 2]))?.to_vec()?, [0.25, 0.75, 0.5, 0.5]);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn map<R: Stack<E>>(self, f: impl FnOnce(Vector<T>) -> R) -> R::Stacked {
        let site = Site::here("map");
        let stacked = stack::stack_parts(site, &nest::checked_shape(site, self.others(site)), |index| {
            f(self.line(site, site.assemble(index)))
        });
        stack::assemble(site, &stacked.into_iter().map(|parts| self.restore_axis(site, parts)).collect::<Vec<_>>())
    }

    /// The elements that pass `test`, line after line, and how many each line has.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let evens = Device::auto()?.compile(|m: Matrix<i32>| m.rows().filter(|x| (x % 2).eq(0)))?;
    /// let (kept, counts) = evens.run((&[1, 2, 4, 6], [2, 2]))?;
    /// assert_eq!((kept.to_vec()?, counts.to_vec()?), (vec![2, 4, 6], vec![1, 2]));
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn filter(self, test: impl FnOnce(Exp<T>) -> Val<bool>) -> (Vector<T>, Tensor<i64, E>) {
        let site = Site::here("filter");
        let rows = self.as_rows(site);
        let passes = rows.map_at::<bool>(site, test);
        (
            rows.zip_at(site, passes).filter_at(site, |(element, passes)| passes.then_some(element)),
            self.count(site, passes),
        )
    }

    /// The extents of the other axes.
    pub(crate) fn others(self, site: Site) -> [Val<i64>; E] {
        let shape = self.source.extents(site);
        std::array::from_fn(|axis| shape[axis + usize::from(axis >= self.axis)])
    }

    /// The index of the element at `position` of a line.
    fn index(self, line: [Val<i64>; E], position: Val<i64>) -> [Val<i64>; D] {
        std::array::from_fn(
            |axis| if axis == self.axis { position } else { line[axis - usize::from(axis > self.axis)] },
        )
    }

    pub(crate) fn line(self, site: Site, line: [Val<i64>; E]) -> Vector<T> {
        let len = self.source.extents(site)[self.axis];
        Vector::from_fn(site, [len], |[position]| self.source.read(site, self.index(line, position)))
    }

    /// A row for each line.
    pub(super) fn as_rows(self, site: Site) -> Matrix<T> {
        let (others, len) = (self.others(site), self.source.extents(site)[self.axis]);
        let shape = std::array::from_fn(|axis| others.get(axis).copied().unwrap_or(len));
        let moved = Tensor::<T, D>::from_fn(site, shape, |index| {
            self.source.read(site, self.index(std::array::from_fn(|axis| index[axis]), index[E]))
        });
        let lines = Tensor::<(), E>::generate_at(site, others, |_| ()).len();
        moved.with_shape(site, [lines, len])
    }

    /// How many `flags` are set in each row, in the shape of the lines.
    pub(super) fn count(self, site: Site, flags: Matrix<bool>) -> Tensor<i64, E> {
        let counts = flags.map_at::<i64>(site, Val::cast).rows().each_by(site, Some(0), BinaryOp::Add);
        counts.with_shape(site, self.others(site))
    }

    /// Moves the axes that follow the lines' own to where this axis was.
    fn restore_axis(self, site: Site, stacked: Parts) -> Parts {
        let added = stacked.shape.len() - E;
        if added == 0 || self.axis == E {
            return stacked;
        }
        let mut shape = stacked.shape.clone();
        shape[self.axis..].rotate_right(added);
        nest::rearrange(site, &stacked, shape, |index| {
            let mut index = index.to_vec();
            index[self.axis..].rotate_left(added);
            index
        })
    }

    pub(super) fn each<U: Element>(self, site: Site, f: impl FnOnce(Vector<T>) -> Exp<U>) -> Tensor<U, E> {
        // With no elements, the other extents may multiply to more than a shape can hold.
        Tensor::generate_at(site, self.others(site), |line| f(self.line(site, line)))
    }

    pub(super) fn scan_each(
        self,
        site: Site,
        side: Side,
        start: Start<Exp<T>>,
        op: impl FnOnce(Exp<T>, Exp<T>) -> Exp<T>,
    ) -> Tensor<T, D> {
        self.source.scan_along(site, self.axis, side, start, op)
    }
}
