//! Host values in staged code, and what `compile` refuses.

use crate::Outcome;
use std::collections::HashMap;
use warpfold::prelude::*;
use warpfold::{Error, IntoProgram};

enum Layer {
    Scale(f32),
    Named { name: String },
    Stop,
}

struct Report {
    names: Vec<String>,
    skipped: usize,
}

#[staged]
fn apply(
    mut x: Val<f32>,
    layers: &[Layer],
    offsets: &HashMap<&str, f32>,
    report: &mut Report,
) -> Result<Val<f32>, String> {
    let mut pending: Vec<_> = layers.iter().rev().collect();
    while let Some(layer) = pending.pop() {
        x = match layer {
            Layer::Scale(factor) if *factor == 1.0 => {
                report.skipped += 1;
                continue;
            }
            Layer::Scale(factor) => x * *factor,
            Layer::Named { name } => {
                report.names.push(name[..2].to_uppercase());
                offsets.get(name.as_str()).ok_or(format!("no {name}"))?;
                if x < 0.0 { 0.0 } else { x + offsets[name.as_str()] }
            }
            Layer::Stop => break,
        };
    }
    if layers.is_empty() && report.skipped as f32 * 2.0 < 1.0 {
        return Err("no layers".into());
    }
    Ok(x)
}

#[test]
fn host_values_are_ordinary_rust() -> Outcome {
    let (offsets, mut report) = (HashMap::from([("bias", 0.5)]), Report { names: Vec::new(), skipped: 0 });
    let named = |name: &str| Layer::Named { name: name.into() };
    let layers = [Layer::Scale(1.0), Layer::Scale(3.0), named("bias"), Layer::Stop, named("never")];
    let program = Program::trace(|x| {
        assert_eq!(apply(x, &[], &offsets, &mut report).unwrap_err(), "no layers");
        assert_eq!(apply(x, &layers[4..], &offsets, &mut report).unwrap_err(), "no never");
        apply(x, &layers, &offsets, &mut report).unwrap()
    })?;
    assert_eq!((report.names, report.skipped), (vec!["NE".into(), "BI".into()], 1));
    assert_eq!(program.to_string().matches("if ").count(), 1, "{program}");
    let function = Device::interpreter()?.compile(program)?;
    assert_eq!((function.run(2.0)?, function.run(-2.0)?), (6.5, 0.0));
    Ok(())
}

#[staged]
fn power(x: Val<i32>, exponent: u32) -> Val<i32> {
    assert!(exponent < 10, "{exponent} is too large");
    match exponent {
        0 => 1,
        even if even % 2 == 0 => power(x * x, even / 2),
        _ => x * power(x, exponent - 1),
    }
}

#[test]
fn recursion_on_a_host_value_unfolds() -> Outcome {
    assert_eq!(Device::interpreter()?.compile(|x| power(x, 5))?.run(3)?, 243);
    Ok(())
}

#[test]
#[should_panic(expected = "12 is too large")]
fn an_assertion_on_host_values_panics_while_tracing() {
    _ = Program::trace(|x| power(x, 12));
}

#[test]
fn a_marked_counter_unrolls_a_loop_with_a_staged_exit() -> Outcome {
    let steps = [1, 10, 100];
    let climb = stage!(|limit: Val<i32>| {
        #[host]
        let mut k = 0;
        let mut total = 0;
        while k < steps.len() {
            if total + steps[k] > limit {
                break;
            }
            total += steps[k];
            k += 1;
        }
        total
    });
    let climb = Device::interpreter()?.compile(climb)?;
    assert_eq!([climb.run(0)?, climb.run(50)?, climb.run(500)?], [0, 11, 111]);
    Ok(())
}

#[track_caller]
fn refusal<S>(program: impl IntoProgram<S>) -> String {
    Program::trace(program).unwrap_err().to_string()
}

#[staged]
fn fibonacci(n: Val<i32>) -> Val<i32> {
    if n < 2 {
        return n;
    }
    fibonacci(n - 1) + fibonacci(n - 2)
}

#[staged]
fn parse(x: Val<i32>, text: &str) -> Option<Val<i32>> {
    Some(if x > 0 { x + text.parse::<i32>().ok()? } else { x })
}

#[test]
fn what_would_be_another_program_is_refused() {
    assert!(matches!(Program::trace(fibonacci), Err(Error::TooDeep { .. })));
    assert!(refusal(|x| parse(x, "ten").unwrap_or(x)).contains("was left by `?`"));
    assert!(refusal(stage!(|x: Val<u8>| x + 300)).contains("300 does not fit in `u8`"));
    let running_total = stage!(|xs: Vector<i32>| {
        let mut total = 0;
        xs.map(|x| {
            total += x;
            total
        })
    });
    assert!(refusal(running_total).contains("changes `total`, which is declared outside it"));
    let noise = stage!(|xs: Vector<i64>| {
        let mut rng = Rng::new(1, 0);
        xs.map(|steps| super::values::walk(&mut rng, steps))
    });
    assert!(refusal(noise).contains("uses an `Rng` from outside"));
    let numbered = stage!(|xs: Vector<i32>| {
        let mut numbers = 1..;
        xs.map(|x| x + numbers.next().unwrap_or(0))
    });
    assert!(refusal(numbered).contains("may change `numbers`"));
    #[allow(non_upper_case_globals, reason = "that is the mistake")]
    let misnamed = {
        const Limit: i32 = 3;
        stage!(|x: Val<i32>| matches!(x, Limit))
    };
    assert!(refusal(misnamed).contains("name a constant in capitals"));
    let forever = true;
    let spin = stage!(|x: Val<bool>| {
        while forever {
            if x {
                break;
            }
        }
    });
    assert!(refusal(spin).contains("write it as `loop`"));
}
