//! An impl that never applies. It is here for its error, which tells of `#[staged]` where it has been left out.

use crate::{Element, Exp, Tensor};
use std::ops::Index;

#[diagnostic::on_unimplemented(
    message = "a tensor can be indexed with `[]` only in staged code",
    label = "this needs `#[staged]` on the function, or `stage!` around the closure",
    note = "elsewhere, use `get`, `slice` or `with`"
)]
pub trait InStagedCode {}

#[doc(hidden)]
impl<T: Element, I: InStagedCode, const D: usize> Index<I> for Tensor<T, D> {
    type Output = Exp<T>;

    fn index(&self, _: I) -> &Exp<T> {
        unreachable!("nothing implements the bound")
    }
}
