//! Option prices, against the formula of Black and Scholes and against paths from another generator.

#[allow(dead_code, reason = "nothing calls its `main`")]
#[path = "../../examples/options.rs"]
mod example;

use crate::{Outcome, figures, on_each_device};
use rand::{Rng, SeedableRng, rngs::SmallRng};
use std::f64::consts::TAU;

const CONTRACT: &str = "--spot 100 --strike 105 --rate 0.08 --volatility 0.3 --years 2 --dates 4";

/// `side` is 1 for a call and -1 for a put.
fn black_scholes(side: f64) -> f64 {
    let density = |x: f64| (-x * x / 2.0).exp() / TAU.sqrt();
    let below = |x: f64| 0.5 + (0..1000).map(|k| density(x * (f64::from(k) + 0.5) / 1000.0)).sum::<f64>() * x / 1000.0;
    let (strike_today, spread) = (105.0 * (-0.16f64).exp(), 0.3 * 2f64.sqrt());
    let d = (100.0 / strike_today).ln() / spread + spread / 2.0;
    side * (100.0 * below(side * d) - strike_today * below(side * (d - spread)))
}

/// The mean and the standard deviation of what `price`, given the four prices of a path, makes the option pay.
fn simulate(side: f64, paths: u32, price: fn([f64; 4]) -> f64) -> (f64, f64) {
    let (mut rng, mut sum, mut squares) = (SmallRng::seed_from_u64(1), 0.0, 0.0);
    for _ in 0..paths {
        let mut walk = 0.0;
        let path = [0.5, 1.0, 1.5, 2.0].map(|time: f64| {
            walk += (-(1.0 - rng.random::<f64>()).ln()).sqrt() * (TAU * rng.random::<f64>()).cos();
            side * 100.0 * (0.035 * time + 0.3 * walk).exp()
        });
        let value = (price(path) - side * 105.0).max(0.0) * (-0.16f64).exp();
        (sum, squares) = (sum + value, squares + value * value);
    }
    let mean = sum / f64::from(paths);
    (mean, (squares / f64::from(paths) - mean * mean).sqrt())
}

#[test]
fn prices_lie_within_their_errors() -> Outcome {
    const PATHS: u32 = 100_000;
    for (flag, side) in [("", 1.0), ("--put", -1.0)] {
        let asian = simulate(side, PATHS, |[a, b, c, d]| (a + b + c + d) / 4.0);
        let lookback = simulate(side, PATHS, |[a, b, c, d]| a.max(b).max(c).max(d));
        on_each_device(example::run, |shell| {
            let paths = if shell.is_simulated { 1000.0f64 } else { 400_000.0 };
            let report = shell.run(&format!("{CONTRACT} --paths {paths} {flag}"))?;
            let european = figures(&report, "European");
            assert!((european[0] - black_scholes(side)).abs() < 4.0 * european[1], "{report}");
            for (style, (mean, deviation)) in [("Asian", asian), ("lookback", lookback)] {
                let (got, error) = (figures(&report, style), deviation * (1.0 / paths + 1.0 / f64::from(PATHS)).sqrt());
                assert!((got[0] - mean).abs() < 4.0 * error, "{report}\nbut {style} should be {mean}");
                assert!((got[1] * paths.sqrt() / deviation - 1.0).abs() < 0.2, "{report}");
            }
            Ok(())
        })?;
    }
    Ok(())
}

#[test]
fn senseless_contracts_are_refused() -> Outcome {
    on_each_device(example::run, |shell| {
        shell.refuses("--volatility 20", "give it as a fraction");
        shell.refuses("--rate 1000 --paths 2", "overflow");
        shell.refuses("--spot 0", "a positive number");
        Ok(())
    })
}
