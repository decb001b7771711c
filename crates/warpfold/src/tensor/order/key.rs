//! Sort keys, which the Graph sees as *words*: unsigned integers in the same order, the most significant first.

use crate::derive::not_derived;
use crate::element::Layout;
use crate::trace::{Id, Site, Trace};
use crate::{Element, Exp, Lift, OptionExp, Primitive, Val};
use std::{cmp::Reverse, marker::PhantomData};
use warpfold_ir::{BinaryOp, CompareOp, Scalar, ScalarOp, UnaryOp};

/// What a sort can order by: any staged element, [`Reverse`] of a key, and tuples and arrays of keys. Outside this
/// crate, only the derives implement it.
///
/// The order is Rust's: tuples and arrays compare field by field, `None` comes before `Some`, and `Reverse` descends.
/// Floats follow `total_cmp`, so -0 is below +0, and a NaN goes to the end that its sign names. Devices may give
/// different signs to a NaN that arithmetic makes.
///
/// ```
/// # use warpfold::prelude::*;
/// use std::cmp::Reverse;
///
/// let rank = Device::auto()?.compile(|players: Vector<(char, f32)>| {
///     players.sort_by_key(|(name, score)| (Reverse(score), name))
/// })?;
/// assert_eq!(rank.run(&[('c', 1.5), ('b', 4.0), ('a', 1.5)])?.to_vec()?, [('b', 4.0), ('a', 1.5), ('c', 1.5)]);
/// # Ok::<(), warpfold::Error>(())
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a sort key",
    note = "a key is a staged element, `std::cmp::Reverse` of a key, or a tuple or an array of keys"
)]
pub trait SortKey: Copy {
    #[doc(hidden)]
    fn push_words(key: Self, trace: &mut Trace, words: &mut Vec<Id>) {
        SortKey::push_words(Self::fields(key), trace, words);
    }

    /// What a derived type has instead.
    #[doc(hidden)]
    fn fields(_key: Self) -> impl SortKey {
        not_derived::<Self, ()>("SortKey")
    }
}

fn words_in(trace: &mut Trace, key: impl SortKey) -> Vec<Id> {
    let mut words = Vec::new();
    SortKey::push_words(key, trace, &mut words);
    words
}

pub(super) fn words(site: Site, key: impl SortKey) -> Vec<Id> {
    site.record(|trace| words_in(trace, key))
}

/// Whether the key with the words `left` comes strictly before the one with `right`.
pub(super) fn precedes(site: Site, left: &[Id], right: &[Id]) -> Val<bool> {
    site.record(|trace| {
        let equal_does_not = trace.literal(false);
        let holds = left.iter().zip(right).rev().fold(equal_does_not, |by_later, (&a, &b)| {
            let [is_less, is_equal] = [CompareOp::Lt, CompareOp::Eq].map(|op| trace.builder.scalar(op, &[a, b]));
            let wins_tie = trace.builder.scalar(BinaryOp::And, &[is_equal, by_later]);
            trace.builder.scalar(BinaryOp::Or, &[is_less, wins_tie])
        });
        Val::from_id(trace, holds)
    })
}

impl<T: Primitive> SortKey for Val<T> {
    fn push_words(key: Self, trace: &mut Trace, words: &mut Vec<Id>) {
        let (value, ty, word) = (key.id(trace), T::TYPE, T::TYPE.unsigned());
        if !T::IS_FLOAT && !ty.is_signed() {
            return words.push(trace.builder.cast(value, word));
        }
        let bits = trace.builder.scalar(ScalarOp::Bitcast(word), &[value]);
        let mut flipped = trace.literal(Scalar::from_bits(word, 1 << (ty.bits() - 1)));
        if T::IS_FLOAT {
            // Negative floats descend as their bits ascend, so all their bits flip.
            let signed = trace.builder.cast(bits, ty.signed());
            let shift = trace.literal(Scalar::from_int(ty.signed(), (ty.bits() - 1).into()));
            let sign = trace.builder.scalar(BinaryOp::Shr, &[signed, shift]);
            let sign = trace.builder.cast(sign, word);
            flipped = trace.builder.scalar(BinaryOp::Or, &[sign, flipped]);
        }
        words.push(trace.builder.scalar(BinaryOp::Xor, &[bits, flipped]));
    }
}

impl<K: SortKey> SortKey for Reverse<K> {
    fn push_words(Reverse(key): Self, trace: &mut Trace, words: &mut Vec<Id>) {
        words.extend(words_in(trace, key).into_iter().map(|word| trace.builder.scalar(UnaryOp::Not, &[word])));
    }
}

impl<T: Element> SortKey for OptionExp<T>
where
    Exp<T>: SortKey,
{
    fn fields(key: Self) -> impl SortKey {
        Columns::<Self, _>((key.is_some, key.payload), PhantomData)
    }
}

/// The fields of the staged element `L`. If it is an enum, those of the variants that it is not mean nothing, so they
/// must not decide a tie.
#[derive(Clone, Copy)]
#[doc(hidden)]
pub struct Columns<L, K>(pub K, pub PhantomData<L>);

#[diagnostic::do_not_recommend]
impl<L: Lift, K: SortKey> SortKey for Columns<L, K> {
    fn push_words(Self(columns, _): Self, trace: &mut Trace, words: &mut Vec<Id>) {
        let Layout::Enum { variants, .. } = L::Element::layout() else { return K::push_words(columns, trace, words) };
        let mut fields = words_in(trace, columns).into_iter();
        let tag = fields.next().expect("an enum has a tag");
        words.push(tag);
        for (position, variant) in (0..).zip(variants) {
            let position = trace.literal(Scalar::from_int(trace.builder.types.element(tag), position));
            let is_held = trace.builder.scalar(CompareOp::Eq, &[tag, position]);
            for word in fields.by_ref().take(variant.width()) {
                let zero = trace.literal(Scalar::zero(trace.builder.types.element(word)));
                words.push(trace.builder.scalar(ScalarOp::Select, &[is_held, word, zero]));
            }
        }
    }
}

impl<K: SortKey, const N: usize> SortKey for [K; N] {
    fn push_words(keys: Self, trace: &mut Trace, words: &mut Vec<Id>) {
        keys.into_iter().for_each(|key| K::push_words(key, trace, words));
    }
}

macro_rules! tuple_key {
    ($($K:ident $_other:ident $_name:ident $field:tt),*) => {
        #[allow(unused_variables, reason = "the empty tuple")]
        impl<$($K: SortKey),*> SortKey for ($($K,)*) {
            fn push_words(keys: Self, trace: &mut Trace, words: &mut Vec<Id>) {
                $($K::push_words(keys.$field, trace, words);)*
            }
        }
    };
}

for_each_tuple!(tuple_key);
