//! `as`. The closure that each method takes is the cast as the user wrote it, so Rust checks it wherever it can.

use super::Like;
use crate::derive::Fieldless;
use crate::{Exp, Lift, Number, Primitive, Val, Value};

#[diagnostic::on_unimplemented(
    message = "a `{Self}` cannot be cast to `{T}`",
    note = "`as` gives numbers, and a `char` from a `u8`"
)]
pub trait Cast<T> {
    type Output;

    #[track_caller]
    fn cast(value: Self) -> Self::Output;
}

#[diagnostic::do_not_recommend]
impl<P: Primitive, T: Number> Cast<T> for Val<P> {
    type Output = Val<T>;

    fn cast(value: Self) -> Val<T> {
        value.cast()
    }
}

impl<P: Primitive> Cast<usize> for Val<P> {
    type Output = Val<u64>;

    fn cast(value: Self) -> Val<u64> {
        value.cast()
    }
}

impl<P: Primitive> Cast<isize> for Val<P> {
    type Output = Val<i64>;

    fn cast(value: Self) -> Val<i64> {
        value.cast()
    }
}

impl Cast<char> for Val<u8> {
    type Output = Val<char>;

    fn cast(byte: Self) -> Val<char> {
        byte.into()
    }
}

impl<P> Like<Val<P>> {
    #[track_caller]
    pub fn cast<T>(self, value: Val<P>, _: Like<T>, _: impl FnOnce(T) -> T) -> <Val<P> as Cast<T>>::Output
    where
        Val<P>: Cast<T>,
    {
        Cast::cast(value)
    }
}

pub trait CastVariant<V: Value + Lift<Element: Fieldless>>: Sized {
    #[track_caller]
    fn cast<T>(self, value: V, _: Like<T>, cast: impl Fn(V::Element) -> T) -> Val<T::Staged>
    where
        T: crate::AnyInteger,
    {
        by_variant::<V::Element, T::Staged>(value.lift(), |variant| T::staged(cast(variant)))
    }
}

impl<V: Value + Lift<Element: Fieldless>> CastVariant<V> for Like<V> {}

pub trait HostCast<A> {
    fn cast<T>(&self, value: A, _: Like<T>, cast: impl FnOnce(A) -> T) -> T {
        cast(value)
    }
}

impl<A> HostCast<A> for Like<A> {}

/// What `result` gives for the variant that `value` is.
#[track_caller]
pub(super) fn by_variant<E: Fieldless, T: Primitive>(value: Exp<E>, result: impl Fn(E) -> Val<T>) -> Val<T> {
    let site = crate::trace::Site::here("variant");
    let tag: Val<u32> = site.record(|trace| {
        let tag = trace.flatten(value)[0];
        let tag = trace.builder.cast(tag, warpfold_ir::ScalarType::U32);
        Val::from_id(trace, tag)
    });
    let results = E::VARIANTS.iter().zip(0u32..).map(|(&variant, position)| (result(variant), position));
    results
        .reduce(|(chosen, _), (own, position)| (tag.eq(position).select(own, chosen), 0))
        .expect("it has a variant")
        .0
}
