//! The impls of an element that is made of other elements, and of its twin.

use crate::element::{Layout, Record};
use crate::{Element, Integer};

/// An enum whose variants have no fields.
#[doc(hidden)]
pub trait Fieldless: Element {
    /// All of them, in the order of their tags.
    const VARIANTS: &'static [Self];
}

/// The layout of an enum whose tag is a `Tag`.
pub fn enum_layout<Tag: Integer>(variants: Vec<Record>) -> Layout {
    Layout::Enum { tag: Tag::TYPE, variants }
}

/// Each column has its field in the twin, a variable, a type, and the way to take it from an element. `join` makes an
/// element from the variables.
#[doc(hidden)]
#[macro_export]
macro_rules! __element {
    (
        [$($generics:tt)*] [$($bounds:tt)*] $Host:ty => $Twin:ty {
            $($member:tt $column:ident: $Column:ty = |$item:ident| $pick:expr,)*
        }
        $tuple:tt, join = $join:expr, layout = $layout:expr
    ) => {
        const _: () = {
            use $crate::__private::derive as __derive;

            #[automatically_derived]
            impl<$($generics)*> $crate::Element for $Host where $($bounds)* {
                type Exp = $Twin;

                const BLANK: Self = {
                    $(let $column = <$Column as $crate::Element>::BLANK;)*
                    $join
                };

                fn layout() -> $crate::__private::Layout {
                    $layout
                }

                fn split_fields(
                    _items: &[Self],
                    _sink: &mut __derive::FieldSink<'_>,
                ) -> ::core::result::Result<(), $crate::Error> {
                    $(__derive::split_part::<Self, $Column>(_items, |$item| $pick, _sink)?;)*
                    ::core::result::Result::Ok(())
                }

                fn join_fields(
                    len: usize,
                    _source: &mut __derive::FieldSource<'_>,
                ) -> ::core::result::Result<::std::vec::Vec<Self>, $crate::Error> {
                    $(let $column = <$Column as $crate::Element>::join_fields(len, _source)?;)*
                    let join = |_row: usize| {
                        $(let $column = $column[_row];)*
                        $join
                    };
                    ::core::result::Result::Ok((0..len).map(join).collect())
                }
            }

            #[automatically_derived]
            impl<$($generics)*> $crate::Argument<$Twin> for $Host where $($bounds)* {
                fn give(
                    element: &mut Self,
                    to: __derive::Receiver<'_, '_, $Twin>,
                ) -> ::core::result::Result<(), $crate::Error> {
                    to.element(*element)
                }
            }

            #[automatically_derived]
            impl<$($generics)*> ::core::marker::Copy for $Twin where $($bounds)* {}

            #[automatically_derived]
            impl<$($generics)*> ::core::clone::Clone for $Twin where $($bounds)* {
                fn clone(&self) -> Self {
                    *self
                }
            }

            #[automatically_derived]
            impl<$($generics)*> ::core::fmt::Debug for $Twin where $($bounds)* {
                fn fmt(&self, f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                    $crate::__private::debug(*self, f)
                        .unwrap_or_else(|| ::core::write!(f, "Exp<{}>", ::core::any::type_name::<$Host>()))
                }
            }

            #[automatically_derived]
            impl<$($generics)*> $crate::Lift for $Twin where $($bounds)* {
                type Element = $Host;

                fn lift(self) -> Self {
                    self
                }
            }

            __derive::composite! {
                [$($generics)*] [$($bounds)*] $Twin => $Host { $($member $column,)* }
                $tuple => $join, <$Host as $crate::Element>::layout().value_type()
            }
            __derive::element!(@stack [$($generics)*] [$($bounds)*] $Twin => $Host);
        };
    };
    (@stack [$($generics:tt)*] [$($bounds:tt)*] $Given:ty => $Host:ty) => {
        #[automatically_derived]
        impl<$($generics)* const __RANK: usize> $crate::Stack<__RANK> for $Given where $($bounds)* {
            type Stacked = $crate::Tensor<$Host, __RANK>;
            type Joined = Self::Stacked;

            fn fields(element: Self) -> impl $crate::Stack<__RANK> {
                __derive::Whole(element)
            }
        }
    };
}

/// Lets `$Given`, which is an element with all or some of its parts on the host, stand for its twin.
#[doc(hidden)]
#[macro_export]
macro_rules! __lift {
    ([$($generics:tt)*] [$($bounds:tt)*] $Given:ty => $Host:ty, |$item:ident| $twin:expr) => {
        const _: () = {
            use $crate::__private::derive as __derive;

            #[automatically_derived]
            impl<$($generics)*> $crate::Lift for $Given where $($bounds)* {
                type Element = $Host;

                fn lift(self) -> $crate::Exp<$Host> {
                    let $item = &self;
                    $twin
                }
            }

            #[automatically_derived]
            impl<$($generics)*> $crate::__private::Stage for $Given where $($bounds)* {
                type Staged = $crate::Exp<$Host>;

                fn stage(element: Self) -> Self::Staged {
                    $crate::Lift::lift(element)
                }
            }

            __derive::element!(@stack [$($generics)*] [$($bounds)*] $Given => $Host);
        };
    };
}

/// Orders a twin column by column.
#[doc(hidden)]
#[macro_export]
macro_rules! __sort_key {
    ([$($generics:tt)*] [$($bounds:tt)*] $Twin:ty { $($member:tt $column:ident: $Column:ty,)* } $tuple:tt) => {
        #[automatically_derived]
        impl<$($generics)*> $crate::SortKey for $Twin
        where
            $($bounds)*
            $(for<'any> $crate::Exp<$Column>: $crate::SortKey,)*
        {
            fn fields(Self { $($member: $column,)* }: Self) -> impl $crate::SortKey {
                $crate::__private::derive::Columns::<Self, _>($tuple, ::core::marker::PhantomData)
            }
        }
    };
}
