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
use crate::{Element, Exp, Number, Operand, Val};
use warpfold_ir::BinaryOp;

/// The methods of a kind of group, whose scans have the rank `$D` and whose reductions have the rank `$E`.
macro_rules! group_methods {
    ([$($ranks:tt)*] $Group:ty, $D:ident, $E:ident) => {
        impl<T: Element, $($ranks)*> $Group {
            /// [`Tensor::reduce`] of each group: `init` is used once in each, and an empty group gives it.
            #[track_caller]
            pub fn reduce<U: Operand<T>>(self, init: impl Operand<T>, op: impl FnOnce(Exp<T>, Exp<T>) -> U) -> Tensor<T, $E> {
                let site = Site::here("reduce");
                self.each(site, |group| group.reduce_with(site, Some(init.lift()), false, op))
            }

            /// [`Tensor::reduce_commutative`] of each group.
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
            #[track_caller]
            pub fn reduce1<U: Operand<T>>(self, op: impl FnOnce(Exp<T>, Exp<T>) -> U) -> Tensor<T, $E> {
                let site = Site::here("reduce1");
                self.each(site, |group| {
                    group.require_elements(site);
                    group.reduce_with(site, None, false, op)
                })
            }

            /// Whether some element of each group passes `test`.
            #[track_caller]
            pub fn any(self, test: impl FnOnce(Exp<T>) -> Val<bool>) -> Tensor<bool, $E> {
                let site = Site::here("any");
                self.each(site, |group| group.reduce_by(site, Some(false), BinaryOp::Or, test))
            }

            /// Whether every element of each group passes `test`.
            #[track_caller]
            pub fn all(self, test: impl FnOnce(Exp<T>) -> Val<bool>) -> Tensor<bool, $E> {
                let site = Site::here("all");
                self.each(site, |group| group.reduce_by(site, Some(true), BinaryOp::And, test))
            }

            /// [`Tensor::scan`] of each group, in the group's place.
            #[track_caller]
            pub fn scan<U: Operand<T>>(self, op: impl FnOnce(Exp<T>, Exp<T>) -> U) -> Tensor<T, $D> {
                self.scan_each(Site::here("scan"), Side::Left, Start::None, |a, b| op(a, b).lift())
            }

            /// [`Tensor::scan_from`] of each group, which makes each one longer.
            #[track_caller]
            pub fn scan_from<U: Operand<T>>(self, init: impl Operand<T>, op: impl FnOnce(Exp<T>, Exp<T>) -> U) -> Tensor<T, $D> {
                self.scan_each(Site::here("scan_from"), Side::Left, Start::Item(init.lift()), |a, b| op(a, b).lift())
            }

            /// [`Tensor::scan_exclusive`] of each group: the running totals, and each group's total.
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
            #[track_caller]
            pub fn rscan<U: Operand<T>>(self, op: impl FnOnce(Exp<T>, Exp<T>) -> U) -> Tensor<T, $D> {
                self.scan_each(Site::here("rscan"), Side::Right, Start::None, |a, b| op(a, b).lift())
            }

            /// [`Tensor::rscan_from`] of each group, which makes each one longer.
            #[track_caller]
            pub fn rscan_from<U: Operand<T>>(self, init: impl Operand<T>, op: impl FnOnce(Exp<T>, Exp<T>) -> U) -> Tensor<T, $D> {
                self.scan_each(Site::here("rscan_from"), Side::Right, Start::Item(init.lift()), |a, b| op(a, b).lift())
            }

            /// [`Tensor::rscan_exclusive`] of each group: the running totals, and each group's total.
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
            #[track_caller]
            pub fn sum(self) -> Tensor<T, $E> {
                self.each_by(Site::here("sum"), Some(T::ZERO), BinaryOp::Add)
            }

            /// The product of each group, which is 1 for an empty one.
            #[track_caller]
            pub fn product(self) -> Tensor<T, $E> {
                self.each_by(Site::here("product"), Some(T::ONE), BinaryOp::Mul)
            }

            /// [`Tensor::min`] of each group. An empty group is an [`Error::Empty`](crate::Error::Empty).
            #[track_caller]
            pub fn min(self) -> Tensor<T, $E> {
                self.each_by(Site::here("min"), None, BinaryOp::Min)
            }

            /// [`Tensor::max`] of each group. An empty group is an [`Error::Empty`](crate::Error::Empty).
            #[track_caller]
            pub fn max(self) -> Tensor<T, $E> {
                self.each_by(Site::here("max"), None, BinaryOp::Max)
            }

            /// [`Tensor::argmin`] of each group, counted from the group's start.
            #[track_caller]
            pub fn argmin(self) -> Tensor<i64, $E> {
                let site = Site::here("argmin");
                self.each(site, |group| group.argmin_at(site))
            }

            /// [`Tensor::argmax`] of each group, counted from the group's start.
            #[track_caller]
            pub fn argmax(self) -> Tensor<i64, $E> {
                let site = Site::here("argmax");
                self.each(site, |group| group.argmax_at(site))
            }

            fn each_by(self, site: Site, initial: Option<T>, op: BinaryOp) -> Tensor<T, $E> {
                self.each(site, |group| group.reduce_by(site, initial, op, |element| element))
            }
        }
    };
}

group_methods!([const D: usize, const E: usize] Lines<T, D, E>, D, E);
group_methods!([const D: usize] Segments<T, D>, D, D);
