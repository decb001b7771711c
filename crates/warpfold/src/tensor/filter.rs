//! Operations whose results have as many elements as the data decides.

use super::{Tensor, Vector, nest};
use crate::trace::{Parts, Site};
use crate::{Element, Exp, Integer, Lift, OptionExp, Val, val};
use warpfold_ir::graph::{Flow, Fold, Op};
use warpfold_ir::{BinaryOp, FaultKind, MAX_ELEMENTS};

impl<T: Element, const D: usize> Tensor<T, D> {
    /// The elements that pass `test`, in row-major order.
    ///
    /// It takes one pass, and the call waits for the count. [`Lines::filter`](crate::Lines::filter) also counts what
    /// each row keeps.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let evens = Device::auto()?.compile(|xs: Vector<i32>| xs.filter(|x| (x % 2).eq(0)))?;
    /// assert_eq!(evens.run(&[4, 1, 2, 7])?.to_vec()?, [4, 2]);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn filter(self, test: impl FnOnce(Exp<T>) -> Val<bool>) -> Vector<T> {
        self.filter_at(Site::here("filter"), |element| test(element).then_some(element))
    }

    /// The values of the options that `f` gives, in row-major order.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let zeros = Device::auto()?.compile(|xs: Vector<i32>| xs.enumerate().filter_map(|(i, x)| x.eq(0).then_some(i)))?;
    /// assert_eq!(zeros.run(&[0, 5, 0])?.to_vec()?, [0, 2]);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn filter_map<U: Element>(self, f: impl FnOnce(Exp<T>) -> OptionExp<U>) -> Vector<U> {
        self.filter_at(Site::here("filter_map"), f)
    }

    /// The elements that pass `test` and those that do not, each in row-major order.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let signs = Device::auto()?.compile(|xs: Vector<i32>| xs.partition(|x| x.lt(0)))?;
    /// let (negative, others) = signs.run(&[3, -1, 0, -2])?;
    /// assert_eq!((negative.to_vec()?, others.to_vec()?), (vec![-1, -2], vec![3, 0]));
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn partition(self, test: impl FnOnce(Exp<T>) -> Val<bool>) -> (Vector<T>, Vector<T>) {
        let site = Site::here("partition");
        let tested = self.zip_at(site, self.map_at::<bool>(site, test));
        let part = |wanted: bool| tested.filter_at(site, |(element, passes)| passes.eq(wanted).then_some(element));
        (part(true), part(false))
    }

    /// Replaces each element `x`, in row-major order, with `item(x, j)` for every `j` below `len(x)`.
    ///
    /// The work is shared out by results, however uneven the lengths are. A negative one is an
    /// [`Error::InvalidLength`](crate::Error::InvalidLength).
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let decode = Device::auto()?.compile(|runs: Vector<(char, u8)>| runs.expand(|(_, n)| n, |(c, _), _| c))?;
    /// assert_eq!(decode.run(&[('a', 2), ('b', 0), ('c', 1)])?.to_vec()?, ['a', 'a', 'c']);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn expand<I: Integer, U: Lift>(
        self,
        len: impl FnOnce(Exp<T>) -> Val<I>,
        item: impl FnOnce(Exp<T>, Val<i64>) -> U,
    ) -> Vector<U::Element> {
        let (site, source) = (Site::here("expand"), self.flatten());
        let offsets = source.map_at::<I>(site, len).offsets_of_lengths(site);
        let starts = Vector::<(Option<i64>, i64)>::from_fn(site, source.extents(site), |[owner]| {
            let start = offsets.read(site, [owner]);
            (start.lt(offsets.read(site, [owner + 1])).then_some(start), owner)
        });
        let marks = Vector::<i64>::generate_at(site, offsets.read(site, source.extents(site)), |_| val(0));
        let owners = marks.scatter_at(site, starts, None, |start| start).scan_left(site, |a, b| a.max(b));
        Vector::from_fn(site, owners.extents(site), |[position]| {
            let owner = owners.read(site, [position]);
            item(source.get_at(site, owner), position - offsets.get_at(site, owner)).lift()
        })
    }

    pub(super) fn filter_at<U: Element>(self, site: Site, f: impl FnOnce(Exp<T>) -> OptionExp<U>) -> Vector<U> {
        let source = site.record(|trace| self.parts(trace));
        let (combiner, zero) =
            (nest::combiner::<i64>(site, true, |a, b| a.binary(site, BinaryOp::Add, b)), site.flatten(val(0i64)));
        let (mut nest, ids) = nest::over(site, &source.shape, |index| {
            site.call(|| {
                let OptionExp { is_some, payload } = f(nest::load::<T>(site, &source, index));
                (is_some, is_some.cast::<i64>(), payload)
            })
        });
        site.record(|trace| {
            let (count, index) = (trace.declare::<Val<i64>>(), nest.index.clone());
            nest.flow = Flow::Filter { keep: ids[0] };
            nest.fold =
                Some(Fold { items: vec![ids[1]], initial: Some(zero), combiner, totals: count.clone(), scan: None });
            let fields = nest::add_stores(trace, &mut nest, &index, &ids[2..]);
            if fields.is_empty() {
                nest.flow = Flow::Parallel;
            }
            trace.builder.push(Op::Nest(Box::new(nest)));
            Vector::from_parts(trace, Parts { shape: count, fields })
        })
    }
}

impl<I: Integer> Vector<I> {
    /// Where each of these lengths starts when they are laid end to end, and then their sum. Each is checked, and the
    /// sums stop just past the largest size, so nothing wraps.
    pub(super) fn offsets_of_lengths(self, site: Site) -> Vector<i64> {
        let checked = Vector::<i64>::from_fn(site, self.extents(site), |[index]| {
            let length = self.read(site, [index]);
            let is_valid = length.cast::<i64>().cast::<u64>().le(MAX_ELEMENTS as u64);
            site.check(is_valid, FaultKind::InvalidLength, (index, length), ());
            is_valid.select(length.cast::<i64>(), 0)
        });
        checked.scan_left_from(site, val(0), |a, b| (a + b).min(MAX_ELEMENTS + 1))
    }
}
