//! Runs the stages of a row that lies in its threads' registers.

use super::gang::Gang;
use super::packs::{Pack, Packing};
use super::passes::{Pass, Passes, Stage};
use crate::Thread;
use rustc_hash::FxHashMap;
use warpfold_ir::ScalarType::{I64, U32};
use warpfold_ir::graph::{Fold, Load, Nest, Op, Value};
use warpfold_ir::kernel::Access;
use warpfold_kernel::Val;
use warpfold_lower::{Element, Job, Operator, Partial};

const LINE_BYTES: usize = 128;

pub(super) struct Row<'j, 'h, 'k> {
    job: &'j Job<'h, 'k>,
    passes: &'j Passes<'h>,
    gang: Gang<'k>,
    packing: Packing,
    /// How many of each thread's packs the row needs.
    used: Val<'k>,
    element: Element<'k>,
    exists: Val<'k>,
    /// What each kept value is at each of the thread's places.
    kept: FxHashMap<Value, Vec<Val<'k>>>,
}

impl<'j, 'h, 'k> Row<'j, 'h, 'k> {
    pub fn new(
        job: &'j Job<'h, 'k>,
        passes: &'j Passes<'h>,
        gang: Gang<'k>,
        packing: Packing,
        used: Val<'k>,
        number: Val<'k>,
    ) -> Self {
        // Lanes past the last row work on that one too, for the shuffles, but store nothing.
        let (element, exists) = (job.element(number.min(job.size - 1)), number.lt(job.size));
        Self { job, passes, gang, packing, used, element, exists, kept: FxHashMap::default() }
    }

    /// Once the first stage has its data, the block asks for that of the row that lies so far `ahead`.
    pub fn run(mut self, mut ahead: Option<Val<'k>>) {
        let (job, mut stages) = (self.job, self.passes.stages.iter());
        job.run_ops(job.nest.body.token, [], &self.element);
        for op in &job.nest.body.ops {
            let Op::Nest(_) = op else {
                job.run_given(&[], [op]);
                continue;
            };
            let stage = stages.next().expect("each nest is a stage");
            self.stage(stage);
            ahead.take().into_iter().for_each(|ahead| self.prefetch(stage, ahead));
        }
        job.k.when(self.gang.leads() & self.exists, || job.store_results());
    }

    fn prefetch(&self, stage: &Stage<'h>, ahead: Val<'k>) {
        let (job, thread, len) = (self.job, Thread::new(self.job.k), self.job.get(stage.nest.extents[0]));
        let position = self.element.position + ahead;
        job.k.when(ahead.gt(0) & position.lt(job.size), || {
            for load in stage.streams().filter(|load| self.is_in_phase(stage.nest, load)) {
                let array = job.memory(load.array);
                let line = LINE_BYTES / array.element().size();
                job.k.for_unrolled(thread.id * line, len.max(0).cast(U32), thread.block_size * line, 1, |place| {
                    array.prefetch(position * len + place.cast(I64));
                });
            }
        });
    }

    /// Whether a stream has a row for each of the step's, as wide as the stage.
    fn is_in_phase(&self, stage: &Nest, load: &Load) -> bool {
        let outer = self.job.nest;
        load.index == [&outer.index[..], &stage.index].concat()
            && load.shape[1..] == [&outer.extents[1..], &stage.extents].concat()
    }

    fn stage(&mut self, stage: &Stage<'h>) {
        let (nest, packs) =
            (stage.nest, self.packing.packs(self.job, self.gang, self.used, self.element.position, stage.nest));
        packs.iter().for_each(|pack| _ = self.pass(stage, &stage.fetch, pack, &[], |_| Vec::new()));
        match &nest.fold {
            Some(fold) => self.fold(stage, fold, &packs),
            None => packs.iter().for_each(|pack| _ = self.pass(stage, &stage.body, pack, &[], |_| Vec::new())),
        }
        if nest.stores.iter().any(|store| self.passes.shared.contains(&store.result)) {
            self.gang.meet();
        }
    }

    /// Folds or scans the items, and binds the totals.
    fn fold(&mut self, stage: &Stage<'h>, fold: &Fold, packs: &[Pack<'k>]) {
        let operator = Operator::new(self.job, fold);
        let of_pack = |pack: &Pack<'k>| {
            let items = self.pass(stage, &stage.body, pack, &fold.items, |_| Vec::new()).into_iter().zip(&pack.places);
            let items: Vec<_> =
                items.map(|(item, &(_, is_own))| operator.only_if(is_own, &Partial::of(item))).collect();
            (operator.make_if(pack.is_in & pack.token, || operator.total(items.clone())), items)
        };
        let (parts, items): (Vec<_>, Vec<_>) = packs.iter().map(of_pack).unzip();
        let total = match (&fold.scan, &stage.after) {
            (Some(scan), Some(after)) => {
                let (prefixes, total) = self.gang.prefixes(&operator, &operator.initial(), parts);
                for (pack, mut running) in packs.iter().zip(prefixes) {
                    self.pass(stage, after, pack, &[], |offset| {
                        let through = operator.combine(&running, &items[pack.number][offset]);
                        let before = std::mem::replace(&mut running, through);
                        let prefix = if scan.exclusive { before.values } else { running.values.clone() };
                        scan.prefixes.iter().copied().zip(prefix).collect()
                    });
                }
                total
            }
            _ => operator.combine(&operator.initial(), &self.gang.total(&operator, parts)),
        };
        self.job.run_given(&fold.totals.iter().copied().zip(total.values).collect::<Vec<_>>(), []);
    }

    fn fetch(&self, stage: &Nest, load: &Load, pack: &Pack<'k>) -> Vec<Val<'k>> {
        let (job, count) = (self.job, pack.places.len());
        if self.is_in_phase(stage, load) {
            let size = job.get_all(&load.shape).into_iter().reduce(|size, extent| size * extent).expect("it has axes");
            return pack.load(job.memory(load.array), size);
        }
        let at = |place, count| {
            job.run_given(&[(stage.index[0], place)], []);
            job.memory(load.array).load_pack(job.position_of(&load.shape, &load.index), count, Access::Plain)
        };
        if self.packing.is_skewed {
            pack.places.iter().flat_map(|place| at(place.0, 1)).collect()
        } else {
            at(pack.first, count)
        }
    }

    /// Runs a pass for one pack, with `more` given for each element, and gives what is `wanted` of each.
    fn pass(
        &mut self,
        stage: &Stage<'h>,
        pass: &Pass<'h>,
        pack: &Pack<'k>,
        wanted: &[Value],
        mut more: impl FnMut(usize) -> Vec<(Value, Val<'k>)>,
    ) -> Vec<Vec<Val<'k>>> {
        let (job, k, nest, count) = (self.job, self.job.k, stage.nest, pack.places.len());
        let sinks = std::ptr::eq(pass, stage.after.as_ref().unwrap_or(&stage.body));
        let stores = if sinks { &nest.stores[..] } else { &[] };
        let stacks = |array| {
            job.nest.stacks.iter().filter(move |stack| stack.array == array).map(|stack| job.output(stack.result))
        };
        let stored = stores.iter().flat_map(|store| [store.index[0], store.value]);
        let gathered: Vec<_> =
            pass.kept.iter().map(|kept| kept.0).chain(wanted.iter().copied()).chain(stored).collect();
        let blanks = k.zeros(&gathered.iter().map(|&value| job.step.types.element(value)).collect::<Vec<_>>());
        let is_stream = |op: &Op| matches!(op, Op::Load(load) if pass.streams.contains(&load));
        let ops: Vec<_> = pass.ops.iter().copied().filter(|op| !is_stream(op)).collect();
        // Plain arithmetic may as well run for the elements of a pack that lie outside the row.
        let is_harmless = ops.iter().all(|op| op.is_arithmetic());
        let values = k.update_if(pack.is_in & pack.token, &blanks.repeat(count), || {
            let loaded: Vec<_> = pass.streams.iter().map(|load| (load.result, self.fetch(nest, load, pack))).collect();
            let element = |(offset, &(place, is_own)): (usize, &(Val<'k>, Val<'k>))| {
                let mut given = more(offset);
                given.extend([(nest.index[0], place), (pass.token, k.constant(true))]);
                given.extend(loaded.iter().map(|(value, loaded)| (*value, loaded[offset])));
                given.extend(
                    pass.given.iter().map(|(value, name)| (*value, self.kept[name][pack.number * count + offset])),
                );
                k.update_if(is_own | k.constant(is_harmless), &blanks, || {
                    job.run_given(&given, ops.iter().copied());
                    job.get_all(&gathered)
                })
            };
            let values: Vec<_> = pack.places.iter().enumerate().map(element).collect();
            for (store, field) in stores.iter().zip((pass.kept.len() + wanted.len()..).step_by(2)) {
                let stored: Vec<_> = values.iter().map(|values| values[field + 1]).collect();
                for (values, &(_, is_own)) in
                    values.iter().zip(&pack.places).filter(|_| self.passes.shared.contains(&store.result))
                {
                    k.when(is_own, || job.write(store.result, values[field], values[field + 1]));
                }
                for output in stacks(store.result) {
                    k.when(self.exists, || match store.index == nest.index {
                        true => pack.store(output, &stored),
                        false => output.store(pack.origin + values[0][field], stored[0]),
                    });
                }
            }
            values.concat()
        });
        // What a failed check leaves unmade may still be read.
        for output in stores.iter().flat_map(|store| stacks(store.result)) {
            k.when(pack.is_in & !pack.token & self.exists, || {
                pack.store(output, &k.zeros(&vec![output.element(); count]))
            });
        }
        let each = |values: &[Val<'k>]| {
            pass.kept.iter().zip(values).for_each(|(kept, &value)| self.kept.entry(kept.1).or_default().push(value));
            values[pass.kept.len()..][..wanted.len()].to_vec()
        };
        values.chunks(gathered.len().max(1)).map(each).collect()
    }
}
