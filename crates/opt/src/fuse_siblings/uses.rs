//! How often each array is used, which tells when a nest has taken in all the readers of one that it stores.

use rustc_hash::FxHashMap;
use warpfold_ir::graph::{Graph, Nest, Op, Part, Value};

#[derive(Default)]
pub(super) struct Uses(FxHashMap<Value, isize>);

impl Uses {
    pub fn of(graph: &Graph) -> Self {
        let mut uses = Self::default();
        graph.results.iter().for_each(|&result| uses.add(result, 1));
        for op in &graph.body.ops {
            op.walk(&mut |op| {
                op.parts(&mut |part| match part {
                    Part::Use(&value) if graph.types.is_array(value) => uses.add(value, 1),
                    _ => {}
                })
            });
        }
        uses
    }

    fn add(&mut self, array: Value, change: isize) {
        *self.0.entry(array).or_default() += change;
    }

    fn add_loads(&mut self, nest: &Nest, change: isize) {
        for op in nest.ops() {
            op.walk(&mut |op| {
                if let Op::Load(load) = op {
                    self.add(load.array, change);
                }
            });
        }
    }

    pub fn count(&self, array: Value) -> isize {
        self.0.get(&array).copied().unwrap_or(0)
    }

    pub fn exchange(&mut self, old: [&Nest; 2], new: &Nest) {
        old.into_iter().for_each(|nest| self.add_loads(nest, -1));
        self.add_loads(new, 1);
    }

    /// The arrays of `maker` that nothing but `reader` uses.
    pub fn only_for(&self, reader: &Nest, maker: &Nest) -> Vec<Value> {
        let mut own = Self::default();
        own.add_loads(reader, 1);
        maker.stores.iter().map(|store| store.result).filter(|&array| own.count(array) == self.count(array)).collect()
    }

    pub fn is_last_reader(&self, reader: &Nest, maker: &Nest) -> bool {
        self.only_for(reader, maker).len() == maker.stores.len()
    }
}
