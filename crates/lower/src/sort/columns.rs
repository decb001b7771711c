//! The buffers that hold a radix sort's records, one for each field, and the ways into and out of them.

use super::Records;
use crate::{Element, Job, streams};
use warpfold_ir::ScalarType;
use warpfold_ir::graph::{Store, Value};
use warpfold_ir::kernel::Access;
use warpfold_kernel::{Array, Val};
use warpfold_plan::{Buffer, Host, Input, Step, Tuning};

pub struct Columns<'h> {
    pub records: Records<'h>,
    step: &'h Step<'h>,
    host: &'h Host,
    /// A field that is stored ends up in its result's own buffer.
    current: Vec<Buffer>,
    next: Vec<Buffer>,
    /// The values that wait, in their first order, to be gathered.
    parked: Vec<(Value, Buffer)>,
}

impl<'h> Columns<'h> {
    /// `position` is a type that holds every position.
    pub fn new(step: &'h Step, keys: &'h [Value], host: &'h Host, tuning: &Tuning, position: ScalarType) -> Self {
        let (nest, key_bytes) = (step.nest, keys.iter().map(|&key| step.types.element(key).size()).sum::<usize>());
        // A gather costs as much as carrying a field through five passes or so, and wide records make small tiles.
        let most_bytes = tuning.count("sort.record_bytes", key_bytes + (128 / key_bytes).clamp(4, 32));
        let records = Records::new(step, nest, keys, most_bytes, position);
        let home = |(field, &ty): (usize, &ScalarType)| {
            let store = nest.stores.iter().find(|store| records.fields.get(field) == Some(&store.value));
            store.map_or_else(|| host.declare(ty), |store| step.outputs[&store.result])
        };
        let parked = records.gathered.iter().filter(|value| !nest.index.contains(value));
        Self {
            current: records.types.iter().enumerate().map(home).collect(),
            next: records.types.iter().map(|&ty| host.declare(ty)).collect(),
            parked: parked.map(|&value| (value, host.declare(step.types.element(value)))).collect(),
            records,
            step,
            host,
        }
    }

    /// The input that holds `value` for every element already.
    fn source(&self, value: Option<&Value>) -> Option<Buffer> {
        let load = streams(self.step.nest, &self.step.nest.body).find(|load| Some(&load.result) == value)?;
        if let Input::Array(buffer) = self.step.input(load.array)? { Some(buffer) } else { None }
    }

    fn provide(&self, value: Option<&Value>, buffer: Buffer) {
        match self.source(value) {
            Some(source) => self.host.share(buffer, source),
            None => self.host.allocate(buffer, self.host.value(self.step.size)),
        }
    }

    /// Must come before a kernel that calls [`Columns::make`].
    pub fn allocate_parked(&self) {
        self.parked.iter().for_each(|(value, buffer)| self.provide(Some(value), *buffer));
    }

    /// Must come before a kernel that calls [`Columns::stage`].
    pub fn allocate(&self) {
        self.allocate_parked();
        self.current
            .iter()
            .enumerate()
            .for_each(|(field, &buffer)| self.provide(self.records.fields.get(field), buffer));
    }

    /// Runs the body, parks what does not travel, and gives the record.
    pub fn make<'k>(&self, job: &Job<'_, 'k>, element: &Element<'k>) -> Vec<Val<'k>> {
        job.run(&job.nest.body, element);
        for (value, buffer) in self.parked.iter().filter(|parked| self.source(Some(&parked.0)).is_none()) {
            job.buffer(*buffer).store(element.position, job.get(*value));
        }
        self.records.of(job, element.position)
    }

    /// Makes the records of a pack of neighbours, and leaves them where the first pass reads.
    pub fn stage<'k>(&self, job: &Job<'_, 'k>, pack: &[Element<'k>]) -> Vec<Vec<Val<'k>>> {
        let records: Vec<_> = pack.iter().map(|element| self.make(job, element)).collect();
        for (field, &buffer) in self.current.iter().enumerate() {
            if self.source(self.records.fields.get(field)).is_none() {
                let values: Vec<_> = records.iter().map(|record| record[field]).collect();
                job.buffer(buffer).store_pack(pack[0].position, &values, Access::Plain);
            }
        }
        records
    }

    /// What a pass reads.
    pub fn current<'k>(&self, job: &Job<'_, 'k>) -> Vec<Array<'k>> {
        self.current.iter().map(|&buffer| job.buffer(buffer)).collect()
    }

    /// What a pass writes.
    pub fn next<'k>(&self, job: &Job<'_, 'k>) -> Vec<Array<'k>> {
        self.next.iter().map(|&buffer| job.buffer(buffer)).collect()
    }

    pub fn load<'k>(&self, job: &Job<'_, 'k>, position: Val<'k>) -> Vec<Val<'k>> {
        self.current(job).into_iter().map(|array| array.load(position)).collect()
    }

    pub fn store<'k>(&self, job: &Job<'_, 'k>, position: Val<'k>, record: &[Val<'k>]) {
        self.next(job).into_iter().zip(record).for_each(|(array, &value)| array.store(position, value));
    }

    /// Wraps the launch of a pass. There must be at least one, since an input may be longer than the nest.
    pub fn pass(&self, launch: impl FnOnce()) {
        self.next.iter().for_each(|&buffer| self.host.allocate(buffer, self.host.value(self.step.size)));
        launch();
        self.current.iter().zip(&self.next).for_each(|(&buffer, &next)| self.host.hand_over(buffer, next));
    }

    /// The stores that the last pass does not fill.
    fn unfilled(&self) -> impl Iterator<Item = &Store> {
        self.step.nest.stores.iter().filter(|store| !self.current.contains(&self.step.outputs[&store.result]))
    }

    /// Whether a kernel must call [`Columns::gather`] after the last pass.
    pub fn must_gather(&self) -> bool {
        self.unfilled().next().is_some()
    }

    pub fn gather<'k>(&self, job: &Job<'_, 'k>, position: Val<'k>) {
        self.fill(job, self.unfilled(), position, &self.load(job, position));
    }

    /// Writes all the results for a record whose final `position` is known.
    pub fn deliver<'k>(&self, job: &Job<'_, 'k>, position: Val<'k>, record: &[Val<'k>]) {
        self.fill(job, self.step.nest.stores.iter(), position, record);
    }

    fn fill<'s, 'k>(
        &self,
        job: &Job<'_, 'k>,
        stores: impl Iterator<Item = &'s Store>,
        at: Val<'k>,
        record: &[Val<'k>],
    ) {
        let fetch = |store: &Store| {
            let value = self.records.value(job.nest, record, store.value).unwrap_or_else(|| {
                let parked = self.parked.iter().find(|parked| parked.0 == store.value).expect("it does not travel");
                job.buffer(parked.1).load(record[self.records.fields.len()])
            });
            (job.output(store.result), value)
        };
        stores.map(fetch).collect::<Vec<_>>().into_iter().for_each(|(array, value)| array.store(at, value));
    }
}
