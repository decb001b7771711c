//! How a derived type stands for a tuple of its fields.
//!
//! Kernels trust that each array has the extents beside it, so no impl outside this crate may touch a trace or a call,
//! whose types it cannot name. It gives a tuple instead, and the tuple's impl does the work.

#![allow(missing_docs, reason = "only macros use it")]

use crate::host::{Call, Results};
use crate::trace::{Id, Slot, Trace};
use crate::value::Stage;
use crate::{Argument, Element, Error, Value};
use std::marker::PhantomData;
use warpfold_ir::signature::{Record, ValueType};

/// A value that is made of others. Rust sometimes blames this trait where a type is no `Value`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a staged value",
    note = "write a scalar as `Val<f32>` and an array as `Vector<f32>`"
)]
#[doc(hidden)]
pub trait Composite: Copy + Stage<Staged = Self> + 'static {
    type Output;

    fn composite_type() -> ValueType;

    /// The fields' types stay opaque, since they may be less visible than their struct.
    fn bridge() -> Bridge<Self, impl Value>;
}

pub struct Bridge<C: Composite, Fields: Value> {
    pub split: fn(C) -> Fields,
    pub join: fn(Fields) -> C,
    pub join_output: fn(Fields::Output) -> C::Output,
}

#[diagnostic::do_not_recommend]
impl<C: Composite> Value for C {
    type Output = C::Output;

    fn value_type() -> ValueType {
        C::composite_type()
    }

    fn push_slots(slots: &mut Vec<Slot>) {
        fn of<C: Composite, Fields: Value>(_: Bridge<C, Fields>, slots: &mut Vec<Slot>) {
            Fields::push_slots(slots);
        }
        of(C::bridge(), slots);
    }

    fn push_ids(value: C, trace: &mut Trace, ids: &mut Vec<Id>) {
        Value::push_ids((C::bridge().split)(value), trace, ids);
    }

    fn take_ids(trace: &mut Trace, ids: &mut &[Id]) -> C {
        (C::bridge().join)(Value::take_ids(trace, ids))
    }

    fn take_output(results: &mut Results) -> C::Output {
        fn of<C: Composite, Fields: Value>(bridge: Bridge<C, Fields>, results: &mut Results) -> C::Output {
            (bridge.join_output)(Fields::take_output(results))
        }
        of(C::bridge(), results)
    }
}

/// The type of a struct, given its name and its fields' as the source spells them.
pub fn record_type(name: &str, fields: Vec<(&str, ValueType)>) -> ValueType {
    let plain = |name: &str| name.split('<').next().unwrap_or(name).trim().trim_start_matches("r#").to_owned();
    let fields = fields.into_iter().map(|(name, ty)| (plain(name), ty)).collect();
    ValueType::Record(Record { name: plain(name), fields })
}

/// Takes the data for one parameter of type `V`.
pub struct Receiver<'c, 'a, V>(&'c mut Call<'a>, PhantomData<V>);

impl<'c, 'a, V: Value> Receiver<'c, 'a, V> {
    pub(crate) fn new(call: &'c mut Call<'a>) -> Self {
        Self(call, PhantomData)
    }

    pub fn element<T: Element<Exp = V>>(self, element: T) -> Result<(), Error> {
        self.0.element(element)
    }

    pub fn fields<Fields: Value>(self, fields: impl Argument<Fields>) -> Result<(), Error> {
        assert_alike::<V, Fields>();
        self.0.temporary(fields)
    }
}

/// A field of an argument that is given by value, for a parameter of type `V`.
#[doc(hidden)]
pub struct Field<'a, V, A>(pub &'a mut A, pub PhantomData<V>);

#[diagnostic::do_not_recommend]
impl<V: Value, A: Argument<V>> Argument<V> for Field<'_, V, A> {
    fn push_data<'a>(field: &'a mut Self, call: &mut Call<'a>) -> Result<(), Error> {
        A::push_data(field.0, call)
    }
}

pub(crate) fn assert_alike<Whole: Value, Fields: Value>() {
    let [whole, fields] = [std::any::type_name::<Whole>(), std::any::type_name::<Fields>()];
    assert!(Slot::of::<Whole>() == Slot::of::<Fields>(), "`{whole}` is not made of `{fields}`");
}

/// What a trait's hook for derived types does in an impl that is neither derived nor this crate's.
pub(crate) fn not_derived<T: ?Sized, R>(trait_name: &str) -> R {
    panic!("`{trait_name}` cannot be implemented by hand, as it is for `{}`", std::any::type_name::<T>())
}
