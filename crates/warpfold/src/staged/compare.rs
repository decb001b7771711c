//! The comparison operators. In turn: Rust's own, staged elements, enums with no fields, and integers of two types.

use super::cast::by_variant;
use crate::derive::Fieldless;
use crate::{AnyInteger, Element, Exp, Lift, Primitive, Val, val};

#[derive(Clone, Copy)]
pub enum Relation {
    Equal,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
}

pub struct Operands<'a, A: ?Sized, B: ?Sized>(pub &'a A, pub &'a B, pub Relation);

impl<A: PartialEq<B> + ?Sized, B: ?Sized> Operands<'_, A, B> {
    pub fn equality(self) -> bool {
        if let Relation::Equal = self.2 { self.0 == self.1 } else { self.0 != self.1 }
    }
}

impl<A: PartialOrd<B> + ?Sized, B: ?Sized> Operands<'_, A, B> {
    pub fn order(self) -> bool {
        match self {
            Self(a, b, Relation::Less) => a < b,
            Self(a, b, Relation::AtMost) => a <= b,
            Self(a, b, Relation::Greater) => a > b,
            Self(a, b, _) => a >= b,
        }
    }
}

/// An element that compares as Rust's does, part by part.
pub trait Comparable: Element {
    fn equal(a: Exp<Self>, b: Exp<Self>) -> Val<bool>;
    /// `a < b`, or `tie` if they are equal.
    fn precedes(a: Exp<Self>, b: Exp<Self>, tie: Val<bool>) -> Val<bool>;
}

impl<T: Primitive> Comparable for T {
    fn equal(a: Val<T>, b: Val<T>) -> Val<bool> {
        a.eq(b)
    }

    fn precedes(a: Val<T>, b: Val<T>, tie: Val<bool>) -> Val<bool> {
        match tie.known() {
            Some(false) => a.lt(b),
            Some(true) => a.le(b),
            None => a.lt(b) | (a.eq(b) & tie),
        }
    }
}

impl<T: Comparable> Comparable for Option<T> {
    fn equal(a: Exp<Self>, b: Exp<Self>) -> Val<bool> {
        a.is_some.eq(b.is_some) & (a.is_none() | T::equal(a.payload, b.payload))
    }

    fn precedes(a: Exp<Self>, b: Exp<Self>, tie: Val<bool>) -> Val<bool> {
        bool::precedes(a.is_some, b.is_some, a.is_some.select(T::precedes(a.payload, b.payload, tie), tie))
    }
}

impl<T: Comparable, const N: usize> Comparable for [T; N] {
    fn equal(a: Exp<Self>, b: Exp<Self>) -> Val<bool> {
        a.into_iter().zip(b).fold(val(true), |all, (a, b)| all & T::equal(a, b))
    }

    fn precedes(a: Exp<Self>, b: Exp<Self>, tie: Val<bool>) -> Val<bool> {
        a.into_iter().zip(b).rfold(tie, |tie, (a, b)| T::precedes(a, b, tie))
    }
}

macro_rules! comparable_tuple {
    ($($T:ident $_other:ident $_name:ident $field:tt),*) => {
        #[allow(unused_variables, reason = "the empty tuple")]
        impl<$($T: Comparable),*> Comparable for ($($T,)*) {
            fn equal(a: Exp<Self>, b: Exp<Self>) -> Val<bool> {
                val(true) $(& $T::equal(a.$field, b.$field))*
            }

            fn precedes(a: Exp<Self>, b: Exp<Self>, tie: Val<bool>) -> Val<bool> {
                let fields: &[&dyn Fn(Val<bool>) -> Val<bool>] = &[$(&|tie| $T::precedes(a.$field, b.$field, tie)),*];
                fields.iter().rfold(tie, |tie, field| field(tie))
            }
        }
    };
}

for_each_tuple!(comparable_tuple);

fn compare<T: Comparable>(a: Exp<T>, b: Exp<T>, relation: Relation) -> Val<bool> {
    match relation {
        Relation::Equal => T::equal(a, b),
        Relation::Unequal => !T::equal(a, b),
        Relation::Less => T::precedes(a, b, val(false)),
        Relation::AtMost => T::precedes(a, b, val(true)),
        Relation::Greater => T::precedes(b, a, val(false)),
        Relation::AtLeast => T::precedes(b, a, val(true)),
    }
}

pub trait StagedOperands: Sized {
    fn order(self) -> Val<bool>;

    fn equality(self) -> Val<bool> {
        self.order()
    }
}

impl<A: Lift<Element: Comparable>, B: Lift<Element = A::Element>> StagedOperands for Operands<'_, A, B> {
    fn order(self) -> Val<bool> {
        compare::<A::Element>(self.0.lift(), self.1.lift(), self.2)
    }
}

/// The enum's own operator is asked about each pair of variants, so it need not be a derived one.
pub trait VariantOperands<E> {
    fn equality(&self) -> Val<bool>
    where
        E: PartialEq;

    fn order(&self) -> Val<bool>
    where
        E: PartialOrd;
}

impl<E: Fieldless, A: Lift<Element = E>, B: Lift<Element = E>> VariantOperands<E> for Operands<'_, A, B> {
    fn equality(&self) -> Val<bool>
    where
        E: PartialEq,
    {
        by_variants(self.0.lift(), self.1.lift(), |a: E, b| Operands(&a, &b, self.2).equality())
    }

    fn order(&self) -> Val<bool>
    where
        E: PartialOrd,
    {
        by_variants(self.0.lift(), self.1.lift(), |a: E, b| Operands(&a, &b, self.2).order())
    }
}

fn by_variants<E: Fieldless>(a: Exp<E>, b: Exp<E>, holds: impl Fn(E, E) -> bool) -> Val<bool> {
    by_variant(b, |b: E| by_variant(a, |a| val(holds(a, b))))
}

#[diagnostic::on_unimplemented(
    message = "a `{Self}` cannot be compared with a `{B}`",
    note = "both sides need one type of element, so convert one with `as`; compare tensors inside `map`, and structs \
            and enums by their fields or with `matches!`"
)]
pub trait Integers<B: ?Sized> {
    /// Each one's value as its sign and its low bits, which order as the values do.
    fn widened(a: &Self, b: &B) -> [Exp<(bool, u64)>; 2];
}

#[diagnostic::do_not_recommend]
impl<A: AnyInteger, B: AnyInteger> Integers<B> for A {
    fn widened(a: &A, b: &B) -> [Exp<(bool, u64)>; 2] {
        fn widen<T: crate::Integer>(integer: Val<T>) -> Exp<(bool, u64)> {
            (integer.ge(T::ZERO), integer.cast())
        }
        [widen(A::staged(*a)), widen(B::staged(*b))]
    }
}

pub trait MixedOperands<A: ?Sized, B: ?Sized> {
    fn order(&mut self) -> Val<bool>
    where
        A: Integers<B>;

    fn equality(&mut self) -> Val<bool>
    where
        A: Integers<B>,
    {
        self.order()
    }
}

impl<A: ?Sized, B: ?Sized> MixedOperands<A, B> for Operands<'_, A, B> {
    fn order(&mut self) -> Val<bool>
    where
        A: Integers<B>,
    {
        let [a, b] = A::widened(self.0, self.1);
        compare::<(bool, u64)>(a, b, self.2)
    }
}
