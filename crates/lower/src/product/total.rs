//! How an element's total starts, takes in a pair, and is finished.

use super::{Kind, Product, fields};
use crate::{Element, Job, Operator, Partial};
use warpfold_ir::graph::{Fold, Op, Value};
use warpfold_ir::kernel::Access;
use warpfold_ir::{BinaryOp, Scalar, ScalarType};
use warpfold_kernel::{Val, Variables};

/// One step of one element's fold.
pub struct Pair<'a, 'k> {
    pub index: &'a [Val<'k>],
    pub place: Val<'k>,
    /// The fields of the left operand, and of the right.
    pub operands: [&'a [Val<'k>]; 2],
}

impl Product<'_> {
    pub fn total_types(&self) -> Vec<ScalarType> {
        self.inner.yields().into_iter().map(|value| self.step.types.element(value)).collect()
    }

    /// What every total may start from, if there is such a thing. Otherwise it must [begin](Self::begin).
    pub fn neutral<'k>(&self, job: &Job<'_, 'k>) -> Option<Vec<Val<'k>>> {
        match self.inner.kind {
            Kind::Reduction(fold) => {
                let operator = Operator::new(job, fold);
                operator.has_identity().then(|| operator.empty().values)
            }
            Kind::Loop(carried) => {
                let initial = fields(carried, |field| field.initial);
                initial.iter().all(|&value| self.step.input(value).is_some()).then(|| job.get_all(&initial))
            }
        }
    }

    /// The total of an element's first pair. Its index need lie in the nest only where it `exists`.
    pub fn begin<'k>(&self, job: &Job<'_, 'k>, pair: &Pair<'_, 'k>, exists: Val<'k>) -> Vec<Val<'k>> {
        let Kind::Loop(carried) = self.inner.kind else { return self.run(job, pair) };
        let initial = fields(carried, |field| field.initial);
        let entered = || {
            self.enter(job, pair.index.to_vec());
            job.get_all(&initial)
        };
        let state = self.neutral(job).unwrap_or_else(|| job.k.update_if(exists, &job.zeros(&initial), entered));
        self.advance(job, pair, &state)
    }

    /// What a pair yields.
    fn run<'k>(&self, job: &Job<'_, 'k>, pair: &Pair<'_, 'k>) -> Vec<Val<'k>> {
        job.bind(&self.tokens, &vec![job.k.constant(true); self.tokens.len()]);
        job.bind(&job.nest.index, pair.index);
        job.bind(self.inner.index, &job.index_at(self.inner.extents, pair.place));
        self.factors.iter().zip(pair.operands).for_each(|(factor, operand)| job.bind(&factor.values, operand));
        self.pairwise.iter().for_each(|op| job.op(op));
        job.get_all(&self.inner.yields())
    }

    /// `total` with one more pair. A sum takes in a float product with one rounding.
    pub fn advance<'k>(&self, job: &Job<'_, 'k>, pair: &Pair<'_, 'k>, total: &[Val<'k>]) -> Vec<Val<'k>> {
        let fold = match self.inner.kind {
            Kind::Reduction(fold) => fold,
            Kind::Loop(carried) => {
                job.bind(&fields(carried, |field| field.state), total);
                return self.run(job, pair);
            }
        };
        let mut combined = job.combine(&fold.combiner, total, &self.run(job, pair));
        for (field, [a, b]) in self.contractions() {
            combined[field] = job.get(a).fma(job.get(b), total[field]);
        }
        combined
    }

    /// The two floats that `item` is made of, if a pair makes it by `wanted`.
    fn float_operands(&self, item: Value, wanted: BinaryOp) -> Option<[Value; 2]> {
        self.pairwise.iter().find_map(|op| match op {
            Op::Scalar { result, op, operands, .. } if *result == item && *op == wanted.into() => {
                self.step.types.element(item).is_float().then_some([operands[0], operands[1]])
            }
            _ => None,
        })
    }

    /// The fields that are sums of float products, each with its item's two factors.
    pub(super) fn contractions(&self) -> Vec<(usize, [Value; 2])> {
        let Kind::Reduction(fold) = self.inner.kind else { return Vec::new() };
        let fields = fold.combiner.fieldwise().into_iter().flatten().enumerate();
        let sums = fields.filter(|&(_, op)| op == BinaryOp::Add);
        sums.filter_map(|(field, _)| Some((field, self.float_operands(fold.items[field], BinaryOp::Mul)?))).collect()
    }

    /// The operation on each field, if each is the `Min` or the `Max` of floats.
    fn extremes(&self) -> Option<Vec<BinaryOp>> {
        let Kind::Reduction(Fold { combiner, .. }) = self.inner.kind else { return None };
        let are_floats = self.total_types().iter().all(|ty| ty.is_float());
        combiner
            .fieldwise()
            .filter(|ops| are_floats && ops.iter().all(|op| matches!(op, BinaryOp::Min | BinaryOp::Max)))
    }

    /// Like [`Product::advance`], but the least or the greatest of floats goes by one plain comparison. If a total
    /// [is then in doubt](Self::is_in_doubt), advancing it over the same pairs again puts it right.
    pub fn hasten<'k>(&self, job: &Job<'_, 'k>, pair: &Pair<'_, 'k>, total: &[Val<'k>], has_fma: bool) -> Vec<Val<'k>> {
        let Some(ops) = self.extremes() else { return self.advance(job, pair, total) };
        self.run(job, pair);
        let pick = |((op, item), &best): ((BinaryOp, Value), &Val<'k>)| {
            // Processors compare in their adders, so a sum is better left to their multipliers.
            let terms = self.float_operands(item, BinaryOp::Add).filter(|_| has_fma);
            let item = terms.map_or(job.get(item), |[a, b]| job.get(a).fma(1.0, job.get(b)));
            if op == BinaryOp::Min { item.lt(best) } else { best.lt(item) }.select(item, best)
        };
        ops.into_iter().zip(self.inner.yields()).zip(total).map(pick).collect()
    }

    /// A plain comparison never replaces a NaN, nor one zero by the other.
    pub fn is_in_doubt<'k>(&self, job: &Job<'_, 'k>, total: &[Val<'k>]) -> Val<'k> {
        let doubt = |(op, &best): (BinaryOp, &Val<'k>)| {
            let loser = Scalar::from_float(best.ty(), if op == BinaryOp::Min { 0.0 } else { -0.0 });
            best.ne(best) | best.bitcast(best.ty().unsigned()).eq(loser.bits())
        };
        self.extremes().into_iter().flatten().zip(total).map(doubt).fold(job.k.constant(false), |any, more| any | more)
    }

    /// Copies a field that is the same all along a register tile's row, or its column, from the first total there, as
    /// the norms beside a dot product are. Nothing then needs the others, so they are never computed.
    pub fn spread(&self, totals: &[&Variables], columns: usize) {
        for (number, total) in totals.iter().enumerate().filter(|_| self.variation.as_flattened().contains(&false)) {
            let (row, column) = (number - number % columns, number % columns);
            let field = |(field, &[down, across]): (usize, &[bool; 2])| {
                totals[if down { row } else { 0 } + if across { column } else { 0 }].get()[field]
            };
            total.set(&self.variation.iter().enumerate().map(field).collect::<Vec<_>>());
        }
    }

    /// Runs the rest of each element, given its index and the total of its pairs. Several are an aligned pack.
    pub fn finish<'k>(&self, job: &Job<'_, 'k>, pack: Vec<(Vec<Val<'k>>, Vec<Val<'k>>)>) {
        let stored: Vec<_> = job.nest.stores.iter().map(|store| store.value).collect();
        let compute = |(index, total): (Vec<Val<'k>>, Vec<Val<'k>>)| {
            let Element { position, .. } = self.enter(job, index);
            let (initial, results, total) = match self.inner.kind {
                Kind::Reduction(fold) => {
                    let (operator, total) = (Operator::new(job, fold), Partial::of(total));
                    let initial = operator.initial();
                    (initial.values.clone(), fold.totals.clone(), operator.combine(&initial, &total).values)
                }
                Kind::Loop(carried) => {
                    (job.get_all(&fields(carried, |field| field.initial)), fields(carried, |field| field.result), total)
                }
            };
            job.bind(&results, &job.k.update_if(job.get(self.inner.token), &initial, || total));
            job.sees_others.set(true);
            self.proviso.unsettled(self.after).for_each(|op| job.op(op));
            (position, job.get_all(&stored))
        };
        let (positions, values): (Vec<_>, Vec<_>) = pack.into_iter().map(compute).unzip();
        for (field, store) in job.nest.stores.iter().enumerate() {
            let values: Vec<_> = values.iter().map(|values| values[field]).collect();
            job.output(store.result).store_pack(positions[0], &values, Access::Plain);
        }
    }
}
