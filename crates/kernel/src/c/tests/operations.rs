//! Every operation on every type, against [`ScalarOp::eval`].

use super::harness::{Compiled, assemble, buffer, host, kernel, machines, pack, unpack};
use crate::c::widest_vector_element;
use warpfold_ir::kernel::{Kernel, Special};
use warpfold_ir::{BinaryOp, CompareOp, Half, MathFn, Scalar, ScalarOp, ScalarType, UnaryOp};

/// How many edge values each type has. Every pair of them makes a row.
const EDGES: usize = 64;
const ROWS: usize = EDGES * EDGES;

fn edge_values(ty: ScalarType) -> Vec<Scalar> {
    let mut values = vec![];
    if ty.is_float() {
        let largest = if ty == ScalarType::F32 { f32::MAX.into() } else { f64::MAX };
        let mut sizes = vec![0.0, 0.5, 1.0, 1.5, 2.5, 0.1, 127.5, 128.9, 255.5, 32768.5, 65536.0, 8388609.0, largest];
        sizes.extend([4503599627370497.0, 1e-40, 5e-324, f64::INFINITY, f64::NAN]);
        values.extend(sizes.into_iter().map(|size| Scalar::from_float(ty, size)));
        for power in [-1, 31, 32, 63, 64].map(|power| Scalar::from_float(ty, 2f64.powi(power))) {
            values.extend([power, Scalar::from_bits(ty, power.bits() - 1)]);
        }
    } else {
        let sizes = [0, 1, 2, 3, 7, 8, 15, 16, 31, 32, 33, 63, 64, 100, 255, 256, 0x100_0001, 0x1234_5678_9abc_def1];
        let (least, greatest) = ty.signed().range();
        let ends = [least, greatest, greatest - 1, (1 << 60) + (1 << 36) + 1];
        values.extend(sizes.into_iter().chain(ends).map(|size| Scalar::from_int(ty, size)));
    }
    let negated = |value: Scalar| ScalarOp::from(UnaryOp::Neg).eval(&[value]);
    values.into_iter().flat_map(|value| [value, negated(value)]).cycle().take(EDGES).collect()
}

/// The operations whose first or last operand has type `ty`, with their operands' types.
fn operations(ty: ScalarType) -> Vec<(ScalarOp, Vec<ScalarType>)> {
    use {BinaryOp::*, CompareOp::*, UnaryOp::*};
    let mut unary = [Neg, Abs, Not, CountOnes, LeadingZeros, TrailingZeros, ReverseBits].map(ScalarOp::from).to_vec();
    unary.extend([Sqrt, Floor, Ceil, Trunc, Round, RoundTiesEven].map(ScalarOp::from));
    unary.extend(ScalarType::ALL.into_iter().flat_map(|to| [ScalarOp::Cast(to), ScalarOp::Bitcast(to)]));
    unary.extend([Half::F16, Half::Bf16].into_iter().flat_map(|half| [ScalarOp::Widen(half), ScalarOp::Narrow(half)]));
    let mut binary = [Add, Sub, Mul, Div, Rem, Min, Max, And, Or, Xor, Shl, Shr].map(ScalarOp::from).to_vec();
    binary.extend([Eq, Ne, Lt, Le, InRange].map(ScalarOp::from));
    let mut all = vec![(ScalarOp::Fma, vec![ty; 3]), (ScalarOp::Select, vec![ScalarType::Bool, ty, ty])];
    all.extend(unary.into_iter().map(|op| (op, vec![ty])).chain(binary.into_iter().map(|op| (op, vec![ty; 2]))));
    all.extend((ty == ScalarType::F64).then(|| (MathFn::Rsqrt.into(), vec![ty])));
    all.retain(|(op, types)| op.result_type(types).is_some());
    all
}

fn operand(edges: &[Scalar], position: usize, row: usize) -> Scalar {
    edges[[row, row / EDGES, row * 7 + row / EDGES][position] % EDGES]
}

/// One kernel that applies many operations to every row.
struct Batch {
    operations: Vec<(ScalarOp, Vec<ScalarType>)>,
    kernel: Kernel,
    lanes: u32,
}

impl Batch {
    /// All operations whose widest type has `size` bytes.
    fn new(size: usize, lanes: u32) -> Self {
        let mut operations: Vec<_> = ScalarType::ALL.into_iter().flat_map(operations).collect();
        operations
            .retain(|(op, types)| types[types.len() - 1].size().max(op.result_type(types).unwrap().size()) == size);
        let kernel = kernel(lanes, |k| {
            let inputs = ScalarType::ALL.map(|ty| k.buffer_param(ty));
            let outputs = ScalarType::ALL.map(|ty| k.buffer_param(ty));
            let row = k.special(Special::Block, ScalarType::I64) * lanes + k.special(Special::Thread, ScalarType::I64);
            for (number, (op, types)) in operations.iter().enumerate() {
                let load = |(position, &ty): (usize, &ScalarType)| inputs[ty as usize].load(row + position * ROWS);
                let result = k.compute(*op, &types.iter().enumerate().map(load).collect::<Vec<_>>());
                outputs[result.ty() as usize].store(row + number * ROWS, result);
            }
        });
        Self { operations, kernel, lanes }
    }

    fn check(&self, flags: &[&str]) {
        let edges = ScalarType::ALL.map(edge_values);
        let mut inputs = ScalarType::ALL.map(|ty| {
            let values = (0..3 * ROWS).map(|index| operand(&edges[ty as usize], index / ROWS, index % ROWS));
            pack(ty, &values.collect::<Vec<_>>())
        });
        let mut outputs = ScalarType::ALL.map(|ty| vec![0u64; self.operations.len() * ROWS * ty.size() / 8]);
        let arguments: Vec<_> = inputs.iter_mut().chain(&mut outputs).map(|words| buffer(words)).collect();
        Compiled::new(&self.kernel, flags).run(ROWS as u32 / self.lanes, &arguments);
        let is_nan = |value: Scalar| value.ty().is_float() && value.float().is_nan();
        for (number, (op, types)) in self.operations.iter().enumerate() {
            for row in 0..ROWS {
                let operands: Vec<_> =
                    (0..types.len()).map(|at| operand(&edges[types[at] as usize], at, row)).collect();
                let expected = op.eval(&operands);
                let got = unpack(expected.ty(), &outputs[expected.ty() as usize], number * ROWS + row);
                assert!(
                    got == expected || is_nan(got) && is_nan(expected),
                    "{op} {operands:?} is {expected:?}, not {got:?}, with {} lanes and {flags:?}",
                    self.lanes
                );
            }
        }
    }
}

const SIZES: [usize; 4] = [1, 2, 4, 8];

#[test]
fn scalar_operations_match_their_definition() {
    for flags in [machines()[0].0, host().0] {
        SIZES.into_iter().for_each(|size| Batch::new(size, 1).check(flags));
    }
}

#[test]
fn vector_operations_match_their_definition() {
    for (flags, bytes) in machines() {
        for size in SIZES {
            let batch = Batch::new(size, bytes / size as u32);
            assert_eq!(widest_vector_element(&batch.kernel), size);
            batch.check(flags);
        }
    }
}

#[test]
fn vectors_need_not_be_as_wide_as_a_register() {
    let (flags, bytes) = host();
    for lanes in [2, bytes / 8, bytes / 2] {
        Batch::new(4, lanes).check(flags);
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn operations_assemble_for_avx512() {
    for size in SIZES {
        assemble(&Batch::new(size, 64 / size as u32).kernel, &["-march=skylake-avx512"]);
    }
}
