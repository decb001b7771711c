//! Small fixed arrays inside an element. They live in registers, so a staged index is a tree of choices.

use crate::seal::Seal;
use crate::trace::Site;
use crate::{AnyInteger, Element, Exp, Lift, Operand, Val, Value, val};
use warpfold_ir::ScalarType;

/// A staged index into a fixed array, whose items may be staged or from the host. This trait is sealed.
///
/// A literal index costs nothing, and a staged one costs a `select` for each item, so a long table is better as a
/// [`Vector::constant`](crate::Vector::constant). An index outside the array is an
/// [`Error::OutOfBounds`](crate::Error::OutOfBounds).
pub trait ArrayIndex<T: Element, const N: usize>: Lift<Element = [T; N]> {
    #[doc(hidden)]
    const SEAL: Seal;

    /// `self[index]`.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let along = Device::auto()?.compile(|points: Vector<[f32; 3]>, axis: Val<u8>| points.map(|p| p.at(axis)))?;
    /// assert_eq!(along.run(&[[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]], 1)?.to_vec()?, [2.0, 5.0]);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    fn at(self, index: impl AnyInteger) -> Exp<T> {
        read_item::<T, N>(Site::here("at"), self.lift(), index)
    }

    /// This array after `self[index] = item`.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let tally = Device::auto()?.compile(|votes: Vector<u8>| {
    ///     votes.fold(val([0; 3]), |counts, vote| counts.with(vote, counts.at(vote) + 1))
    /// })?;
    /// assert_eq!(tally.run(&[2, 0, 2])?, [1, 0, 2]);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    fn with(self, index: impl AnyInteger, item: impl Operand<T>) -> [Exp<T>; N] {
        write_item::<T, N>(Site::here("with"), self.lift(), index, item.lift())
    }
}

impl<L: Lift, const N: usize> ArrayIndex<L::Element, N> for [L; N] {
    const SEAL: Seal = Seal;
}

pub(crate) fn read_item<T: Element, const N: usize>(site: Site, items: [Exp<T>; N], index: impl AnyInteger) -> Exp<T> {
    match known_position(index, N) {
        Some(known) => items[known],
        None => checked(site, index, N, |index| choose::<T>(&items, index, 1)),
    }
}

pub(crate) fn write_item<T: Element, const N: usize>(
    site: Site,
    mut items: [Exp<T>; N],
    index: impl AnyInteger,
    item: Exp<T>,
) -> [Exp<T>; N] {
    if let Some(known) = known_position(index, N) {
        items[known] = item;
        return items;
    }
    checked(site, index, N, |index| {
        std::array::from_fn(|position| index.eq(position as u32).select(item, items[position]))
    })
}

/// A literal outside the array is left to a check, since it may lie in a branch that is never taken.
fn known_position(index: impl AnyInteger, len: usize) -> Option<usize> {
    AnyInteger::staged(index).literal_value()?.int().try_into().ok().filter(|&position| position < len)
}

/// What `access` makes of the index, whose check lives for as long as any part of that is needed.
fn checked<V: Value>(site: Site, index: impl AnyInteger, len: usize, access: impl FnOnce(Val<u32>) -> V) -> V {
    let (position, token) = site.record(|trace| {
        let (index, len) = (AnyInteger::staged(index).id(trace), trace.literal(len as i64));
        let (wide, token) = trace.builder.check_index(&[index], &[len], None, site.origin());
        let position = trace.builder.cast(wide[0], ScalarType::U32);
        (Val::from_id(trace, position), token)
    });
    let fields = site.call(|| access(position));
    site.record(|trace| {
        let fields: Vec<_> = fields.into_iter().map(|field| trace.builder.after_check(field, token)).collect();
        trace.assemble(&fields)
    })
}

/// Picks by the bits of `index`, from `bit` upwards.
fn choose<T: Element>(items: &[Exp<T>], index: Val<u32>, bit: u32) -> Exp<T> {
    match items {
        [] => val(T::BLANK),
        [only] => *only,
        _ => {
            let is_odd = (index & bit).ne(0);
            let pick = |pair: &[Exp<T>]| if let &[even, odd] = pair { is_odd.select(odd, even) } else { pair[0] };
            choose::<T>(&items.chunks(2).map(pick).collect::<Vec<_>>(), index, bit * 2)
        }
    }
}
