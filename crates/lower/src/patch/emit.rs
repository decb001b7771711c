//! Lowers a patch's numbered values, each once. Loads that together fill an aligned pack become one access.

use super::number::{Node, Number, Numbering, Read};
use crate::{Element, Job, Style};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use warpfold_ir::ScalarType::I64;
use warpfold_ir::affine::Affine;
use warpfold_ir::graph::Value;
use warpfold_ir::kernel::Access;
use warpfold_kernel::{Array, Val};
use warpfold_plan::Step;

/// The loads of each wide access, in order, by each of them.
pub(super) type Packs = FxHashMap<Number, Vec<Number>>;

impl Numbering {
    /// The loads that can be made together, if the patch starts at a multiple of `pack` and so does every row read.
    pub fn packs(&self, step: &Step, pack: usize) -> Packs {
        let column = step.nest.index[step.nest.index.len() - 1];
        let mut rows = FxHashMap::<_, FxHashMap<i128, Number>>::default();
        for (number, read) in self.reads().filter(|(_, read)| self.is_true(read.token)) {
            let Some((&last, outer)) = read.index.split_last() else { continue };
            let is_input = |term: &(Value, i128)| step.input(term.0).is_some();
            let host_knows_row = outer.is_empty()
                || self.form(read.shape[outer.len()]).is_some_and(|row| row.terms().iter().all(is_input));
            if let Some(form) = self.form(last).filter(|form| host_knows_row && form.terms() == [(column, 1)]) {
                rows.entry((read.array, &read.shape, outer)).or_default().insert(form.offset(), number);
            }
        }
        let mut packs = Packs::default();
        for (row, &offset) in rows.values().flat_map(|row| row.keys().map(move |offset| (row, offset))) {
            let filled =
                |len: i128| (0..len).map(|at| row.get(&(offset - offset.rem_euclid(len) + at)).copied()).collect();
            let widest: Option<Vec<_>> = (1..=pack.ilog2()).rev().find_map(|power| filled(1 << power));
            packs.extend(widest.map(|loads| (row[&offset], loads)));
        }
        packs
    }

    /// The elements of the patch that starts at `origin`, with all their values given.
    pub fn emit<'k>(&self, job: &Job<'_, 'k>, origin: &[Val<'k>], packs: &Packs) -> Vec<Element<'k>> {
        let mut emitter = Emitter::new(self, job, origin, packs);
        if job.style == Style::Gpu {
            // Loads go first where they can, so that all of them are in flight at once.
            let mut is_early = vec![false; self.nodes.len()];
            for (number, node) in self.nodes.iter().enumerate() {
                is_early[number] = match node {
                    Node::Sum(_) | Node::Constant(_) | Node::Outside(_) => true,
                    Node::Scalar(_, operands) => operands.iter().all(|&operand| is_early[operand]),
                    Node::Load(_) | Node::Whole(_) | Node::Part(..) => false,
                };
            }
            (0..self.nodes.len()).filter(|&number| is_early[number]).for_each(|number| emitter.node(number));
            let is_ready = |read: &Read| read.operands().all(|operand| is_early[operand]);
            self.reads().filter(|(_, read)| is_ready(read)).for_each(|(number, _)| emitter.node(number));
        }
        (0..self.nodes.len()).for_each(|number| emitter.node(number));
        self.elements.iter().map(|(index, given)| emitter.element(index, given)).collect()
    }

    /// Asks for what lies `ahead` of the patch at `origin` in the rows that it reads along. It takes as many of each
    /// array's last rows as it has itself, since earlier patches have read the others.
    pub fn prefetch<'k>(&self, job: &Job<'_, 'k>, origin: &[Val<'k>], ahead: Val<'k>) {
        let (packs, column) = (Packs::default(), job.nest.index[origin.len() - 1]);
        let mut rows = BTreeMap::<Value, BTreeMap<Vec<i128>, &Read>>::new();
        for (_, read) in self.reads() {
            let forms: Option<Vec<_>> = read.shape.iter().chain(&read.index).map(|&at| self.form(at)).collect();
            if let Some((_, outer)) =
                forms.as_ref().and_then(|all| all.split_last()).filter(|(last, _)| last.coefficient(column) == 1)
            {
                rows.entry(read.array).or_default().insert(outer.iter().map(|form| form.offset()).collect(), read);
            }
        }
        let mut emitter = Emitter::new(self, job, origin, &packs);
        (0..self.nodes.len()).filter(|&number| self.form(number).is_some()).for_each(|number| emitter.node(number));
        for read in rows.values().flat_map(|rows| rows.values().rev().take(self.elements.len())) {
            let (array, position) = emitter.locate(read);
            array.prefetch(position + ahead);
        }
    }
}

impl Read {
    fn operands(&self) -> impl Iterator<Item = Number> {
        self.shape.iter().chain(&self.index).copied().chain([self.token])
    }
}

struct Emitter<'a, 'h, 'k> {
    numbering: &'a Numbering,
    job: &'a Job<'h, 'k>,
    origin: &'a [Val<'k>],
    packs: &'a Packs,
    values: Vec<Option<Val<'k>>>,
    /// Sums without their constants, each under the shape and the index of the row that it is an offset into.
    parts: FxHashMap<(Vec<Number>, Affine), Val<'k>>,
}

impl<'a, 'h, 'k> Emitter<'a, 'h, 'k> {
    fn new(numbering: &'a Numbering, job: &'a Job<'h, 'k>, origin: &'a [Val<'k>], packs: &'a Packs) -> Self {
        Self { numbering, job, origin, packs, values: vec![None; numbering.nodes.len()], parts: FxHashMap::default() }
    }

    fn get(&self, number: Number) -> Val<'k> {
        self.values[number].expect("a node comes after its operands")
    }

    fn get_all(&self, numbers: &[Number]) -> Vec<Val<'k>> {
        numbers.iter().map(|&number| self.get(number)).collect()
    }

    fn element(&self, index: &[Number], given: &[(Value, Number)]) -> Element<'k> {
        let given = given.iter().map(|&(value, number)| (value, self.get(number))).collect();
        Element { given, ..self.job.element_at(self.get_all(index)) }
    }

    fn node(&mut self, number: Number) {
        if self.values[number].is_some() {
            return;
        }
        let (job, numbering) = (self.job, self.numbering);
        self.values[number] = Some(match &numbering.nodes[number] {
            Node::Sum(form) => self.offset_into(&[], &[], form),
            Node::Constant(value) => job.k.constant(*value),
            Node::Outside(value) | Node::Part(_, value) => job.get(*value),
            Node::Scalar(op, operands) => job.compute(*op, &self.get_all(operands)),
            Node::Load(read) => return self.load(number, read),
            Node::Whole(place) => {
                let whole = &numbering.whole[*place];
                let element = self.element(&numbering.elements[whole.element].0, &whole.inputs);
                return job.run_ops(job.nest.body.token, [&whole.op], &element);
            }
        });
    }

    /// The position of `form` in the row that `outer` names. Its constant is added last, to become part of an address.
    fn offset_into(&mut self, shape: &[Number], outer: &[Number], form: &Affine) -> Val<'k> {
        let (job, key) = (self.job, ([shape, outer].concat(), form.variable_part()));
        if !self.parts.contains_key(&key) {
            let term = |&(value, coefficient): &(Value, i128)| {
                let axis = job.nest.index.iter().position(|&index| index == value);
                axis.map_or_else(|| job.get(value), |axis| self.origin[axis]) * job.k.int(I64, coefficient)
            };
            let last = form.terms().iter().map(term).fold(job.k.constant(0i64), |sum, term| sum + term);
            let index = [self.get_all(outer), vec![last]].concat();
            let part = if shape.is_empty() { last } else { job.row_major(&self.get_all(shape), &index) };
            self.parts.insert(key.clone(), part);
        }
        self.parts[&key] + job.k.int(I64, form.offset())
    }

    fn locate(&mut self, read: &Read) -> (Array<'k>, Val<'k>) {
        let numbering = self.numbering;
        let position = match read.index.split_last().and_then(|(&last, outer)| Some((outer, numbering.form(last)?))) {
            Some((outer, form)) => self.offset_into(&read.shape, outer, form),
            None => self.job.row_major(&self.get_all(&read.shape), &self.get_all(&read.index)),
        };
        self.job.locate(read.array, position)
    }

    fn load(&mut self, number: Number, read: &Read) {
        let (job, loads) = (self.job, self.packs.get(&number).map_or(std::slice::from_ref(&number), Vec::as_slice));
        let Node::Load(first) = &self.numbering.nodes[loads[0]] else { unreachable!("a pack holds loads") };
        let (array, position) = self.locate(first);
        let zeros = job.zeros(&vec![read.array; loads.len()]);
        let loaded =
            job.k.update_if(self.get(read.token), &zeros, || array.load_pack(position, loads.len(), Access::Plain));
        loads.iter().zip(loaded).for_each(|(&load, value)| self.values[load] = Some(value));
    }
}
