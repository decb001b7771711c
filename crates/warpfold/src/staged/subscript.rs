//! `base[index]`. A staged base is indexed through a temporary, which holds the item so that it can lend it, and writes
//! a changed item back when the statement ends. Any other base is indexed as it is.

use crate::element::{read_item, write_item};
use crate::trace::Site;
use crate::{Coordinates, Element, Exp, Integer, Lift, Slices, Tensor, Val, Value};
use std::cell::OnceCell;
use std::ops::{Index, IndexMut};

pub trait Lookup<I>: Copy {
    type Item;

    fn read(self, site: Site, index: I) -> Self::Item;
}

#[diagnostic::on_unimplemented(
    message = "a staged index cannot change this `{Self}`, which is on the host",
    note = "declare it with `let mut`, which stages it"
)]
pub trait Update<I>: Lookup<I> {
    fn write(self, site: Site, index: I, item: Self::Item) -> Self;
}

impl<T: Element, C: Coordinates<D>, const D: usize> Lookup<C> for Tensor<T, D> {
    type Item = Exp<T>;

    fn read(self, site: Site, index: C) -> Exp<T> {
        self.get_at(site, index)
    }
}

impl<T: Element, C: Coordinates<D>, const D: usize> Update<C> for Tensor<T, D> {
    fn write(self, site: Site, index: C, item: Exp<T>) -> Self {
        self.with_at(site, index, item)
    }
}

/// A tensor that is indexed with ranges, to give one of rank `E`.
#[derive(Clone, Copy)]
pub struct Sliced<T, const D: usize, const E: usize>(Tensor<T, D>);

impl<T: Element, S: Slices<D, E>, const D: usize, const E: usize> Lookup<S> for Sliced<T, D, E> {
    type Item = Tensor<T, E>;

    fn read(self, site: Site, slices: S) -> Tensor<T, E> {
        self.0.slice_at(site, slices)
    }
}

impl<T: Element, S: Slices<D, E>, const D: usize, const E: usize> Update<S> for Sliced<T, D, E> {
    fn write(self, site: Site, slices: S, part: Tensor<T, E>) -> Self {
        Self(self.0.with_slice_at(site, slices, part))
    }
}

impl<L: Lift, const N: usize> Lookup<usize> for [L; N] {
    type Item = L;

    fn read(self, site: Site, index: usize) -> L {
        *self.get(index).unwrap_or_else(|| panic!("{}: the index is {index}, but the length is {N}", site.at))
    }
}

impl<L: Lift, const N: usize> Update<usize> for [L; N] {
    fn write(mut self, _: Site, index: usize, item: L) -> Self {
        self[index] = item;
        self
    }
}

impl<L: Lift, T: Integer, const N: usize> Lookup<Val<T>> for [L; N] {
    type Item = Exp<L::Element>;

    fn read(self, site: Site, index: Val<T>) -> Self::Item {
        read_item::<L::Element, N>(site, self.lift(), index)
    }
}

#[diagnostic::do_not_recommend]
impl<V, E, T: Integer, const N: usize> Update<Val<T>> for [V; N]
where
    V: Value + Lift<Element = E>,
    E: Element<Exp = V>,
{
    fn write(self, site: Site, index: Val<T>, item: V) -> Self {
        write_item::<E, N>(site, self, index, item)
    }
}

/// What is indexed through a temporary, perhaps behind references.
pub trait Container {
    type Inner: Copy;

    fn inner(&self) -> Self::Inner;
}

impl<T: Element, const D: usize> Container for Tensor<T, D> {
    type Inner = Self;

    fn inner(&self) -> Self {
        *self
    }
}

impl<L: Lift, const N: usize> Container for [L; N] {
    type Inner = Self;

    fn inner(&self) -> Self {
        *self
    }
}

macro_rules! references {
    ($($reference:ty),*) => {$(
        impl<C: Container> Container for $reference {
            type Inner = C::Inner;

            fn inner(&self) -> C::Inner {
                C::inner(self)
            }
        }
    )*};
}

references!(&C, &mut C);

pub struct Base<B>(pub Site, pub B);

impl<C: Container> Base<&C> {
    pub fn items<O>(self) -> Reader<C::Inner, O> {
        Reader { site: self.0, base: self.1.inner(), item: OnceCell::new() }
    }
}

impl<T: Element, C: Container<Inner = Tensor<T, D>>, const D: usize> Base<&C> {
    pub fn parts<O, const E: usize>(self) -> Reader<Sliced<T, D, E>, O> {
        Reader { site: self.0, base: Sliced(self.1.inner()), item: OnceCell::new() }
    }
}

impl<C: Container<Inner = C> + Copy> Base<&mut C> {
    pub fn items<I, O>(self) -> Writer<C, I, O, impl FnMut(C)>
    where
        C: Update<I, Item = O>,
    {
        let Self(site, place) = self;
        Writer { reader: Base(site, &*place).items(), changed: None, store: |new| *place = new }
    }
}

impl<T: Element, const D: usize> Base<&mut Tensor<T, D>> {
    pub fn parts<I, O, const E: usize>(self) -> Writer<Sliced<T, D, E>, I, O, impl FnMut(Sliced<T, D, E>)>
    where
        Sliced<T, D, E>: Update<I, Item = O>,
    {
        let Self(site, place) = self;
        Writer { reader: Base(site, &*place).parts(), changed: None, store: |Sliced(new)| *place = new }
    }
}

pub trait HostBase<B> {
    fn items(self) -> B;
    fn parts(self) -> B;
}

impl<B> HostBase<B> for Base<B> {
    fn items(self) -> B {
        self.1
    }

    fn parts(self) -> B {
        self.1
    }
}

pub struct Reader<B, O> {
    site: Site,
    base: B,
    item: OnceCell<O>,
}

impl<B: Lookup<I, Item = O>, I, O> Index<I> for Reader<B, O> {
    type Output = O;

    fn index(&self, index: I) -> &O {
        self.item.get_or_init(|| self.base.read(self.site, index))
    }
}

pub struct Writer<B: Update<I, Item = O>, I, O, F: FnMut(B)> {
    reader: Reader<B, O>,
    changed: Option<(I, O)>,
    store: F,
}

impl<B: Update<I, Item = O>, I, O, F: FnMut(B)> Index<I> for Writer<B, I, O, F> {
    type Output = O;

    fn index(&self, index: I) -> &O {
        &self.reader[index]
    }
}

impl<B: Update<I, Item = O>, I: Clone, O, F: FnMut(B)> IndexMut<I> for Writer<B, I, O, F> {
    fn index_mut(&mut self, index: I) -> &mut O {
        let item = self.reader.base.read(self.reader.site, index.clone());
        &mut self.changed.insert((index, item)).1
    }
}

impl<B: Update<I, Item = O>, I, O, F: FnMut(B)> Drop for Writer<B, I, O, F> {
    fn drop(&mut self) {
        if let Some((index, item)) = self.changed.take().filter(|_| !std::thread::panicking()) {
            (self.store)(self.reader.base.write(self.reader.site, index, item));
        }
    }
}
