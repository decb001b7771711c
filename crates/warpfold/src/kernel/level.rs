//! The levels, as types. A `&mut` to one is the right to run its code, which no closure at a lower level can borrow.

use super::spread::{barrier, spread};
use super::{Grid, len::Len};
use crate::staged::Variable;
use crate::trace::{Id, Site, Trace};
use crate::{AnyInteger, Val};
use sealed::{Entry, Proof, Rank};
use std::{any::Any, marker::PhantomData};
use warpfold_ir::graph;

pub(super) mod sealed {
    pub trait Rank: 'static {
        /// A grid has none: its code is the program's own.
        const LEVEL: Option<super::graph::Level>;
    }

    pub trait Entry: Sized + super::Variable {
        fn enter(_: Proof) -> Self;
    }

    /// Only this module's parent can make one, so no user can make a level.
    pub struct Proof(pub(in crate::kernel) ());
}

/// [`Thread`], [`Warp`], [`Block`] or [`Grid`]. This trait is sealed.
pub trait Level: Rank {}

/// A level that has fast memory of its own: [`Thread`], [`Warp`] or [`Block`]. This trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no fast memory and no barrier",
    label = "this needs a `Thread`, a `Warp` or a `Block`",
    note = "the blocks of a grid cannot wait for one another; `Grid::launch` stores an array for the next kernel to read"
)]
pub trait Local: Level + Entry {
    /// Runs `body` for each index below `count`, for what it does to [`Mutable`](super::Mutable) arrays. Units of a
    /// lower level share out the indices, and this level itself takes them in turn. No barrier follows.
    #[track_caller]
    fn for_each<K: Within<Self>>(&mut self, count: impl AnyInteger, body: impl Fn(&mut K, Val<i64>)) {
        let site = Site::here("for_each");
        spread::<Self, K>(site, Len::clamped(site, count), &body);
    }

    /// Waits for all the threads of this level, and lets each see what the others have written.
    #[track_caller]
    fn sync(&mut self) {
        barrier::<Self>(Site::here("sync"), Vec::new());
    }
}

/// A level that is `L` or lies below it. This trait is sealed.
#[diagnostic::on_unimplemented(
    message = "the code of a `{Self}` cannot run inside that of a `{L}`",
    note = "a `Grid` holds blocks, a `Block` holds warps, and a `Warp` holds threads"
)]
pub trait Within<L: Level>: Local {}

macro_rules! local {
    ($($(#[$doc:meta])* $name:ident within $($outer:ident)*;)*) => {$(
        $(#[$doc])*
        pub struct $name(PhantomData<*const ()>);

        impl Rank for $name {
            const LEVEL: Option<graph::Level> = Some(graph::Level::$name);
        }

        impl Entry for $name {
            fn enter(_: Proof) -> Self {
                Self(PhantomData)
            }
        }

        /// It holds nothing, so a staged branch or loop may borrow it.
        impl Variable for $name {
            fn keep(&mut self, _: &mut Trace) -> Box<dyn Any> {
                Box::new(())
            }

            fn put_back(&mut self, _: &dyn Any) {}

            fn ids(&self, _: &mut Trace) -> Vec<Id> {
                Vec::new()
            }

            fn set(&mut self, _: &mut Trace, _: &[Id]) {}
        }

        impl Level for $name {}
        impl Local for $name {}
        $(impl Within<$outer> for $name {})*
    )*};
}

local! {
    /// 32 threads that can read one another's [`Lanes`](super::Lanes). Its arrays lie in shared memory.
    Warp within Warp Block Grid;
    /// Up to 1024 threads. Its arrays lie in shared memory.
    Block within Block Grid;
}

local! {
    /// One thread. Its arrays lie in registers.
    Thread within;
}

impl<L: Level> Within<L> for Thread {}

impl Rank for Grid {
    const LEVEL: Option<graph::Level> = None;
}

impl Level for Grid {}

pub(super) fn enter<L: Local>() -> L {
    L::enter(Proof(()))
}
