//! Push arrays. Every way to make one writes each index exactly once.

use super::len::{Len, calculate, offset};
use super::spread::is_below;
use super::state::{Key, Sink, Writer};
use super::{Level, Local, Mutable, Pull};
use crate::control::branch;
use crate::trace::{Id, Site};
use crate::{AnyInteger, Element, Exp, Lift, Val, val};
use std::{marker::PhantomData, rc::Rc, sync::Arc};
use warpfold_ir::BinaryOp::{Add, Sub};
use warpfold_ir::graph;
use warpfold_ir::message::{Piece, Template};
use warpfold_ir::{CompareOp, FaultKind};

/// A length, and a way for the threads of `L` to write every element. It cannot be indexed until it is
/// [computed](Self::compute), but it can be joined and permuted with no test of an index.
///
/// ```
/// # use warpfold::{kernel::*, prelude::*};
/// let swapped = Device::auto()?.compile(|xs: Vector<i32>| {
///     Grid::new().launch(xs.pull().chunks(4).concat(|_: &mut Warp, chunk| {
///         let chunk = chunk.pad(4, 0);
///         chunk.odds().push().interleave(chunk.evens())
///     }))
/// })?;
/// assert_eq!(swapped.run(&[1, 2, 3, 4, 5])?.to_vec()?, [2, 1, 4, 3, 0, 5, 0, 0]);
/// # Ok::<(), warpfold::Error>(())
/// ```
#[must_use]
pub struct Push<L, T> {
    pub(super) len: Len,
    key: Key,
    marker: PhantomData<*const (L, T)>,
}

impl<L, T> Clone for Push<L, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<L, T> Copy for Push<L, T> {}

/// An array that the threads of `L` can write: any [`Pull`], or a [`Push`] of that very level. This trait is sealed.
#[diagnostic::on_unimplemented(
    message = "a `{L}` cannot write a `{Self}`",
    note = "it takes a `Pull`, or a `Push<{L}, _>`; `concat` joins the push arrays of a lower level into one of a higher"
)]
pub trait IntoPush<L: Level>: Copy + 'static {
    /// The type of its elements.
    type Element: Element;

    #[doc(hidden)]
    fn into_push(source: Self, site: Site) -> Push<L, Self::Element>;
}

#[diagnostic::do_not_recommend]
impl<L: Level, T: Element> IntoPush<L> for Pull<T> {
    type Element = T;

    fn into_push(pull: Self, site: Site) -> Push<L, T> {
        pull.push_at(site)
    }
}

#[diagnostic::do_not_recommend]
impl<L: Level, T: Element> IntoPush<L> for Push<L, T> {
    type Element = T;

    fn into_push(push: Self, _: Site) -> Self {
        push
    }
}

impl<L: Level, T: Element> Push<L, T> {
    pub(super) fn from_writer(site: Site, len: Len, write: impl Fn(Site, Sink) + 'static) -> Self {
        let write: Writer = Rc::new(write);
        Self { len, key: site.record(|trace| Key::new(trace, |state| &mut state.writers, write)), marker: PhantomData }
    }

    pub(super) fn write(self, site: Site, sink: Sink) {
        self.key.call(site, |state| &mut state.writers, |write| write(site, sink));
    }

    /// Writes the element of each index `i` at `i * step + start`.
    pub(super) fn write_stepped(self, site: Site, start: Val<i64>, step: Val<i64>, sink: Sink) {
        self.write(site, &|index, fields| sink(offset(site, index, step, start), fields));
    }

    /// The number of elements.
    pub fn len(self) -> Val<i64> {
        self.len.0
    }

    /// Applies `f` to each element, in the thread that writes it.
    #[track_caller]
    pub fn map<U: Lift>(self, f: impl Fn(Exp<T>) -> U + 'static) -> Push<L, U::Element> {
        Push::from_writer(Site::here("map"), self.len, move |site, sink| {
            self.write(site, &|index, fields| sink(index, &site.flatten(f(site.assemble(fields)).lift())));
        })
    }

    /// The elements from last to first.
    #[track_caller]
    pub fn reverse(self) -> Self {
        Self::from_writer(Site::here("reverse"), self.len, move |site, sink| {
            self.write_stepped(site, calculate(site, self.len.0, Sub, val(1)), val(-1), sink);
        })
    }

    /// The first `count` elements: all if there are fewer, and none if `count` is negative. The others are still
    /// worked out.
    #[track_caller]
    pub fn take(self, count: impl AnyInteger) -> Self {
        let site = Site::here("take");
        let len = self.len.min(site, Len::clamped(site, count));
        Self::from_writer(site, len, move |site, sink| {
            self.write(site, &|index, fields| {
                branch(site, is_below(site, index, len.0), || sink(index, fields), || ())
            });
        })
    }

    /// These elements and then `other`'s. A grid runs a kernel for each.
    #[track_caller]
    pub fn append<S: IntoPush<L, Element = T>>(self, other: S) -> Self {
        let site = Site::here("append");
        let other = S::into_push(other, site);
        Self::from_writer(site, self.len.plus(site, other.len), move |site, sink| {
            self.write(site, sink);
            other.write_stepped(site, self.len.0, val(1), sink);
        })
    }

    /// These elements at the even indices, and `other`'s at the odd ones. So `other` must be as long, or one shorter;
    /// if not, that is an [`Error::ShapeMismatch`](crate::Error::ShapeMismatch).
    #[track_caller]
    pub fn interleave<S: IntoPush<L, Element = T>>(self, other: S) -> Self {
        let site = Site::here("interleave");
        let other = S::into_push(other, site);
        let fitting = Len(calculate(site, other.len.0, Add, val(1))).min(site, self.len);
        self.len.require(site, fitting.max(site, other.len));
        Self::from_writer(site, self.len.plus(site, other.len), move |site, sink| {
            self.write_stepped(site, val(0), val(2), sink);
            other.write_stepped(site, val(1), val(2), sink);
        })
    }

    /// Moves the element at each index `i` to `to(i)`.
    ///
    /// `back` must undo `to`, which shows that no two elements meet. If it does not, that is an
    /// [`Error::AssertionFailed`](crate::Error::AssertionFailed), and a place that is out of bounds is an
    /// [`Error::OutOfBounds`](crate::Error::OutOfBounds).
    ///
    /// ```
    /// # use warpfold::{kernel::*, prelude::*};
    /// let rotated = Device::auto()?.compile(|xs: Vector<i32>| {
    ///     let n = xs.len();
    ///     Grid::new().launch(xs.pull().push().permute(move |i| (i + 1) % n, |i| (i + n - 1) % n))
    /// })?;
    /// assert_eq!(rotated.run(&[1, 2, 3])?.to_vec()?, [3, 1, 2]);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn permute(self, to: impl Fn(Val<i64>) -> Val<i64> + 'static, back: impl FnOnce(Val<i64>) -> Val<i64>) -> Self {
        let own = Site::here("permute");
        let back = Traced::new(own, back);
        Self::from_writer(own, self.len, move |site, sink| {
            self.write(site, &|index, fields| {
                let place = to(index);
                let is_inside: Val<bool> = Val::apply(own, CompareOp::InRange, &[place, self.len.0]);
                own.check(is_inside, FaultKind::SliceOutOfBounds, place, self.len.0);
                let text = Piece::Text("`permute` needs `back(to(i))` to be `i`".into());
                let is_undone = Val::apply(own, CompareOp::Eq, &[back.call(own, place), index]);
                own.check(is_undone, FaultKind::Assertion(Arc::new(Template(vec![text]))), (), ());
                sink(place, fields);
            });
        })
    }

    /// A [`permute`](Self::permute) with no check.
    ///
    /// # Safety
    ///
    /// `to` must take the indices to themselves, one to one.
    #[track_caller]
    #[allow(unsafe_code, reason = "the caller vouches for the indices")]
    pub unsafe fn permute_unchecked(self, to: impl Fn(Val<i64>) -> Val<i64> + 'static) -> Self {
        Self::from_writer(Site::here("permute_unchecked"), self.len, move |site, sink| {
            self.write(site, &|index, fields| sink(to(index), fields));
        })
    }

    /// Stores the elements in the fast memory of a level, where all its threads can read them.
    ///
    /// | Level | Memory | Barrier |
    /// |---|---|---|
    /// | [`Thread`](super::Thread) | Registers, for up to 256 elements | None |
    /// | [`Warp`](super::Warp) | Shared | The warp's |
    /// | [`Block`](super::Block) | Shared | The warp's if the first warp makes every write and read; else the block's |
    ///
    /// The length must be known or bounded. Later arrays of the same level and width take over the memory once this
    /// one has been read for the last time.
    #[track_caller]
    pub fn compute(self, _level: &mut L) -> Pull<T>
    where
        L: Local,
    {
        let site = Site::here("compute");
        Mutable::filled(site, self).publish(site).view(site)
    }

    /// A [`compute`](Self::compute) with no barrier.
    ///
    /// # Safety
    ///
    /// An element must be read only by the thread that wrote it, or after a later [`sync`](Local::sync). The simulator
    /// reports any other read.
    #[track_caller]
    #[allow(unsafe_code, reason = "the caller vouches for the order")]
    pub unsafe fn compute_unsynced(self, _level: &mut L) -> Pull<T>
    where
        L: Local,
    {
        let site = Site::here("compute_unsynced");
        Mutable::filled(site, self).view(site)
    }
}

/// A function of an index that was traced once, so that it is sure to be the same function wherever it is used.
struct Traced {
    index: Id,
    block: graph::Block,
    result: Id,
}

impl Traced {
    fn new(site: Site, function: impl FnOnce(Val<i64>) -> Val<i64>) -> Self {
        let index = site.record(|trace| trace.declare::<Val<i64>>());
        let (block, result) = site.repeated_block(|| site.call(|| function(site.assemble(&index))));
        Self { index: index[0], block, result: result[0] }
    }

    fn call(&self, site: Site, index: Val<i64>) -> Val<i64> {
        site.record(|trace| {
            let given = [(self.index, index.id(trace)), (self.block.token, trace.builder.token())];
            let mut names = given.into_iter().collect();
            for mut op in self.block.ops.iter().cloned() {
                graph::rename(&mut op, &mut names, &mut trace.builder.types);
                trace.builder.push(op);
            }
            Val::from_id(trace, names.get(&self.result).copied().unwrap_or(self.result))
        })
    }
}
