//! Wires a device to its skeletons, and takes a trace all the way to something that runs there.

use std::{collections::BTreeMap, path::PathBuf};
use warpfold_ir::graph::{self, Graph};
use warpfold_runtime::{Engine, Error, Executable};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Interpreter,
    Cpu,
    Simulator,
    Cuda(usize),
}

#[derive(Clone, Debug)]
pub(crate) struct Settings {
    pub cache: Option<PathBuf>,
    pub seed: u64,
    pub tuning: BTreeMap<String, i64>,
}

impl Default for Settings {
    fn default() -> Self {
        Self { cache: warpfold_runtime::default_cache(), seed: 0, tuning: BTreeMap::new() }
    }
}

pub(crate) struct Backend {
    engine: Engine,
}

impl Backend {
    pub fn open(kind: Kind, settings: &Settings) -> Result<Self, Error> {
        let cache = settings.cache.as_deref();
        let engine = match kind {
            Kind::Interpreter => Engine::interpreter(),
            Kind::Cpu => Engine::cpu(cache)?,
            Kind::Simulator => Engine::simulator(settings.seed),
            Kind::Cuda(ordinal) => Engine::cuda(ordinal, cache)?,
        };
        Ok(Self { engine })
    }

    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    pub fn compile(&self, trace: &Graph) -> Result<Executable, Error> {
        let mut graph = trace.clone();
        graph::contract(&mut graph);
        Ok(Executable::interpreted(graph))
    }
}
