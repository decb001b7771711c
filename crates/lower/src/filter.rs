//! What both targets' filters need: room for what is kept, and the work that is done on that once it is packed.

use crate::{Job, Operator, Partial};
use rustc_hash::FxHashSet;
use warpfold_ir::ScalarType;
use warpfold_ir::graph::{Flow, Fold, Nest, Op, Value};
use warpfold_ir::kernel::Access;
use warpfold_kernel::Val;
use warpfold_plan::{Host, Step, Target, Tuning, Unsupported};

/// Allocates a filter's stores for all its elements or, if those would not fit, has `target` count first.
pub fn make_room(step: &Step, host: &Host, target: &dyn Target, tuning: &Tuning) -> Result<(), Unsupported> {
    let (size, stores) = (host.value(step.size), || step.nest.stores.iter().map(|store| step.outputs[&store.result]));
    let is_modest = size.le(tuning.get("filter.count_above", i64::MAX));
    let fits = stores().fold(is_modest, |fits, buffer| fits & host.try_allocate(buffer, fits.select(size, 0)));
    host.branch(
        fits,
        || Ok(()),
        || {
            stores().for_each(|buffer| host.allocate(buffer, 0));
            let fold = step.nest.fold.as_ref().map(|fold| fold.part(0..1));
            let nest = &Nest { stores: Vec::new(), flow: Flow::Parallel, fold, side: None, ..step.nest.clone() };
            target.schedule(&step.with_nest(nest), host)?;
            let count = host.read(step.outputs[&nest.totals().next().expect("a filter counts")], 0);
            stores().for_each(|buffer| host.allocate(buffer, count));
            Ok(())
        },
    )
}

/// The elements that a filter keeps. A skeleton packs their `fields`, scans them if need be, and then sinks each.
pub struct Kept {
    /// The values of the body that the scan or the sinks need.
    pub fields: Vec<Value>,
    /// Those of them that the sinks need.
    pub sunk: Vec<Value>,
    /// The prefixes that the sinks need, other than the count, each with its position among the scan's fields.
    pub prefixes: Vec<(usize, Value)>,
    /// The scan without the count, if that leaves anything.
    scan: Option<Fold>,
}

impl Kept {
    pub fn of(nest: &Nest) -> Self {
        let fold = nest.fold.as_ref().expect("a filter counts");
        let scan = (fold.items.len() > 1).then(|| fold.part(1..fold.items.len()));
        let after = nest.scan().into_iter().flat_map(|scan| &scan.after.ops).flat_map(Op::free_values);
        let used: Vec<_> = nest.stores.iter().map(|store| store.value).chain(after).collect();
        let prefixes = nest.scan().into_iter().flat_map(|scan| scan.prefixes[1..].iter().copied().enumerate());
        let prefixes = prefixes.filter(|(_, prefix)| used.contains(prefix)).collect();
        let mut own: FxHashSet<_> = nest.body.ops.iter().flat_map(Op::results).chain(nest.index.clone()).collect();
        let sunk: Vec<_> = used.into_iter().filter(|value| own.remove(value)).collect();
        let items = fold.items[1..].iter().filter(|&item| own.remove(item));
        Self { fields: sunk.iter().chain(items).copied().collect(), sunk, prefixes, scan }
    }

    pub fn types(&self, step: &Step) -> Vec<ScalarType> {
        self.fields.iter().map(|&field| step.types.element(field)).collect()
    }

    pub fn operator<'j, 'h, 'k>(&'j self, job: &'j Job<'h, 'k>) -> Option<Operator<'j, 'h, 'k>> {
        self.scan.as_ref().map(|scan| Operator::new(job, scan))
    }

    /// The scan's item for an element, given a way to `load` each of its fields.
    pub fn item<'k>(&self, job: &Job<'_, 'k>, load: impl Fn(usize) -> Val<'k>) -> Partial<'k> {
        let value =
            |item: &Value| self.fields.iter().position(|field| field == item).map_or_else(|| job.get(*item), &load);
        Partial::of(self.scan.iter().flat_map(|scan| &scan.items).map(value).collect())
    }

    /// The total of the nest's own fold for `count` elements, given that of the scan.
    pub fn counted<'k>(count: Val<'k>, total: Option<Partial<'k>>) -> Partial<'k> {
        let Some(total) = total else { return Partial::of(vec![count]) };
        Partial { values: [&[count], &total.values[..]].concat(), ..total }
    }

    /// The reverse of [`Kept::counted`].
    pub fn uncounted<'k>(total: &Partial<'k>) -> (Val<'k>, Partial<'k>) {
        let rest = Partial { present: total.present, values: total.values[1..].to_vec() };
        (total.present.select(total.values[0], 0), rest)
    }

    /// Stores the element that has `rank` others before it. `given` holds its `sunk` fields, and then its `prefixes`.
    pub fn sink<'k>(&self, job: &Job<'_, 'k>, rank: Val<'k>, given: &[Val<'k>], access: Access) {
        let names: Vec<_> = self.sunk.iter().copied().chain(self.prefixes.iter().map(|prefix| prefix.1)).collect();
        job.bind(&names, given);
        if let Some(scan) = job.nest.scan() {
            job.bind(&scan.prefixes[..1], &[rank]);
            // Its position in the source is lost.
            job.position.set(None);
            job.sees_others.set(true);
            job.block(&scan.after);
        }
        job.nest
            .stores
            .iter()
            .for_each(|store| job.output(store.result).store_pack(rank, &[job.get(store.value)], access));
    }
}
