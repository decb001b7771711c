use super::{presets, tidy};
use crate::{Buffer, Instr, Plan, Register, Slot};
use rand::{Rng, SeedableRng, rngs::SmallRng, seq::IndexedRandom};
use warpfold_ir::{BinaryOp, Scalar};

const PARAMS: usize = 2;

/// A plan of `i64`s, in which the length of an allocation stands for anything that can be seen.
fn plan(registers: usize, code: Vec<Instr>) -> Plan {
    let params = (0..PARAMS).map(|number| Slot::Register(Register(number))).collect();
    Plan { registers: vec![0i64.into(); registers], params, code, ..Plan::default() }
}

fn compute(result: usize, op: BinaryOp, operands: [usize; 2]) -> Instr {
    Instr::Compute { result: Register(result), op: op.into(), operands: operands.map(Register).into() }
}

fn show(register: usize) -> Instr {
    Instr::Allocate { buffer: Buffer(0), len: Register(register), zeroed: false }
}

/// What a call shows, and how much arithmetic it does. Each loop takes two steps.
fn call(plan: &Plan, arguments: [i64; PARAMS]) -> (Vec<Scalar>, usize) {
    fn run(code: &[Instr], registers: &mut [Scalar], seen: &mut (Vec<Scalar>, usize)) {
        for instr in code {
            match instr {
                Instr::Const { result, value } => registers[result.0] = *value,
                Instr::Copy { result, source } => registers[result.0] = registers[source.0],
                Instr::Compute { result, op, operands } => {
                    registers[result.0] = op.eval(&[0, 1].map(|number| registers[operands[number].0]));
                    seen.1 += 1;
                }
                Instr::If { condition, then, otherwise } => {
                    run(if registers[condition.0].bits() % 2 == 1 { then } else { otherwise }, registers, seen)
                }
                Instr::Repeat { body, again } => (0..2).for_each(|_| {
                    run(body, registers, seen);
                    seen.0.push(registers[again.0]);
                }),
                Instr::Allocate { len, .. } => seen.0.push(registers[len.0]),
                other => unreachable!("no test has {other:?}"),
            }
        }
    }
    let (mut plan, mut seen) = (plan.clone(), Default::default());
    for (param, argument) in plan.params.iter_mut().filter_map(Slot::register).zip(arguments) {
        plan.registers[param.0] = argument.into();
    }
    run(&plan.code, &mut plan.registers, &mut seen);
    seen.0.extend(plan.results.iter_mut().filter_map(Slot::register).map(|result| plan.registers[result.0]));
    seen
}

fn tidied(plan: &Plan) -> Plan {
    let mut plan = plan.clone();
    presets::extract(&mut plan);
    tidy(&mut plan);
    plan
}

/// It reads mostly the parameters and the latest registers, so that expressions recur, but also any other.
fn random_code(rng: &mut SmallRng, count: &mut usize, depth: usize) -> Vec<Instr> {
    let any = |rng: &mut SmallRng, count: usize| {
        let ranges = [0..PARAMS, 0..PARAMS, count - 2..count, count - 2..count, 0..count + 2];
        let range = ranges.choose(rng).unwrap().clone();
        rng.random_range(range)
    };
    let instr = |_| {
        let ([a, b], new) = ([(); 2].map(|()| any(rng, *count)), *count);
        *count += 1;
        match rng.random_range(0..if depth == 0 { 10 } else { 13 }) {
            0 => Instr::Const { result: Register(new), value: rng.random_range(0..3i64).into() },
            1 => Instr::Copy { result: Register(a), source: Register(b) },
            2 | 3 => show(a),
            4..=9 => compute(new, *[BinaryOp::Add, BinaryOp::Sub].choose(rng).unwrap(), [a, b]),
            10 => Instr::Repeat { body: random_code(rng, count, depth - 1), again: Register(any(rng, *count)) },
            _ => {
                let [then, otherwise] = [(); 2].map(|()| random_code(rng, count, depth - 1));
                Instr::If { condition: Register(a), then, otherwise }
            }
        }
    };
    (0..8).map(instr).collect()
}

#[test]
fn a_tidied_plan_shows_the_same() {
    for seed in 0..3000 {
        let (mut rng, mut count) = (SmallRng::seed_from_u64(seed), PARAMS);
        let code = random_code(&mut rng, &mut count, 2);
        let results = vec![Slot::Register(Register(rng.random_range(0..count)))];
        let mut plan = Plan { results, ..plan(count + 2, code) };
        // That may give a constant to a read that comes before it, which no planner makes.
        presets::extract(&mut plan);
        let tidy = tidied(&plan);
        for arguments in [[3, 11], [5, 18], [20, 7]] {
            assert_eq!(call(&tidy, arguments).0, call(&plan, arguments).0, "seed {seed}");
        }
    }
}

#[test]
fn a_call_works_out_only_what_its_branch_needs_and_that_once() {
    let code = vec![
        Instr::Const { result: Register(2), value: 4i64.into() },
        compute(3, BinaryOp::Mul, [2, 2]),
        compute(4, BinaryOp::Add, [1, 3]),
        compute(5, BinaryOp::Add, [1, 3]),
        compute(6, BinaryOp::Mul, [4, 5]),
        compute(7, BinaryOp::Sub, [0, 1]),
        Instr::If { condition: Register(0), then: vec![show(6)], otherwise: vec![show(1)] },
    ];
    let tidy = tidied(&plan(8, code));
    assert_eq!(
        [[1, 4], [0, 4]].map(|arguments| call(&tidy, arguments)),
        [(vec![400i64.into()], 2), (vec![4i64.into()], 0)]
    );
    assert_eq!(tidy.registers.len(), 5);
}
