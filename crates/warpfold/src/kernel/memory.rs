//! Arrays that are stored: in registers, in shared memory or in global memory.

use super::len::Len;
use super::spread::{barrier, effect, sequence};
use super::state::{Cells, Key, Stage};
use super::{Block, Grid, IntoPush, Level, Local, Pull, Push, Thread};
use crate::index::saturate;
use crate::trace::{Id, Site, Slot, Trace};
use crate::{AnyInteger, Element, Exp, Operand, Val, Vector};
use std::marker::PhantomData;
use warpfold_ir::graph::{self, Action, Space, Type};

/// The longest array of a thread, and of a warp or a block. No device has room for the second.
const MAX_REGISTERS: i64 = 256;
const MAX_SHARED: i64 = u32::MAX as i64;

/// An array that belongs to the level `L`, and that its threads can change: safely with [atomics](super::Atomic), and
/// otherwise with `unsafe`. Every index is checked.
///
/// ```
/// # use warpfold::{kernel::*, prelude::*};
/// let histogram = Device::auto()?.compile(|keys: Vector<u8>| {
///     let (bins, chunks) = (Global::from_vector(Vector::fill(4, 0u32)), keys.pull().chunks(4096));
///     Grid::new().for_each(chunks.count(), |block: &mut Block, number| {
///         let (own, keys) = (Shared::new(block, Pull::new(4, |_| 0u32)), chunks.get(number));
///         block.for_each(keys.len(), |thread: &mut Thread, i| _ = own.fetch_add(thread, keys.get(i), 1));
///         let own = own.freeze(block);
///         block.for_each(4, |thread: &mut Thread, bin| _ = bins.fetch_add(thread, bin, own.get(bin)));
///     });
///     bins.to_vector()
/// })?;
/// assert_eq!(histogram.run(&[0, 3, 3, 1])?.to_vec()?, [1, 1, 0, 2]);
/// # Ok::<(), warpfold::Error>(())
/// ```
#[must_use]
pub struct Mutable<L, T> {
    pub(super) len: Len,
    pub(super) key: Key,
    marker: PhantomData<*const (L, T)>,
}

/// A block's mutable array, in shared memory.
pub type Shared<T> = Mutable<Block, T>;

/// A mutable array in global memory, which lasts from kernel to kernel.
pub type Global<T> = Mutable<Grid, T>;

impl<L, T> Clone for Mutable<L, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<L, T> Copy for Mutable<L, T> {}

impl<L: Level, T: Element> Mutable<L, T> {
    pub(super) fn from_cells(trace: &mut Trace, len: Len, fields: Vec<Id>, stage: Stage) -> Self {
        Self { len, key: Key::new(trace, |state| &mut state.cells, Cells { fields, stage }), marker: PhantomData }
    }

    /// The memory of each field, in the kernel that is being traced.
    pub(super) fn memories(self, trace: &mut Trace) -> Vec<Id> {
        let Some(Cells { fields, stage }) = self.key.get(trace, |state| &mut state.cells).cloned() else {
            return trace.declare::<Vector<T>>().split_off(1);
        };
        if matches!(stage, Stage::Local | Stage::Frozen) {
            return fields;
        }
        let touched = trace.kernels.touched.get_or_insert_default();
        if let Some((_, memories)) = touched.iter().find(|known| known.0 == self.key) {
            return memories.clone();
        }
        let memories: Vec<_> = fields.iter().map(|&field| trace.builder.types.like(field)).collect();
        touched.push((self.key, memories.clone()));
        memories
    }

    /// Does `action` to each field, with its own of each of `values`, under `token` or else the current one.
    pub(super) fn access(
        self,
        site: Site,
        token: Option<Id>,
        action: Action,
        index: Val<i64>,
        values: &[&[Id]],
    ) -> Vec<Id> {
        site.record(|trace| {
            let (token, index) = (token.unwrap_or(trace.builder.token()), index.id(trace));
            let memories = self.memories(trace).into_iter().enumerate();
            let access = |(field, memory)| {
                let operands = [memory, index].into_iter().chain(values.iter().map(|values| values[field])).collect();
                let gives = (action != Action::Write).then(|| Type::Scalar(trace.builder.types.element(memory)));
                effect(trace, site, token, action, operands, gives)
            };
            memories.filter_map(access).collect()
        })
    }

    /// The same at an index that the user gave.
    pub(super) fn checked(self, site: Site, action: Action, index: impl AnyInteger, values: &[Exp<T>]) -> Vec<Id> {
        let (index, len) = (saturate(site, index), self.len.id(site));
        let values: Vec<_> = values.iter().map(|&value| site.flatten(value)).collect();
        let token = site.record(|trace| {
            if self.key.get(trace, |state| &mut state.cells).is_some_and(|cells| cells.stage == Stage::Frozen) {
                trace.refuse("uses an array that has been frozen; read what `freeze` gave");
            }
            let index = index.id(trace);
            trace.builder.check_index(&[index], &[len], None, site.origin()).1
        });
        self.access(site, Some(token), action, index, &values.iter().map(Vec::as_slice).collect::<Vec<_>>())
    }

    pub(super) fn fill(self, site: Site, source: Push<L, T>) {
        source.write(site, &|index, fields| _ = self.access(site, None, Action::Write, index, &[fields]));
    }

    /// The number of elements.
    pub fn len(self) -> Val<i64> {
        self.len.0
    }

    /// The element at `index`.
    ///
    /// # Safety
    ///
    /// It must have been written, and no other thread may change it unless a barrier lies between.
    #[track_caller]
    #[allow(unsafe_code, reason = "the caller vouches for the order")]
    pub unsafe fn read(self, _thread: &Thread, index: impl AnyInteger) -> Exp<T> {
        let site = Site::here("read");
        site.assemble(&self.checked(site, Action::Read { is_atomic: false }, index, &[]))
    }

    /// Replaces the element at `index`.
    ///
    /// # Safety
    ///
    /// No other thread may read or change it unless a barrier lies between.
    #[track_caller]
    #[allow(unsafe_code, reason = "the caller vouches for the order")]
    pub unsafe fn write(self, _thread: &Thread, index: impl AnyInteger, value: impl Operand<T>) {
        self.checked(Site::here("write"), Action::Write, index, &[value.lift()]);
    }
}

impl<L: Local, T: Element> Mutable<L, T> {
    pub(super) fn declare(site: Site, len: Len, space: Space, filled: bool) -> Self {
        let limit = if space == Space::Of(graph::Level::Thread) { MAX_REGISTERS } else { MAX_SHARED };
        let most = len.most(site);
        site.record(|trace| {
            match most {
                None => {
                    trace.refuse("needs a length that is known or bounded while tracing; `chunks` and `take` bound one")
                }
                Some(most) if most > limit => {
                    trace.refuse(format!("has {most} elements, but at its level {limit} fit"))
                }
                Some(_) => {}
            }
            let action = Action::Declare { space, len: most.unwrap_or(0).min(limit) as u32, filled };
            let declare = |slot: Slot| {
                effect(trace, site, trace.builder.token(), action, Vec::new(), Some(Type::Array(slot.element())))
            };
            let fields = Slot::of::<Exp<T>>().into_iter().filter_map(declare).collect();
            Self::from_cells(trace, len, fields, Stage::Local)
        })
    }

    fn space() -> Space {
        Space::Of(L::LEVEL.expect("it is local"))
    }

    /// No barrier follows the writes.
    pub(super) fn filled(site: Site, source: Push<L, T>) -> Self {
        let array = Self::declare(site, source.len, Self::space(), true);
        array.fill(site, source);
        array
    }

    pub(super) fn publish(self, site: Site) -> Self {
        barrier::<L>(site, site.record(|trace| self.memories(trace)));
        self
    }

    pub(super) fn view(self, site: Site) -> Pull<T> {
        let action = Action::Read { is_atomic: false };
        Pull::from_reader(site, self.len, move |site, index| self.access(site, None, action, index, &[]))
    }

    /// An array that starts as `source`, whose length must be known or bounded. It is stored as by
    /// [`compute`](Push::compute).
    #[track_caller]
    pub fn new<S: IntoPush<L, Element = T>>(_level: &mut L, source: S) -> Self {
        let site = Site::here("new");
        Self::filled(site, S::into_push(source, site)).publish(site)
    }

    /// An array of `len` elements that have no values yet.
    ///
    /// # Safety
    ///
    /// No element may be read, or changed by an atomic, before it is written. The simulator reports one that is.
    #[track_caller]
    #[allow(unsafe_code, reason = "the caller vouches for the reads")]
    pub unsafe fn uninit(_level: &mut L, len: usize) -> Self {
        let site = Site::here("uninit");
        Self::declare(site, Len::checked(site, len), Self::space(), false)
    }

    /// Waits for all changes, and gives the elements. The array cannot be used again, so this must not lie in a branch
    /// or a loop that the array was made outside.
    #[track_caller]
    pub fn freeze(self, _level: &mut L) -> Pull<T> {
        let site = Site::here("freeze");
        site.record(|trace| {
            self.key.get(trace, |state| &mut state.cells).into_iter().for_each(|cells| cells.stage = Stage::Frozen);
            if self.key.scope != trace.innermost() {
                trace.refuse("lies in a branch or a loop that its array was made outside; move it after that");
            }
        });
        self.publish(site).view(site)
    }
}

impl<T: Element> Global<T> {
    pub(super) fn unwritten(site: Site, len: Len) -> Self {
        let id = len.id(site);
        site.record(|trace| {
            let fields = trace.declare::<Vector<T>>().split_off(1);
            Self::from_cells(trace, len, fields, Stage::NewGlobal { len: id })
        })
    }

    pub(super) fn vector(self, site: Site) -> Vector<T> {
        site.record(|trace| {
            let ids = match self.key.get(trace, |state| &mut state.cells).cloned() {
                Some(Cells { fields, stage: Stage::Global { len } }) => [vec![len], fields].concat(),
                // No kernel has code that writes it, so it is empty.
                _ => Slot::of::<Vector<T>>().into_iter().map(|slot| trace.blank(slot.ty())).collect(),
            };
            trace.assemble(&ids)
        })
    }

    /// An array that starts as `vector`. It takes over the vector's memory if nothing else needs that.
    ///
    /// Kernels that change it must be launched where it is made, and not in a branch or a loop of their own.
    #[track_caller]
    pub fn from_vector(vector: Vector<T>) -> Self {
        let site = Site::here("from_vector");
        let (len, mut ids) = (Len::new(site, vector.extents(site)[0], None), site.flatten(vector));
        site.record(|trace| Self::from_cells(trace, len, ids.split_off(1), Stage::Global { len: ids[0] }))
    }

    /// The elements, as the kernels that have been launched so far left them.
    #[track_caller]
    pub fn to_vector(self) -> Vector<T> {
        self.vector(Site::here("to_vector"))
    }
}

impl<T: Element> Pull<T> {
    /// Replaces the array with `step(level, i, array)` for each `i` below `count`, in a loop that is not unrolled. The
    /// array stays in the fast memory of `level`, and keeps its length.
    ///
    /// ```
    /// # use warpfold::{kernel::*, prelude::*};
    /// let pascal = Device::auto()?.compile(|n: Val<i32>| {
    ///     Grid::new().launch(Push::concat(1, move |block: &mut Block, _| {
    ///         let next = |_: &mut Block, _, row: Pull<i32>| Pull::one(0).append(row).take(5).zip(row).map(|(a, b)| a + b);
    ///         Pull::one(1).pad(5, 0).iterate(block, n, next)
    ///     }))
    /// })?;
    /// assert_eq!(pascal.run(4)?.to_vec()?, [1, 4, 6, 4, 1]);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn iterate<L: Local, R: IntoPush<L, Element = T>>(
        self,
        _level: &mut L,
        count: impl AnyInteger,
        step: impl Fn(&mut L, Val<i64>, Self) -> R,
    ) -> Self {
        let site = Site::here("iterate");
        let state = Mutable::filled(site, self.push_at::<L>(site)).publish(site);
        sequence(site, Len::clamped(site, count), false, (), &|index, ()| {
            let next = R::into_push(step(&mut super::level::enter(), index, state.view(site)), site);
            next.len.require(site, self.len);
            let next = Mutable::filled(site, next).view(site);
            barrier::<L>(site, Vec::new());
            state.fill(site, next.push_at(site));
            barrier::<L>(site, Vec::new());
        });
        state.view(site)
    }
}
