//! Small kernels with known answers, and the same kernels with a fault planted.

mod copies;
mod faults;
mod patterns;
mod values;

use super::{Argument, Memory, Report, ReportKind, Simulation};
use crate::{Builder, Val};
use std::cell::Cell;
use warpfold_ir::ScalarType::U32;
use warpfold_ir::kernel::{BlockShape, Special};

const SEEDS: u64 = 24;

fn simulation(build: impl FnOnce(&Builder)) -> Simulation {
    let k = Builder::new("test", BlockShape { sizes: vec![32, 64, 128, 256, 1024], resident: None });
    build(&k);
    Simulation::new(&k.finish())
}

fn thread(k: &Builder) -> Val<'_> {
    k.special(Special::Thread, U32)
}

fn block(k: &Builder) -> Val<'_> {
    k.special(Special::Block, U32)
}

fn words(values: impl IntoIterator<Item = u32>) -> Memory {
    let bytes: Vec<_> = values.into_iter().flat_map(u32::to_le_bytes).collect();
    let mut memory = Memory::new(bytes.len());
    memory.write(0, &bytes);
    memory
}

fn zeros(count: usize) -> Memory {
    words(vec![0; count])
}

fn unwritten(count: usize) -> Memory {
    Memory::new(count * 4)
}

/// Runs a kernel whose parameters are all buffers, on copies of them, and gives the last one's words.
fn run(kernel: &Simulation, grid: u32, block: u32, buffers: &[Memory], seed: u64) -> Result<Vec<u32>, Report> {
    let mut buffers = buffers.to_vec();
    let arguments: Vec<_> = (0..buffers.len()).map(Argument::Buffer).collect();
    kernel.run(grid, block, &arguments, &mut buffers.iter_mut().collect::<Vec<_>>(), seed)?;
    let last = buffers.last().expect("there is a buffer for results");
    let mut bytes = vec![0; last.elements(1)];
    last.read(0, &mut bytes)?;
    Ok(bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect())
}

#[track_caller]
fn assert_gives(kernel: &Simulation, grid: u32, block: u32, buffers: &[Memory], expected: &[u32]) {
    for seed in 0..SEEDS {
        match run(kernel, grid, block, buffers, seed) {
            Ok(results) => assert_eq!(results, expected, "seed {seed}"),
            Err(report) => panic!("seed {seed}: {report}"),
        }
    }
}

/// Asserts that every seed gives a report of this kind whose parties are at these lines, in any order.
#[track_caller]
fn assert_reports(
    kernel: &Simulation,
    grid: u32,
    block: u32,
    buffers: &[Memory],
    kind: ReportKind,
    lines: &[&Line],
) -> Report {
    let mut expected: Vec<_> = lines.iter().map(|line| line.0.get()).collect();
    expected.sort();
    let mut last = None;
    for seed in 0..SEEDS {
        let report = run(kernel, grid, block, buffers, seed).expect_err("the fault is found");
        let mut found: Vec<_> = report.parties.iter().filter_map(|party| Some(party.at.as_ref()?.line)).collect();
        found.sort();
        assert_eq!((report.kind, &found), (kind, &expected), "seed {seed}: {report}");
        last = Some(report);
    }
    last.expect("there are seeds")
}

/// The blocks and threads of a report's parties, in order of number.
fn culprits(report: &Report) -> Vec<(u32, u32)> {
    let mut culprits: Vec<_> = report.parties.iter().map(|party| (party.block, party.thread)).collect();
    culprits.sort();
    culprits
}

/// Remembers the source line of a statement.
#[derive(Default)]
struct Line(Cell<u32>);

impl Line {
    #[track_caller]
    fn of<T>(&self, statement: impl FnOnce() -> T) -> T {
        self.0.set(std::panic::Location::caller().line());
        statement()
    }
}

fn lines<const N: usize>() -> [Line; N] {
    std::array::from_fn(|_| Line::default())
}
