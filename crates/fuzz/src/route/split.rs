//! A program cut into chunks, in one process or among ranks.

mod threads;

use crate::input::Input;
use crate::language::{Id, Node};
use crate::verdict::{Answer, Failure, Outcome};
use std::ops::Range;
use warpfold::__private::{Given, Untyped, capture, stream::Options};
use warpfold::{Device, Error, Program, SplitFunction};
use warpfold_ir::ArrayData;
use warpfold_ir::signature::HostValue;

pub struct Split {
    function: SplitFunction<Untyped>,
    large: &'static [usize],
}

impl Split {
    /// Splits all the arrays that the program reads, or else its vectors, or else its matrix.
    pub fn compile(device: &Device, root: &Node, program: &Program<Untyped>) -> Result<Self, Error> {
        let reads = |ids: Range<Id>| {
            root.descendants().iter().any(|node| matches!(node, Node::Variable(id, _) if ids.contains(id)))
        };
        let compile = |large| Ok(Self { function: device.compile_split(program, large)?, large });
        let mut split = compile(&[0, 1, 2]);
        for large in [&[0, 1][..], &[2]].into_iter().filter(|_| reads(0..2) && reads(2..3)) {
            if let Err(Error::Unsupported { .. }) = split {
                split = compile(large);
            }
        }
        split
    }

    fn chunk_rows(&self, input: &Input) -> usize {
        let rows = self.large.iter().map(|&position| input.sizes[position / 2]).filter(|&rows| rows > 0);
        let (least, most) = (rows.clone().min().unwrap_or(0), rows.max().unwrap_or(0));
        (least / (2 + input.seed as usize % 4)).max(most / 12).max(1)
    }

    pub fn alone(&self, input: &Input) -> Outcome {
        let (results, lines) = capture(|| self.function.run_on_host(&input.values(), self.chunk_rows(input)));
        Ok(Answer::new(results?, lines))
    }

    /// Among three ranks, whose shares are uneven and may be empty.
    pub fn among_ranks(&self, input: &Input) -> Outcome {
        let mut eighths = [0, (input.seed >> 8) as usize % 9, (input.seed >> 16) as usize % 9, 8];
        eighths.sort_unstable();
        let (function, chunk_rows) = (&self.function, Some(self.chunk_rows(input)));
        let outcome = threads::run(3, |peers| {
            let mut values = input.values();
            for &position in self.large {
                let [start, end] = [0, 1].map(|side| values[position].shape[0] * eighths[peers.rank() + side] / 8);
                values[position] = rows_of(&values[position], start..end);
            }
            let (arguments, options) = (values.chunks(1), Options { peers: Some(peers), chunk_rows, progress: None });
            let results = capture(|| function.run(arguments.map(Given::Whole).collect(), Vec::new(), options)).0?;
            Ok(Vec::from_iter(results.into_iter().flatten()))
        });
        let ranks = outcome.map_err(Failure::from_message)?;
        let mut results = ranks[0].clone();
        for (part, result) in results.iter_mut().enumerate() {
            for other in ranks[1..].iter().map(|rank| &rank[part]) {
                if function.is_large_output(part) {
                    result.shape[0] += other.shape[0];
                    result.data =
                        ArrayData::from_scalars(other.data.element(), result.data.iter().chain(other.data.iter()));
                } else if other != result {
                    return Err(Failure::Internal(format!("the ranks disagree on result {part}")));
                }
            }
        }
        Ok(Answer { results, lines: None })
    }
}

fn rows_of(value: &HostValue, rows: Range<usize>) -> HostValue {
    let width: usize = value.shape[1..].iter().product();
    let elements = value.data.iter().take(rows.end * width).skip(rows.start * width);
    let shape = [&[rows.len()], &value.shape[1..]].concat();
    HostValue { element: value.element, shape, data: ArrayData::from_scalars(value.data.element(), elements) }
}
