//! Operations that replace a part of a tensor. No two elements go to one place, so each field is scattered on its own.

use super::view::Cut;
use super::{Matrix, Tensor, Vector, nest};
use crate::trace::{Id, Parts, Site};
use crate::{AnyInteger, Coordinates, Element, Operand, Slices};
use warpfold_ir::graph::{Nest, Op, Scatter};

impl<T: Element, const D: usize> Tensor<T, D> {
    /// This tensor, with `element` at `index`. An index outside the shape is an
    /// [`Error::OutOfBounds`](crate::Error::OutOfBounds).
    ///
    /// If nothing needs the old tensor once the new one exists, as with the state of a loop or a buffer that was passed
    /// by value, this costs one write. Otherwise the tensor is copied first.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let swap = Device::auto()?.compile(|xs: Vector<char>, i: Val<i64>, j: Val<i64>| {
    ///     xs.with(i, xs.get(j)).with(j, xs.get(i))
    /// })?;
    /// assert_eq!(swap.run(&['a', 'b', 'c'], 0, 2)?.to_vec()?, ['c', 'b', 'a']);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn with(self, index: impl Coordinates<D>, element: impl Operand<T>) -> Self {
        self.with_at(Site::here("with"), index, element)
    }

    pub(crate) fn with_at(self, site: Site, index: impl Coordinates<D>, element: impl Operand<T>) -> Self {
        let (index, token) = site.record(|trace| {
            let (shape, index) = (self.parts(trace).shape, Coordinates::axis_ids(index, trace));
            trace.builder.check_index(&index, &shape, None, site.origin())
        });
        let values = site.flatten(element.lift());
        self.write(site, nest::over(site, &[], |_| ()).0, token, &index, &values)
    }

    /// This tensor, with `values` in the part that [`slice`](Self::slice) would give for `slices`.
    ///
    /// The slices are checked as they are there, and `values` of another shape are an
    /// [`Error::ShapeMismatch`](crate::Error::ShapeMismatch). `values` may be computed from this tensor, and see it as
    /// it was. As with [`with`](Self::with), only the part is written if the old tensor is not needed again.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let shift = Device::auto()?.compile(|xs: Vector<i32>| xs.with_slice(1..4, xs.slice(..3)))?;
    /// assert_eq!(shift.run(&[1, 2, 3, 4, 5])?.to_vec()?, [1, 1, 2, 3, 5]);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn with_slice<const E: usize>(self, slices: impl Slices<D, E>, values: Tensor<T, E>) -> Self {
        self.with_slice_at(Site::here("with_slice"), slices, values)
    }

    pub(crate) fn with_slice_at<const E: usize>(
        self,
        site: Site,
        slices: impl Slices<D, E>,
        values: Tensor<T, E>,
    ) -> Self {
        let cuts = Slices::cuts(slices, site, self.extents(site));
        let (shape, given) = (site.flatten(Cut::shape::<E>(&cuts)), site.flatten(values.extents(site)));
        site.record(|trace| trace.builder.check_same_shape(&shape, &given, site.origin()));
        let (nest, (index, fields)) = nest::over(site, &given, |index| {
            let index = site.assemble(index);
            let element = values.read(site, index);
            (site.flatten(Cut::locate(&cuts, &index)), site.flatten(element))
        });
        let token = nest.body.token;
        self.write(site, nest, token, &index, &fields)
    }

    /// Finishes `nest` by writing `values` at `index`, which is in bounds wherever `token` is true.
    fn write(self, site: Site, mut nest: Nest, token: Id, index: &[Id], values: &[Id]) -> Self {
        site.record(|trace| {
            let Parts { shape, mut fields } = self.parts(trace);
            for (field, &value) in fields.iter_mut().zip(values) {
                let destination = std::mem::replace(field, trace.builder.types.like(*field));
                nest.scatters.push(Scatter {
                    destinations: vec![destination],
                    shape: shape.clone(),
                    token,
                    index: index.to_vec(),
                    values: vec![value],
                    combiner: None,
                    results: vec![*field],
                });
            }
            trace.builder.push(Op::Nest(Box::new(nest)));
            Self::from_parts(trace, Parts { shape, fields })
        })
    }
}

impl<T: Element> Matrix<T> {
    /// This matrix, with `values` as one row: [`with_slice`](Self::with_slice) for `(index, ..)`.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let eliminate = Device::auto()?.compile(|m: Matrix<f32>| {
    ///     m.with_row(1, m.row(1) - m.get((1, 0)) / m.get((0, 0)) * m.row(0))
    /// })?;
    /// assert_eq!(eliminate.run((&[2.0, 1.0, 4.0, 5.0], [2, 2]))?.to_vec()?, [2.0, 1.0, 0.0, 3.0]);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn with_row(self, index: impl AnyInteger, values: Vector<T>) -> Self {
        self.with_slice_at(Site::here("with_row"), (index, ..), values)
    }

    /// This matrix, with `values` as one column: [`with_slice`](Self::with_slice) for `(.., index)`.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let clear = Device::auto()?.compile(|m: Matrix<i32>| m.with_column(0, Vector::fill(2, 0)))?;
    /// assert_eq!(clear.run((&[1, 2, 3, 4], [2, 2]))?.to_vec()?, [0, 2, 0, 4]);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn with_column(self, index: impl AnyInteger, values: Vector<T>) -> Self {
        self.with_slice_at(Site::here("with_column"), (.., index), values)
    }
}
