//! Tuples and fixed arrays as elements. Their fields are split apart and joined again one column at a time.

use super::{Element, Exp, FieldSink, FieldSource, Layout, Lift};
use crate::Error;

/// Splits the part of each item that `part` picks.
pub fn split_part<T, P: Element>(items: &[T], part: impl Fn(&T) -> P, sink: &mut FieldSink) -> Result<(), Error> {
    P::split_fields(&items.iter().map(part).collect::<Vec<_>>(), sink)
}

impl<T: Element, const N: usize> Element for [T; N] {
    type Exp = [Exp<T>; N];

    const BLANK: Self = [T::BLANK; N];

    fn layout() -> Layout {
        Layout::Array(Box::new(T::layout()), N)
    }

    fn split_fields(items: &[Self], sink: &mut FieldSink) -> Result<(), Error> {
        (0..N).try_for_each(|column| split_part(items, |item| item[column], sink))
    }

    fn join_fields(len: usize, source: &mut FieldSource) -> Result<Vec<Self>, Error> {
        let columns = (0..N).map(|_| T::join_fields(len, source)).collect::<Result<Vec<_>, _>>()?;
        Ok((0..len).map(|row| std::array::from_fn(|column| columns[column][row])).collect())
    }
}

impl<L: Lift, const N: usize> Lift for [L; N] {
    type Element = [L::Element; N];

    fn lift(self) -> Exp<Self::Element> {
        self.map(L::lift)
    }
}

macro_rules! tuple_element {
    ($($T:ident $_other:ident $column:ident $field:tt),*) => {
        #[allow(unused_variables, clippy::unused_unit, reason = "the empty tuple")]
        impl<$($T: Element),*> Element for ($($T,)*) {
            type Exp = ($(Exp<$T>,)*);

            const BLANK: Self = ($($T::BLANK,)*);

            fn layout() -> Layout {
                Layout::Tuple(vec![$($T::layout()),*])
            }

            fn split_fields(items: &[Self], sink: &mut FieldSink) -> Result<(), Error> {
                $(split_part(items, |item| item.$field, sink)?;)*
                Ok(())
            }

            fn join_fields(len: usize, source: &mut FieldSource) -> Result<Vec<Self>, Error> {
                $(let $column = $T::join_fields(len, source)?;)*
                Ok((0..len).map(|row| ($($column[row],)*)).collect())
            }
        }

        #[allow(clippy::unused_unit, reason = "the empty tuple")]
        impl<$($T: Lift),*> Lift for ($($T,)*) {
            type Element = ($($T::Element,)*);

            fn lift(self) -> Exp<Self::Element> {
                ($(self.$field.lift(),)*)
            }
        }
    };
}

for_each_tuple!(tuple_element);
