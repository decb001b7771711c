//! Groups of elements: the lines along an axis, or segments. Both kinds have the same reductions and scans.
//!
//! A reduction of each group is a map over the groups with an ordinary reduction inside, just as a user would write it.

mod cut;
mod lines;
mod segments;

pub use lines::Lines;
pub use segments::Segments;

use super::Tensor;
use super::scan::{Side, Start};
use crate::control::branch;
use crate::trace::Site;
use crate::{Element, Exp, Float, Number, Operand, Val};
use warpfold_ir::BinaryOp;

/// A doctest in which `$call`, on the groups `[3, 1, 4]` and `[1, 5, 9]`, gives `$expected`.
macro_rules! example {
    ($groups:literal, $call:literal, $expected:literal) => {
        example!("", $groups, $call, $expected)
    };
    ($cast:literal, $groups:literal, $call:literal, $expected:literal) => {
        concat!(
            "\n ```\n # use warpfold::prelude::*;\n",
            " let xs = Device::auto()?.upload(&[3, 1, 4, 1, 5, 9])?;\n",
            concat!(" let result = xs.eval(|xs| xs", $cast, $groups, ".", $call, ")?;\n"),
            concat!(" assert_eq!(result.to_vec()?, ", $expected, ");\n"),
            " # Ok::<(), warpfold::Error>(())\n ```",
        )
    };
}

/// The methods of a kind of group, whose scans have the rank `$D` and whose reductions have the rank `$E`. The examples
/// make theirs with `$groups`.
macro_rules! group_methods {
    ([$($ranks:tt)*] $Group:ty, $D:ident, $E:ident, $groups:literal) => {
        impl<T: Element, $($ranks)*> $Group {
            /// [`Tensor::reduce`] of each group: `init` is used once in each, and an empty group gives it.
            #[doc = example!($groups, "reduce(100, |a, b| a + b)", "[108, 115]")]
            #[track_caller]
            pub fn reduce<U: Operand<T>>(self, init: impl Operand<T>, op: impl FnOnce(Exp<T>, Exp<T>) -> U) -> Tensor<T, $E> {
                let site = Site::here("reduce");
                self.each(site, |group| group.reduce_with(site, Some(init.lift()), false, op))
            }

            /// [`Tensor::reduce_commutative`] of each group.
            #[doc = example!($groups, "reduce_commutative(0, |a, b| a | b)", "[7, 13]")]
            #[track_caller]
            pub fn reduce_commutative<U: Operand<T>>(
                self,
                init: impl Operand<T>,
                op: impl FnOnce(Exp<T>, Exp<T>) -> U,
            ) -> Tensor<T, $E> {
                let site = Site::here("reduce_commutative");
                self.each(site, |group| group.reduce_with(site, Some(init.lift()), true, op))
            }

            /// [`Tensor::reduce1`] of each group. An empty group is an [`Error::Empty`](crate::Error::Empty).
            #[doc = example!($groups, "reduce1(|_, last| last)", "[4, 9]")]
            #[track_caller]
            pub fn reduce1<U: Operand<T>>(self, op: impl FnOnce(Exp<T>, Exp<T>) -> U) -> Tensor<T, $E> {
                let site = Site::here("reduce1");
                self.each(site, |group| {
                    group.require_elements(site);
                    group.reduce_with(site, None, false, op)
                })
            }

            /// Whether some element of each group passes `test`.
            #[doc = example!($groups, "any(|x| x.gt(4))", "[false, true]")]
            #[track_caller]
            pub fn any(self, test: impl FnOnce(Exp<T>) -> Val<bool>) -> Tensor<bool, $E> {
                let site = Site::here("any");
                self.each(site, |group| group.reduce_by(site, Some(false), BinaryOp::Or, test))
            }

            /// Whether every element of each group passes `test`.
            #[doc = example!($groups, "all(|x| x.lt(5))", "[true, false]")]
            #[track_caller]
            pub fn all(self, test: impl FnOnce(Exp<T>) -> Val<bool>) -> Tensor<bool, $E> {
                let site = Site::here("all");
                self.each(site, |group| group.reduce_by(site, Some(true), BinaryOp::And, test))
            }

            /// How many elements of each group pass `test`.
            #[doc = example!($groups, "count_where(|x| x.gt(3))", "[1, 2]")]
            #[track_caller]
            pub fn count_where(self, test: impl FnOnce(Exp<T>) -> Val<bool>) -> Tensor<i64, $E> {
                let site = Site::here("count_where");
                self.each(site, |group| group.count_at(site, test))
            }

            /// [`Tensor::scan`] of each group, in the group's place.
            #[doc = example!($groups, "scan(|a, b| a + b)", "[3, 4, 8, 1, 6, 15]")]
            #[track_caller]
            pub fn scan<U: Operand<T>>(self, op: impl FnOnce(Exp<T>, Exp<T>) -> U) -> Tensor<T, $D> {
                self.scan_each(Site::here("scan"), Side::Left, Start::None, |a, b| op(a, b).lift())
            }

            /// [`Tensor::scan_from`] of each group, which makes each one longer.
            #[doc = example!($groups, "scan_from(0, |a, b| a + b)", "[0, 3, 4, 8, 0, 1, 6, 15]")]
            #[track_caller]
            pub fn scan_from<U: Operand<T>>(self, init: impl Operand<T>, op: impl FnOnce(Exp<T>, Exp<T>) -> U) -> Tensor<T, $D> {
                self.scan_each(Site::here("scan_from"), Side::Left, Start::Item(init.lift()), |a, b| op(a, b).lift())
            }

            /// [`Tensor::scan_exclusive`] of each group: the running totals, and each group's total.
            #[doc = example!($groups, "scan_exclusive(0, |a, b| a + b).0", "[0, 3, 4, 0, 1, 6]")]
            #[track_caller]
            pub fn scan_exclusive<U: Operand<T>>(
                self,
                init: impl Operand<T>,
                op: impl Fn(Exp<T>, Exp<T>) -> U,
            ) -> (Tensor<T, $D>, Tensor<T, $E>) {
                let (site, init) = (Site::here("scan_exclusive"), init.lift());
                let running = self.scan_each(site, Side::Left, Start::Exclusive(init), |a, b| op(a, b).lift());
                (running, self.each(site, |group| group.reduce_with(site, Some(init), false, op)))
            }

            /// [`Tensor::rscan`] of each group, in the group's place.
            #[doc = example!($groups, "rscan(|a, b| a + b)", "[8, 5, 4, 15, 14, 9]")]
            #[track_caller]
            pub fn rscan<U: Operand<T>>(self, op: impl FnOnce(Exp<T>, Exp<T>) -> U) -> Tensor<T, $D> {
                self.scan_each(Site::here("rscan"), Side::Right, Start::None, |a, b| op(a, b).lift())
            }

            /// [`Tensor::rscan_from`] of each group, which makes each one longer.
            #[doc = example!($groups, "rscan_from(0, |a, b| a + b)", "[8, 5, 4, 0, 15, 14, 9, 0]")]
            #[track_caller]
            pub fn rscan_from<U: Operand<T>>(self, init: impl Operand<T>, op: impl FnOnce(Exp<T>, Exp<T>) -> U) -> Tensor<T, $D> {
                self.scan_each(Site::here("rscan_from"), Side::Right, Start::Item(init.lift()), |a, b| op(a, b).lift())
            }

            /// [`Tensor::rscan_exclusive`] of each group: the running totals, and each group's total.
            #[doc = example!($groups, "rscan_exclusive(0, |a, b| a + b).0", "[5, 4, 0, 14, 9, 0]")]
            #[track_caller]
            pub fn rscan_exclusive<U: Operand<T>>(
                self,
                init: impl Operand<T>,
                op: impl Fn(Exp<T>, Exp<T>) -> U,
            ) -> (Tensor<T, $D>, Tensor<T, $E>) {
                let (site, init) = (Site::here("rscan_exclusive"), init.lift());
                let running = self.scan_each(site, Side::Right, Start::Exclusive(init), |a, b| op(a, b).lift());
                let totals = self.each(site, |group| {
                    let total = group.reduce_with(site, None, false, &op);
                    branch(site, group.is_empty(), || init, || op(total, init).lift())
                });
                (running, totals)
            }
        }

        impl<T: Number, $($ranks)*> $Group {
            /// The sum of each group, which is 0 for an empty one.
            #[doc = example!($groups, "sum()", "[8, 15]")]
            #[track_caller]
            pub fn sum(self) -> Tensor<T, $E> {
                self.each_by(Site::here("sum"), Some(T::ZERO), BinaryOp::Add)
            }

            /// The product of each group, which is 1 for an empty one.
            #[doc = example!($groups, "product()", "[12, 45]")]
            #[track_caller]
            pub fn product(self) -> Tensor<T, $E> {
                self.each_by(Site::here("product"), Some(T::ONE), BinaryOp::Mul)
            }

            /// [`Tensor::min`] of each group. An empty group is an [`Error::Empty`](crate::Error::Empty).
            #[doc = example!($groups, "min()", "[1, 1]")]
            #[track_caller]
            pub fn min(self) -> Tensor<T, $E> {
                self.each_by(Site::here("min"), None, BinaryOp::Min)
            }

            /// [`Tensor::max`] of each group. An empty group is an [`Error::Empty`](crate::Error::Empty).
            #[doc = example!($groups, "max()", "[4, 9]")]
            #[track_caller]
            pub fn max(self) -> Tensor<T, $E> {
                self.each_by(Site::here("max"), None, BinaryOp::Max)
            }

            /// [`Tensor::argmin`] of each group, counted from the group's start.
            #[doc = example!($groups, "argmin()", "[1, 0]")]
            #[track_caller]
            pub fn argmin(self) -> Tensor<i64, $E> {
                let site = Site::here("argmin");
                self.each(site, |group| group.argmin_at(site))
            }

            /// [`Tensor::argmax`] of each group, counted from the group's start.
            #[doc = example!($groups, "argmax()", "[2, 2]")]
            #[track_caller]
            pub fn argmax(self) -> Tensor<i64, $E> {
                let site = Site::here("argmax");
                self.each(site, |group| group.argmax_at(site))
            }

            fn each_by(self, site: Site, initial: Option<T>, op: BinaryOp) -> Tensor<T, $E> {
                self.each(site, |group| group.reduce_by(site, initial, op, |element| element))
            }
        }

        impl<T: Float, $($ranks)*> $Group {
            /// [`Tensor::mean`] of each group, which is NaN for an empty one.
            #[doc = example!(".cast::<f32>()", $groups, "mean()", "[8.0 / 3.0, 5.0]")]
            #[track_caller]
            pub fn mean(self) -> Tensor<T, $E> {
                let site = Site::here("mean");
                self.each(site, |group| group.mean_at(site))
            }
        }
    };
}

group_methods!([const D: usize, const E: usize] Lines<T, D, E>, D, E, ".reshape([2, 3]).rows()");
group_methods!([const D: usize] Segments<T, D>, D, D, ".segments(Vector::constant(&[3, 3]))");
