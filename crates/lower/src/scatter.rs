//! What every scatter skeleton needs: where an element goes, and what happens when it meets another.

use crate::Job;
use warpfold_ir::graph::{Nest, Scatter};
use warpfold_ir::{BinaryOp, Scalar, ScalarType};
use warpfold_kernel::{Array, Val};
use warpfold_plan::{Host, Input, Step, Target, Unsupported};

/// One element on its way to a destination.
pub struct Update<'k> {
    /// False if it is dropped or out of bounds.
    pub wanted: Val<'k>,
    pub position: Val<'k>,
    pub values: Vec<Val<'k>>,
}

/// One field of a table that a few lanes fill alone, and merge into the destination at the end.
#[derive(Clone, Copy)]
pub struct PrivateField {
    pub op: BinaryOp,
    /// Its type is that of the table.
    pub identity: Scalar,
}

impl PrivateField {
    /// The most elements that one table may take, so that its narrow counters cannot wrap.
    pub const CAPACITY: i64 = 1 << 31;
}

/// The fields of a private table, if the combiner has an identity for each. 64-bit counts get 32-bit counters.
pub fn private_fields(step: &Step, scatter: &Scatter) -> Option<Vec<PrivateField>> {
    let field = |(op, &value): (BinaryOp, _)| {
        let ty = step.types.element(value);
        let adds_one =
            op == BinaryOp::Add && matches!(step.input(value), Some(Input::Constant(one)) if one.bits() == 1);
        let ty = if adds_one && ty.is_integer() && ty.size() == 8 { ScalarType::U32 } else { ty };
        Some(PrivateField { op, identity: op.identity(ty)? })
    };
    scatter.combiner.as_ref()?.fieldwise()?.into_iter().zip(&scatter.values).map(field).collect()
}

/// Has `target` run each scatter of a step in a pass of its own, and whatever else it does in another.
pub fn take_apart(step: &Step, host: &Host, target: &dyn Target) -> Result<(), Unsupported> {
    let rest = Nest { scatters: Vec::new(), ..step.nest.clone() };
    // What a histogram needs of a scan's sink block comes from no prefix.
    let mut body = rest.sink_block().clone();
    body.drop_readers_of(rest.scan().into_iter().flat_map(|scan| scan.prefixes.iter().copied()));
    let blank = Nest::new(rest.origins.clone(), rest.token, rest.extents.clone(), rest.index.clone(), body);
    let alone = |scatter: &Scatter| Nest { scatters: vec![scatter.clone()], ..blank.clone() };
    let parts = step.nest.scatters.iter().map(alone).chain([rest.clone()]);
    let mut parts = parts.filter(|part| part.fold.is_some() || part.makes_arrays());
    parts.try_for_each(|part| target.schedule(&step.with_nest(&part), host))
}

impl<'k> Job<'_, 'k> {
    /// The update of the element whose sink block was lowered last.
    pub fn update(&self, scatter: &Scatter) -> Update<'k> {
        let position = self.position_of(&scatter.shape, &scatter.index);
        Update { wanted: self.get(scatter.token), position, values: self.get_all(&scatter.values) }
    }

    pub fn destinations(&self, scatter: &Scatter) -> Vec<Array<'k>> {
        scatter.results.iter().map(|&result| self.output(result)).collect()
    }

    /// What a destination that holds `old` holds once `new` arrives.
    pub fn collide(&self, scatter: &Scatter, old: &[Val<'k>], new: &[Val<'k>]) -> Vec<Val<'k>> {
        scatter.combiner.as_ref().map_or_else(|| new.to_vec(), |combiner| self.combine(combiner, old, new))
    }

    /// Sends `values` to a slot that no other lane is using. It holds nothing yet unless it `is_full`.
    pub fn collide_in(
        &self,
        scatter: &Scatter,
        table: &[Array<'k>],
        slot: Val<'k>,
        is_full: Val<'k>,
        values: &[Val<'k>],
    ) {
        let combined = self.k.update_if(is_full, values, || {
            self.collide(scatter, &table.iter().map(|field| field.load(slot)).collect::<Vec<_>>(), values)
        });
        table.iter().zip(combined).for_each(|(field, value)| field.store(slot, value));
    }
}
