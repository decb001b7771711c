//! Prices options by Monte Carlo: a random walk for each element, fused into the sums, so that no path is stored.
//!
//! ```text
//! cargo run --release --example options -- --spot 100 --strike 105 --volatility 0.3
//! ```

mod support;

use warpfold::prelude::*;

#[derive(Clone, Copy, Element, clap::Args)]
struct Contract {
    /// The share's price today
    #[arg(long, default_value_t = 100.0, value_parser = support::positive)]
    spot: f64,
    /// The price at which the holder may trade
    #[arg(long, default_value_t = 100.0, value_parser = support::positive)]
    strike: f64,
    /// Interest a year, compounded continuously: 0.05 is 5%
    #[arg(long, default_value_t = 0.05, value_parser = support::finite, allow_hyphen_values = true)]
    rate: f64,
    /// The standard deviation of a year's log return: 0.2 is 20%
    #[arg(long, default_value_t = 0.2, value_parser = support::positive)]
    volatility: f64,
    /// The time until expiry
    #[arg(long, default_value_t = 1.0, value_parser = support::positive)]
    years: f64,
    /// On how many evenly spaced dates the price is observed
    #[arg(long, default_value_t = 52, value_parser = clap::value_parser!(u32).range(1..))]
    dates: u32,
    /// Price the right to sell, and not to buy
    #[arg(long)]
    put: bool,
}

const STYLES: [&str; 3] = ["European", "Asian", "lookback"];

/// What each of the [`STYLES`] pays on one random path: by its last price, its mean price and its best price.
#[staged]
fn payoffs(contract: Exp<Contract>, mut rng: Rng) -> Exp<[f64; 3]> {
    let Contract { spot, strike, rate, volatility, years, dates, put } = contract;
    let payoff = |price: Val<f64>| if put { (strike - price).max(0.0) } else { (price - strike).max(0.0) };
    let dt = years / dates as f64;
    let (drift, spread) = ((rate - volatility * volatility / 2.0) * dt, volatility * dt.sqrt());

    let (mut price, mut total, mut best) = (spot, 0.0, 0.0);
    for _ in 0..dates {
        price *= (drift + spread * rng.normal::<f64>()).exp();
        total += price;
        best = payoff(price).max(best);
    }
    [payoff(price), payoff(total / dates as f64), best]
}

/// Each style's price, and the standard error of that.
#[staged]
fn prices(contract: Exp<Contract>, paths: Val<i64>, seed: Val<u64>) -> [(Val<f64>, Val<f64>); 3] {
    let discount = (-contract.rate * contract.years).exp();
    let values = Vector::generate(paths, |path| payoffs(contract, Rng::new(seed, path)) * discount);
    [0, 1, 2].map(|style: usize| {
        let (values, count) = (values.map(|values| values[style]), paths as f64);
        let (mean, mean_square) = (values.sum() / count, (values * values).sum() / count);
        assert!(mean_square.is_finite(), "the prices overflow; is --rate a fraction, such as 0.05?");
        (mean, ((mean_square - mean * mean).max(0.0) / (count - 1.0)).sqrt())
    })
}

/// Prices European, Asian and lookback options in the model of Black and Scholes, each with its standard error.
#[derive(clap::Parser)]
pub struct Options {
    #[command(flatten)]
    contract: Contract,
    /// How many paths to simulate
    #[arg(long, default_value_t = 1_000_000, value_parser = clap::value_parser!(i64).range(2..=1 << 40))]
    paths: i64,
    /// A seed gives the same paths on every device
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

pub fn run(device: &Device, Options { contract, paths, seed }: Options) -> support::Result<String> {
    // Past this, a price rests on paths too rare to be drawn, and the standard error does not show it.
    if contract.volatility * contract.years.sqrt() > 3.0 {
        return Err("the volatility is too high to simulate for so long; give it as a fraction, such as 0.2".into());
    }
    let prices = STYLES.iter().zip(device.compile(prices)?.run(contract, paths, seed)?);
    let lines: Vec<_> = prices.map(|(style, (price, error))| format!("{style}: {price:.4} ± {error:.4}")).collect();
    Ok(lines.join("\n"))
}

fn main() -> std::process::ExitCode {
    support::main(run)
}
