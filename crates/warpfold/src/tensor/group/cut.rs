//! The ways to cut vectors and rows into segments: by lengths, offsets, separators or keys.

use super::segments::Bounds;
use super::{Lines, Segments};
use crate::trace::Site;
use crate::{Element, Exp, Integer, Lift, Matrix, Tensor, Val, Vector};
use warpfold_ir::CompareOp;

impl<T: Element> Vector<T> {
    /// Cuts the vector into [`Segments`] of these lengths, from its start. Elements that are left over lie in none.
    ///
    /// A negative length is an [`Error::InvalidLength`](crate::Error::InvalidLength), and a segment that reaches past
    /// the end an [`Error::InvalidSegment`](crate::Error::InvalidSegment).
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let totals = Device::auto()?.compile(|xs: Vector<i32>, lengths: Vector<u8>| xs.segments(lengths).sum())?;
    /// assert_eq!(totals.run(&[1, 2, 3, 4], &[1, 2])?.to_vec()?, [1, 5]);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn segments<I: Integer>(self, lengths: Vector<I>) -> Segments<T, 1> {
        self.within(Bounds::of_lengths(Site::here("segments"), lengths, self.len()))
    }

    /// Cuts the vector into [`Segments`] that each run from one offset to the next, as the rows of a sparse matrix do.
    ///
    /// There is one offset more than there are segments, so none at all is an [`Error::Empty`](crate::Error::Empty). The
    /// first need not be 0. A segment that goes backwards, or outside the vector, is an
    /// [`Error::InvalidSegment`](crate::Error::InvalidSegment).
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let spmv = Device::auto()?.compile(|rows: Vector<i32>, columns: Vector<i32>, a: Vector<f32>, x: Vector<f32>| {
    ///     (a * x.gather(columns)).segments_at(rows).sum()
    /// })?;
    /// assert_eq!(spmv.run(&[0, 2, 3], &[0, 1, 1], &[1.0, 2.0, 3.0], &[10.0, 100.0])?.to_vec()?, [210.0, 300.0]);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn segments_at<I: Integer>(self, offsets: Vector<I>) -> Segments<T, 1> {
        self.within(Bounds::of_offsets(Site::here("segments_at"), offsets, self.len()))
    }

    /// The [`Segments`] between separators, which lie in none. As with `slice::split`, `n` separators give `n + 1`.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let widths = Device::auto()?.compile(|text: Vector<u8>| text.split(|c| c.eq(b',')).lengths())?;
    /// assert_eq!(widths.run(b"ab,,c")?.to_vec()?, [2, 0, 1]);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn split(self, is_separator: impl FnOnce(Exp<T>) -> Val<bool>) -> Segments<T, 1> {
        self.rows().split_at(Site::here("split"), is_separator).0
    }

    /// The [`Segments`] of neighbours whose keys are equal, by `==` on every field. None is empty.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let totals = Device::auto()?.compile(|sales: Vector<(char, i32)>| {
    ///     sales.chunk_by(|(shop, _)| shop).reduce1(|(shop, a), (_, b)| (shop, a + b))
    /// })?;
    /// assert_eq!(totals.run(&[('a', 1), ('a', 2), ('b', 5)])?.to_vec()?, [('a', 3), ('b', 5)]);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn chunk_by<K: Lift>(self, key: impl FnOnce(Exp<T>) -> K) -> Segments<T, 1> {
        self.rows().chunk_at(Site::here("chunk_by"), key).0
    }

    fn within(self, bounds: Bounds) -> Segments<T, 1> {
        Segments { items: self, bounds, shape: [bounds.count()], covered: None }
    }

    /// Cuts it at offsets that are known to be valid and to cover it.
    fn cut_whole(self, site: Site, offsets: Vector<i64>) -> Segments<T, 1> {
        Segments {
            covered: Some(self.len()),
            ..self.within(Bounds { site, offsets, len: self.len(), starts_at_zero: true })
        }
    }
}

impl<T: Element> Matrix<T> {
    /// Cuts every row as [`Vector::segments`] does, by the same lengths.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let totals = Device::auto()?.compile(|m: Matrix<i32>, lengths: Vector<u8>| m.segments(lengths).sum())?;
    /// assert_eq!(totals.run((&[1, 2, 3, 4, 5, 6], [2, 3]), &[1, 2])?.to_vec()?, [1, 5, 4, 11]);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn segments<I: Integer>(self, lengths: Vector<I>) -> Segments<T, 2> {
        self.cut_rows(Bounds::of_lengths(Site::here("segments"), lengths, self.shape()[1]))
    }

    /// Cuts every row as [`Vector::segments_at`] does, at the same offsets.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let totals = Device::auto()?.compile(|m: Matrix<i32>, offsets: Vector<u8>| m.segments_at(offsets).sum())?;
    /// assert_eq!(totals.run((&[1, 2, 3, 4, 5, 6], [2, 3]), &[0, 2, 3])?.to_vec()?, [3, 3, 9, 6]);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn segments_at<I: Integer>(self, offsets: Vector<I>) -> Segments<T, 2> {
        self.cut_rows(Bounds::of_offsets(Site::here("segments_at"), offsets, self.shape()[1]))
    }

    /// Lays the covered parts of the rows end to end, and cuts that.
    fn cut_rows(self, of_row: Bounds) -> Segments<T, 2> {
        let (site, rows, each, (first, covered)) =
            (of_row.site, self.extents(of_row.site)[0], of_row.count(), of_row.span());
        let items =
            Self::from_fn(site, [rows, covered], |[row, column]| self.read(site, [row, first + column])).flatten();
        let count = Matrix::<()>::generate_at(site, [rows, each], |_| ()).len();
        let offsets = Vector::generate_at(site, count + 1, |segment| {
            let row = segment / each.max(1);
            each.gt(0).select(row * covered + of_row.offsets.read(site, [segment - row * each]) - first, 0)
        });
        let bounds = Bounds { site, offsets, len: items.len(), starts_at_zero: true };
        Segments { items, bounds, shape: [rows, each], covered: Some(covered) }
    }
}

impl<T: Element, const D: usize, const E: usize> Lines<T, D, E> {
    /// The segments that [`Vector::split`] makes of each line, one line after another, and how many each line has.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let words = Device::auto()?.compile(|page: Matrix<u8>| {
    ///     let (words, counts) = page.rows().split(|c| c.eq(b' '));
    ///     (words.lengths(), counts)
    /// })?;
    /// let (lengths, counts) = words.run((b"a bcdefg", [2, 4]))?;
    /// assert_eq!((lengths.to_vec()?, counts.to_vec()?), (vec![1, 2, 4], vec![2, 1]));
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn split(self, is_separator: impl FnOnce(Exp<T>) -> Val<bool>) -> (Segments<T, 1>, Tensor<i64, E>) {
        self.split_at(Site::here("split"), is_separator)
    }

    /// The segments that [`Vector::chunk_by`] makes of each line, one line after another, and how many each line has.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let runs = Device::auto()?.compile(|m: Matrix<i32>| {
    ///     let (runs, counts) = m.rows().chunk_by(|x| x);
    ///     (runs.lengths(), counts)
    /// })?;
    /// let (lengths, counts) = runs.run((&[7, 7, 8, 8, 8, 8], [2, 3]))?;
    /// assert_eq!((lengths.to_vec()?, counts.to_vec()?), (vec![2, 1, 3], vec![2, 1]));
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn chunk_by<K: Lift>(self, key: impl FnOnce(Exp<T>) -> K) -> (Segments<T, 1>, Tensor<i64, E>) {
        self.chunk_at(Site::here("chunk_by"), key)
    }

    fn split_at(self, site: Site, is_separator: impl FnOnce(Exp<T>) -> Val<bool>) -> (Segments<T, 1>, Tensor<i64, E>) {
        let rows = self.as_rows(site);
        let ([lines, len], separators) = (rows.extents(site), rows.map_at::<bool>(site, is_separator));
        // One more separator stands after each line.
        let is_end = Matrix::<bool>::generate_at(site, [lines, len + 1], |[line, at]| {
            at.eq(len).or_else(|| separators.read(site, [line, at]))
        });
        let ends = positions(site, is_end);
        let offsets = Vector::from_fn(site, [ends.len() + 1], |[segment]| {
            segment.gt(0).then(|| ends.read(site, [segment - 1]) - (segment - 1)).unwrap_or(0)
        });
        let items =
            rows.zip_at(site, separators).filter_at(site, |(element, separates)| (!separates).then_some(element));
        (items.cut_whole(site, offsets), self.count(site, is_end))
    }

    fn chunk_at<K: Lift>(self, site: Site, key: impl FnOnce(Exp<T>) -> K) -> (Segments<T, 1>, Tensor<i64, E>) {
        let rows = self.as_rows(site);
        let keys = rows.map_at::<K::Element>(site, |element| key(element).lift());
        let is_start = Matrix::<bool>::from_fn(site, rows.extents(site), |[line, at]| {
            at.eq(0)
                .or_else(|| !equal::<K::Element>(site, keys.read(site, [line, at - 1]), keys.read(site, [line, at])))
        });
        let starts = positions(site, is_start);
        let offsets = Vector::from_fn(site, [starts.len() + 1], |[segment]| {
            segment.lt(starts.len()).then(|| starts.read(site, [segment])).unwrap_or(rows.len())
        });
        (rows.flatten().cut_whole(site, offsets), self.count(site, is_start))
    }
}

impl Bounds {
    fn of_lengths<I: Integer>(site: Site, lengths: Vector<I>, len: Val<i64>) -> Self {
        Self { site, offsets: lengths.offsets_of_lengths(site), len, starts_at_zero: true }
    }

    fn of_offsets<I: Integer>(site: Site, offsets: Vector<I>, len: Val<i64>) -> Self {
        offsets.require_elements(site);
        Self { site, offsets: offsets.map_at(site, Val::cast), len, starts_at_zero: false }
    }
}

/// The row-major positions of the flags that are set.
fn positions(site: Site, flags: Matrix<bool>) -> Vector<i64> {
    let width = flags.extents(site)[1];
    let numbered = Matrix::<Option<i64>>::from_fn(site, flags.extents(site), |[row, column]| {
        flags.read(site, [row, column]).then_some(row * width + column)
    });
    numbered.filter_at(site, |position| position)
}

fn equal<K: Element>(site: Site, left: Exp<K>, right: Exp<K>) -> Val<bool> {
    site.record(|trace| {
        let (left, right) = (trace.flatten(left), trace.flatten(right));
        let equal = trace.builder.all(CompareOp::Eq, &left, &right);
        Val::from_id(trace, equal)
    })
}
