//! The position of the least or the greatest element, as one reduction that commutes.

use crate::tensor::nest;
use crate::trace::Site;
use crate::{Number, Tensor, Val, Vector, lit};

/// Added to the position of a NaN, so that it loses every tie. Positions lie far below it.
const SKIPPED: i64 = 1 << 62;

impl<T: Number, const D: usize> Tensor<T, D> {
    /// The row-major position of the least element: for a vector its index, and for any rank what
    /// [`get_linear`](Self::get_linear) takes.
    ///
    /// Of equal elements it takes the first, and -0 equals +0. It skips NaNs, and gives 0 if there is nothing else. An
    /// empty tensor is an [`Error::Empty`](crate::Error::Empty).
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let ends = Device::auto()?.compile(|xs: Vector<f32>| (xs.argmin(), xs.argmax()))?;
    /// assert_eq!(ends.run(&[f32::NAN, 7.0, 2.0, 7.0, 2.0])?, (2, 1));
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn argmin(self) -> Val<i64> {
        self.argmin_at(Site::here("argmin"))
    }

    /// The row-major position of the greatest element, under the rules of [`argmin`](Self::argmin).
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let peak = Device::auto()?.compile(|xs: Vector<i32>| xs.argmax())?;
    /// assert_eq!(peak.run(&[3, 9, 4, 9])?, 1);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn argmax(self) -> Val<i64> {
        self.argmax_at(Site::here("argmax"))
    }

    pub(crate) fn argmin_at(self, site: Site) -> Val<i64> {
        self.position_of_best(site, lit(f64::INFINITY), |a, b| a.lt(b))
    }

    pub(crate) fn argmax_at(self, site: Site) -> Val<i64> {
        self.position_of_best(site, lit(f64::NEG_INFINITY), |a, b| a.gt(b))
    }

    /// A NaN counts as `worst`.
    fn position_of_best(self, site: Site, worst: Val<T>, beats: fn(Val<T>, Val<T>) -> Val<bool>) -> Val<i64> {
        self.require_elements(site);
        let better =
            nest::combiner::<(i64, T)>(site, true, |a, b| (beats(b.1, a.1) | (b.1.eq(a.1) & b.0.lt(a.0))).select(b, a));
        let entries = Vector::<(i64, T)>::from_fn(site, [self.len()], |[position]| {
            let element = self.flatten().read(site, [position]);
            element.eq(element).select((position, element), (position + SKIPPED, worst))
        });
        entries.reduce_at::<(i64, T)>(site, None, better, |entry| entry).0 & (SKIPPED - 1)
    }
}
