//! Stacks of elements. A staged tuple or array stacks to a tensor for each member, and `into` zips those.

use super::Stack;
use crate::trace::{Parts, Site, Trace};
use crate::{Element, Error, Lift, Tensor};

/// Stacks `element` whole, into one tensor.
pub(super) fn push_element(element: impl Lift, trace: &mut Trace, parts: &mut Vec<Parts>) {
    parts.push(Parts { shape: Vec::new(), fields: trace.flatten(element.lift()) });
}

/// An element that is not taken apart.
#[derive(Clone, Copy)]
#[doc(hidden)]
pub struct Whole<L>(pub L);

#[diagnostic::do_not_recommend]
impl<L: Lift, const D: usize> Stack<D> for Whole<L> {
    type Stacked = Tensor<L::Element, D>;
    type Joined = Self::Stacked;

    fn push_parts(Self(element): Self, trace: &mut Trace, parts: &mut Vec<Parts>) {
        push_element(element, trace, parts);
    }
}

/// What generic code knows of a staged `T`: that it stacks to a tensor of `T`, or to what `into` makes one of.
pub trait StacksAs<T, const D: usize>: Stack<D, Stacked: Into<Tensor<T, D>>, Joined: Into<Tensor<T, D>>> {}

impl<T, S: Stack<D, Stacked: Into<Tensor<T, D>>, Joined: Into<Tensor<T, D>>>, const D: usize> StacksAs<T, D> for S {}

/// Zips tensors of equal shapes, as [`Tensor::zip`] does.
impl<T: Element, S: Into<Tensor<T, D>>, const N: usize, const D: usize> From<[S; N]> for Tensor<[T; N], D> {
    #[track_caller]
    fn from(members: [S; N]) -> Self {
        let (site, mut parts) = (Site::here("into"), Vec::new());
        for member in members {
            let tensor = member.into();
            parts.push(site.record(|trace| tensor.parts(trace)));
        }
        zip_all(site, parts)
    }
}

macro_rules! zip_tuple {
    ($($T:ident $S:ident $name:ident $_field:tt),*) => {
        /// Zips tensors of equal shapes, as [`Tensor::zip`] does.
        #[allow(unused_variables, reason = "the empty tuple")]
        impl<$($T: Element, $S: Into<Tensor<$T, RANK>>,)* const RANK: usize> From<($($S,)*)>
            for Tensor<($($T,)*), RANK>
        {
            #[track_caller]
            fn from(($($name,)*): ($($S,)*)) -> Self {
                let site = Site::here("into");
                $(let $name = $name.into();)*
                zip_all(site, site.record(|trace| vec![$($name.parts(trace)),*]))
            }
        }
    };
}

for_each_tuple!(zip_tuple);

fn zip_all<T: Element, const D: usize>(site: Site, members: Vec<Parts>) -> Tensor<T, D> {
    if members.is_empty() {
        let reason = "has no tensor to take a shape from; use `Tensor::fill` for elements with no fields";
        site.fail(Error::Unsupported { at: site.at.into(), operation: site.operation.into(), reason: reason.into() });
    }
    let zipped = site.record(|trace| {
        members.into_iter().reduce(|mut left, right| {
            trace.builder.check_same_shape(&left.shape, &right.shape, site.origin());
            left.fields.extend(right.fields);
            left
        })
    });
    super::assemble(site, zipped.as_slice())
}
