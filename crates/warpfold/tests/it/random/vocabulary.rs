//! Random uses of groups, views, stencils, filters, sorts and updates.

use super::{Generator, Numbers, last_odd};
use warpfold::Segments;
use warpfold::prelude::*;

impl Generator {
    /// Most of `xs`, in rows or in columns of a small length.
    pub(super) fn matrix(&mut self, xs: Numbers) -> Matrix<i64> {
        let side = if self.choose(2) == 0 { val(self.small() + 1) } else { (self.scalar() & 7) + 1 };
        let m = xs.take(xs.len() / side * side).reshape((xs.len() / side, side));
        if self.choose(2) == 0 { m } else { m.transpose() }
    }

    fn segments(&mut self, xs: Numbers) -> Segments<i64, 1> {
        match self.choose(4) {
            0 => xs.split(|x| (x & 3).eq(0)),
            1 => xs.chunk_by(|x| x & 4),
            2 => xs.segments(self.array().take(xs.len() / 3).map(|x| x & 3)),
            _ => xs.segments_at(self.array().map(|x| x & 7).scan_from(1, |a, b| a + b).map(|end| end.min(xs.len()))),
        }
    }

    pub(super) fn boundary<const D: usize>(&mut self) -> Boundary<'static, i64, D> {
        [Boundary::Clamp, Boundary::Mirror, Boundary::Wrap, Boundary::Constant(self.scalar())][self.choose(4)]
    }

    pub(super) fn vocabulary(&mut self, xs: Numbers) -> Numbers {
        let (len, shift, axis, add) = (xs.len(), self.small(), self.choose(2), |a, b| a + b);
        match self.choose(24) {
            0 => self.matrix(xs).along(axis).sum(),
            1 => self.matrix(xs).along(axis).map(|line| line.map(|x| self.element(&[x])).reduce(line.len(), last_odd)),
            2 => self.matrix(xs).along(axis).scan(last_odd).flatten(),
            3 => self.matrix(xs).along(axis).rscan_from(self.scalar(), add).flatten(),
            4 => self.matrix(xs).along(axis).map(|line| (line - line.sum()).rotate(shift)).flatten(),
            5 => self.segments(xs).reduce(self.scalar(), last_odd),
            6 => self.segments(xs).scan_exclusive(shift, add).0,
            7 => self.segments(xs).map(|segment| segment.skip(shift).rscan(add)),
            8 => xs.filter(|x| (self.element(&[x]) & 3).ne(0)),
            9 => xs.expand(|x| x & 1, |x, j| self.element(&[x, j])).concat(self.array().take(shift)),
            10 => xs.sort_by_key(|x| self.element(&[x]) & 7),
            11 => [xs.unique(), xs.top_k(shift), xs.sort_by(|a, b| (a & 3).lt(b & 3))][self.choose(3)],
            12 => xs.sort().search_sorted(self.array()),
            13 => xs.slice(strided(span(len.min(shift), len), [-2, -1, 1, 3][self.choose(4)])),
            14 => xs.rotate(self.scalar()).zip_truncated(self.array().reverse()).map(|(x, y)| x - y),
            15 => xs.concat(Vector::fill(1, 7)).pad(shift, self.small(), self.boundary()),
            16 => xs.windows(shift + 1).rows().max(),
            17 => xs.stencil(self.boundary(), |at| self.element(&[at.get(-shift), at.get(1)]) + at.get(shift + 1)),
            18 => {
                let m = self.matrix(xs);
                m.stencil(self.boundary(), |at| at.get([-1, shift]) - 3 * at.get([1, 0]) + at.centre()).flatten()
            }
            19 => xs.stencil2(self.boundary(), self.array(), self.boundary(), |x, y| x.get(-1) ^ y.get(shift)),
            20 => {
                let (scalar, other) = (self.scalar(), self.array());
                cond(len.gt(0), || xs.with(scalar.rem_euclid(len), xs.get(0) + 1), || other)
            }
            21 => xs.with_slice(span(len - len / 2, len), xs.take(len / 2).map(|x| self.element(&[x]))),
            22 => xs.fold_map(self.scalar(), |state, x| (self.element(&[x, state]), state)).1,
            _ => self.matrix(xs).rows().map(|row| row.fold_map(val(1), |state, x| (state * 3 + x, state)).1).flatten(),
        }
    }

    /// A scalar that takes array operations of fixed sizes.
    pub(super) fn inner_vocabulary(&mut self, a: Val<i64>) -> Val<i64> {
        let xs = Vector::range(6).map(|i| self.element(&[i]) + a);
        let ys = match self.choose(6) {
            0 => xs.filter(|x| (x & 1).eq(0)),
            1 => xs.sort(),
            2 => xs.with(a & 3, a).stencil(self.boundary(), |at| at.get(-1) + at.get(2)),
            3 => xs.reshape((2, 3)).along(self.choose(2)).scan(last_odd).flatten(),
            4 => xs.reshape((3, 2)).columns().map(|column| column.reverse() * column.sum()).flatten(),
            _ => xs.segments(Vector::constant(&[2, 0, 3])).sum(),
        };
        ys.fold(a, |state, y| state * 3 + y)
    }
}
