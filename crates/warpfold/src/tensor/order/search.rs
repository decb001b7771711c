//! Binary search.

use super::bit_length;
use super::key::{SortKey, precedes, words};
use crate::control::counted;
use crate::trace::Site;
use crate::{Element, Exp, Tensor, Val, Vector, val};

impl<T: Element> Vector<T> {
    /// For each of `values`, how many elements come before it: the first index at which it could be inserted.
    ///
    /// The elements must be in the order of [`sort`](Self::sort). If they are not, each result is some index from 0 to
    /// the length. [`partition_point`](Self::partition_point) finds the last such index, or searches another order.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let places = Device::auto()?.compile(|sorted: Vector<i32>, values: Vector<i32>| sorted.search_sorted(values))?;
    /// assert_eq!(places.run(&[10, 20, 20, 30], &[20, 25, 5, 99])?.to_vec()?, [1, 3, 0, 4]);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn search_sorted<const D: usize>(self, values: Tensor<T, D>) -> Tensor<i64, D>
    where
        Exp<T>: SortKey,
    {
        let site = Site::here("search_sorted");
        values.map_at::<i64>(site, |value| {
            let sought = words(site, value);
            self.partition_point_at(site, |element| precedes(site, &words(site, element), &sought))
        })
    }

    /// How many elements pass `test`, given that they all come before those that fail it. It is a binary search.
    ///
    /// If some do not come before, the result is some index from 0 to the length. An empty vector gives 0.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let bands = Device::auto()?.compile(|limits: Vector<f32>, xs: Vector<f32>| {
    ///     xs.map(|x| limits.partition_point(|limit| limit.le(x)))
    /// })?;
    /// assert_eq!(bands.run(&[0.0, 10.0], &[-1.0, 0.0, 5.0, 10.0])?.to_vec()?, [0, 1, 1, 2]);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn partition_point(self, test: impl FnOnce(Exp<T>) -> Val<bool>) -> Val<i64> {
        self.partition_point_at(Site::here("partition_point"), test)
    }

    fn partition_point_at(self, site: Site, test: impl FnOnce(Exp<T>) -> Val<bool>) -> Val<i64> {
        bisect(site, self.len(), |index| test(self.read(site, [index])))
    }
}

/// How many numbers below `len` pass `test`, if those come first. Whatever it answers, it sees only such numbers.
///
/// The steps depend only on `len`, so lanes that search one range stay together.
pub(super) fn bisect(site: Site, len: Val<i64>, test: impl FnOnce(Val<i64>) -> Val<bool>) -> Val<i64> {
    counted(site, site.flatten(bit_length(len))[0], val(0), |step, passed| {
        let open = len >> site.assemble::<Val<i64>>(&[step]);
        let probed = passed + ((open + 1) >> 1);
        test(probed - 1).select(probed, passed)
    })
}
