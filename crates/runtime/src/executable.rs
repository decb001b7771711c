//! A program that is ready to run: a Plan on a device, or a Graph for the interpreter.

use crate::array::{Array, Contents};
use crate::{Arguments, Engine, Error, execute::Trail, loaded::Loaded};
use std::sync::Arc;
use warpfold_ir::graph::Graph;
use warpfold_ir::interpret::{Datum, interpret};
use warpfold_plan::Plan;

#[derive(Clone)]
pub struct Executable {
    engine: Engine,
    code: Arc<Code>,
}

enum Code {
    Graph(Graph),
    Plan(Box<Loaded>),
}

impl Engine {
    /// Readies a plan that was made for [`Engine::machine`].
    pub fn load(&self, plan: Plan) -> Executable {
        let device = self.device.clone().expect("the interpreter runs graphs, not plans");
        Executable { engine: self.clone(), code: Arc::new(Code::Plan(Box::new(Loaded::new(device, plan)))) }
    }
}

impl Executable {
    pub fn interpreted(graph: Graph) -> Self {
        Self { engine: Engine::interpreter(), code: Arc::new(Code::Graph(graph)) }
    }

    /// Takes one argument for each parameter of the graph. Each array has as many elements as its extents say.
    pub fn run(&self, arguments: Arguments) -> Result<Vec<Datum<Array>>, Error> {
        arguments.pass_to(|data| self.run_on(data, None))
    }

    /// The same, with a hash of its launches: their kernels, their sizes and their scalars.
    pub fn run_with_trail(&self, arguments: Arguments) -> Result<(Vec<Datum<Array>>, u64), Error> {
        let mut trail = Trail::default();
        let results = arguments.pass_to(|data| self.run_on(data, Some(&mut trail)))?;
        Ok((results, trail.finish()))
    }

    fn run_on(&self, arguments: Vec<Datum<Array>>, trail: Option<&mut Trail>) -> Result<Vec<Datum<Array>>, Error> {
        if arguments.iter().any(|argument| matches!(argument, Datum::Array(array) if !self.engine.owns(array))) {
            return Err(Error::ForeignBuffer);
        }
        match &*self.code {
            Code::Plan(loaded) => loaded.run(arguments, trail),
            Code::Graph(graph) => {
                let data = |array: Array| match array.0 {
                    Contents::Interpreter(data) => data,
                    Contents::Device { .. } => unreachable!("the engine owns it"),
                };
                let results = interpret(graph, arguments.into_iter().map(|argument| argument.map(data)).collect())?;
                Ok(results.into_iter().map(|result| result.map(|data| Array(Contents::Interpreter(data)))).collect())
            }
        }
    }

    /// Compiles all that any call could need.
    pub fn prepare(&self) -> Result<(), Error> {
        match &*self.code {
            Code::Graph(_) => Ok(()),
            Code::Plan(loaded) => loaded.prepare(),
        }
    }

    pub fn compiled_kernels(&self) -> Vec<&str> {
        if let Code::Plan(loaded) = &*self.code { loaded.compiled().collect() } else { Vec::new() }
    }

    /// The interpreter has none.
    pub fn plan(&self) -> Option<&Plan> {
        if let Code::Plan(loaded) = &*self.code { Some(&loaded.plan) } else { None }
    }

    /// The name and the text of each kernel.
    pub fn sources(&self) -> Vec<(&str, String)> {
        let Code::Plan(loaded) = &*self.code else { return Vec::new() };
        loaded.plan.kernels.iter().enumerate().map(|(number, kernel)| (&*kernel.name, loaded.source(number))).collect()
    }

    pub fn explain(&self) -> String {
        match &*self.code {
            Code::Graph(_) => "no kernels: the interpreter runs each operation as written\n".into(),
            Code::Plan(loaded) => loaded.plan.explain(),
        }
    }
}
