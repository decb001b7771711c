//! A patch: a small box of neighbouring elements that one lane computes together, sharing what they have in common.
//!
//! That is what makes a stencil fast: each neighbour is loaded once and kept in a register, and a producer that is
//! fused in is computed once for the patch, not once for each read.

mod emit;
mod number;

use crate::interior::evaluate;
use crate::shape::{extents, on_host};
use crate::{Element, Interior, Job, Traits};
use emit::Packs;
use number::Numbering;
use warpfold_ir::CompareOp;
use warpfold_ir::graph::{Op, Value};
use warpfold_kernel::Val;
use warpfold_plan::{Host, HostVal, Step};

/// What a load and the finding of a patch cost, in additions.
const LOAD_COST: usize = 4;
const PATCH_COST: usize = 40;
/// The most that a patch may cost; more only slows the compiler.
const MAX_COST: usize = 2400;

/// How large a patch may grow.
#[derive(Clone, Copy)]
pub struct PatchLimits {
    /// Its side on the last axis: a power of two.
    pub pack: usize,
    pub elements: usize,
    pub loads: usize,
    /// The values that may wait in registers from one element to another.
    pub waiting: usize,
}

/// Where a patch lies.
#[derive(Clone, Copy)]
pub enum Region {
    /// Within the nest's [`Interior`].
    Interior,
    /// Anywhere within the nest.
    Anywhere,
}

pub struct Patch {
    pub sides: Vec<usize>,
    /// By region. Without an interior, there is only the first.
    copies: Vec<(Numbering, Packs)>,
    equals: Vec<(Value, Value)>,
}

impl Patch {
    /// Whether the step's body can be run in patches, and reads where that helps: in rows, but not at its own position.
    pub fn suits(step: &Step, interior: Option<&Interior>) -> bool {
        let nest = step.nest;
        let makes_arrays = |op: &Op| op.results().iter().any(|&result| step.types.is_array(result));
        let is_plain = nest.scatters.is_empty() && nest.stacks.is_empty() && nest.scan().is_none();
        let Some(&column) = nest.index.last().filter(|_| is_plain) else { return false };
        let traits = Traits::of(nest, &nest.body);
        if traits.needs_workspace || nest.body.ops.iter().any(makes_arrays) {
            return false;
        }
        let reads_rows = || {
            let one = Numbering::new(step, &nest.body, &vec![1; nest.index.len()], &[]);
            let mut lasts = one.reads().filter_map(|(_, read)| one.form(*read.index.last()?));
            lasts.any(|last| last.coefficient(column).abs() == 1)
        };
        let is_shifted = |op: &Op| matches!(op, Op::Load(load) if !nest.is_positional(load));
        interior.is_some() || !traits.loops && nest.body.ops.iter().any(is_shifted) && reads_rows()
    }

    /// Pairs each extent of an array that the body reads with the nest's own on that axis, where it is another value.
    pub fn rival_extents(step: &Step) -> Vec<(Value, Value)> {
        let (nest, mut pairs) = (step.nest, Vec::<(Value, Value)>::new());
        let shapes = nest.body.ops.iter().filter_map(Op::as_load).map(|load| &load.shape);
        for (&extent, &own) in
            shapes.filter(|shape| shape.len() == nest.extents.len()).flat_map(|shape| shape.iter().zip(&nest.extents))
        {
            let is_new = !nest.extents.contains(&extent) && pairs.iter().all(|pair| pair.0 != extent);
            if is_new && step.is_on_host(extent) {
                pairs.push((extent, own));
            }
        }
        pairs
    }

    /// The sides that share the most: it doubles an outer one for as long as that makes an element a tenth cheaper.
    pub fn best_sides(step: &Step, interior: Option<&Interior>, limits: PatchLimits) -> Vec<usize> {
        let block = interior.map_or(&step.nest.body, |interior| &interior.block);
        let measure = |sides: Vec<usize>| {
            let numbering = Numbering::new(step, block, &sides, &[]);
            let loads = numbering.reads().count();
            let fits = loads <= limits.loads && numbering.waiting() <= limits.waiting;
            (PATCH_COST + LOAD_COST * loads + numbering.cost(), fits, sides)
        };
        let (last, traits) = (step.nest.index.len() - 1, Traits::of(step.nest, block));
        let mut sides = vec![1; last + 1];
        if traits.loops {
            return sides;
        }
        sides[last] = limits.pack.min(1 << (4 * MAX_COST / traits.cost).max(1).ilog2());
        let (mut cost, _, mut sides) = measure(sides);
        while 2 * sides.iter().product::<usize>() <= limits.elements && cost <= MAX_COST {
            let doubled = |axis| (0..=last).map(|other| sides[other] << usize::from(other == axis)).collect();
            let pays = |&(more, fits, _): &(usize, bool, _)| 10 * more <= 18 * cost && more <= MAX_COST && fits;
            let best = (0..last).rev().map(|axis| measure(doubled(axis))).filter(pays).min_by_key(|larger| larger.0);
            let Some(larger) = best else { break };
            (cost, _, sides) = larger;
        }
        sides
    }

    /// It takes each input in `equals` to equal its partner.
    pub fn new(step: &Step, interior: Option<&Interior>, sides: Vec<usize>, equals: &[(Value, Value)]) -> Self {
        let (last, blocks) = (sides.len() - 1, [&step.nest.body].into_iter().chain(interior.map(|inner| &inner.block)));
        let copy = |block| {
            let numbering = Numbering::new(step, block, &sides, equals);
            let packs = numbering.packs(step, sides[last]);
            (numbering, packs)
        };
        Self { copies: blocks.map(copy).collect(), sides, equals: equals.to_vec() }
    }

    pub fn pack(&self) -> usize {
        self.sides[self.sides.len() - 1]
    }

    /// Whether the nest holds a whole patch, the rows of the nest and of each wide load are whole packs, and what is
    /// taken to be equal is so.
    pub fn fits<'h>(&self, step: &Step, host: &'h Host) -> HostVal<'h> {
        let extents = extents(step, host);
        let mut rows: Vec<_> =
            step.nest.extents.iter().skip(1).last().map(|&own| on_host(step, host, own)).into_iter().collect();
        let mut seen = Vec::new();
        for (numbering, packs) in &self.copies {
            let wide = numbering.reads().filter(|(number, read)| packs.contains_key(number) && read.shape.len() > 1);
            for row in wide.filter_map(|(_, read)| numbering.form(read.shape[read.shape.len() - 1])) {
                if !seen.contains(&row) {
                    seen.push(row);
                    rows.push(evaluate(step, host, row));
                }
            }
        }
        let is_whole = rows.into_iter().map(|row| (row & (self.pack() as i64 - 1)).with(CompareOp::Eq, 0));
        let holds_one =
            extents.into_iter().zip(&self.sides).map(|(extent, &side)| host.constant(side as i64).le(extent));
        let is_equal =
            self.equals.iter().map(|&(a, b)| on_host(step, host, a).with(CompareOp::Eq, on_host(step, host, b)));
        holds_one.chain(is_whole).chain(is_equal).reduce(|all, more| all & more).expect("a patch has an axis")
    }

    /// The elements of the patch at `origin`, in row-major order, with every value of the body given.
    pub fn elements<'k>(&self, job: &Job<'_, 'k>, region: Region, origin: &[Val<'k>]) -> Vec<Element<'k>> {
        let (numbering, packs) = self.copy(region);
        numbering.emit(job, origin, packs)
    }

    /// Starts to bring what lies `ahead` elements further on into the cache, for the patch at `origin` in the interior.
    pub fn prefetch<'k>(&self, job: &Job<'_, 'k>, origin: &[Val<'k>], ahead: Val<'k>) {
        self.copy(Region::Interior).0.prefetch(job, origin, ahead);
    }

    /// What an element of the interior costs, in additions.
    pub fn cost(&self) -> usize {
        let (numbering, _) = self.copy(Region::Interior);
        (numbering.cost() + numbering.reads().count()) / numbering.elements.len()
    }

    fn copy(&self, region: Region) -> &(Numbering, Packs) {
        match region {
            Region::Interior => &self.copies[self.copies.len() - 1],
            Region::Anywhere => &self.copies[0],
        }
    }
}
