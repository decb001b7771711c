//! Finds the beats in an electrocardiogram: stencils whose radius is an argument, then a filter.
//!
//! ```text
//! cargo run --release --example heartbeats -- ECG.npy --rate 360
//! ```
//!
//! A beat is a burst of steep slopes. The detector needs no unit or polarity, and is not fit for medical use.

mod support;

use std::path::PathBuf;
use warpfold::prelude::*;

#[staged]
fn moving_average(xs: Vector<f32>, radius: Val<i64>) -> Vector<f32> {
    xs.stencil(Boundary::Mirror, |at| {
        let mut sum = 0.0;
        for offset in -radius..=radius {
            sum += at.get(offset);
        }
        sum / (2 * radius + 1) as f32
    })
}

/// Whether `xs[i]` is the first of the greatest within `radius` of it.
#[staged]
fn is_peak(xs: Vector<f32>, i: Val<i64>, radius: Val<i64>) -> Val<bool> {
    for distance in 1..=radius {
        if i >= distance && xs[i - distance] >= xs[i] || i + distance < xs.len() && xs[i + distance] > xs[i] {
            return false;
        }
    }
    true
}

/// The sample in the middle of each beat.
#[staged]
fn beats(ecg: Vector<f32>, rate: Val<f64>) -> Vector<i64> {
    let samples = |seconds: f64| (rate * seconds).ceil() as i64;
    assert!(ecg.len() >= samples(1.0), "there are only {} samples, which is less than a second", ecg.len());
    let bad = ecg.map(|x| !x.is_finite() as u8);
    assert!(bad.max() == 0, "sample {} is NaN or infinite", bad.argmax());

    // Averaging takes out the hum of the mains, and the slope takes out the drift of the baseline.
    let gap = samples(0.009);
    let slopes = moving_average(ecg, gap).stencil(Boundary::Clamp, |at| (at.get(gap) - at.get(-gap)).abs());
    let activity = moving_average(slopes, samples(0.045));

    // A heart rests for a fifth of a second at least, and a beat stands out from the seconds around it.
    let peaks = Vector::range(ecg.len()).filter(|i| is_peak(activity, i, samples(0.22)));
    peaks.filter(|i| {
        let around = activity[(i - samples(2.0)).max(0)..(i + samples(2.0)).min(ecg.len())];
        activity[i] > 1.6 * around.sum() / around.len() as f32
    })
}

/// Prints the time of each heartbeat, in seconds, and the mean rate.
#[derive(clap::Parser)]
pub struct Options {
    /// A .npy file with the samples of one lead
    ecg: PathBuf,
    /// Samples a second, from 50 to 20000
    #[arg(long, value_parser = support::positive)]
    rate: f64,
}

pub fn run(device: &Device, Options { ecg, rate }: Options) -> support::Result<String> {
    if !(50.0..=20_000.0).contains(&rate) {
        return Err(format!("--rate is {rate}, but must be from 50 to 20000 samples a second").into());
    }
    // One lead is often saved as a column.
    let column = || device.load_npy_cast::<[f32; 1], 1>(&ecg)?.eval(|rows| rows.map(|[x]| x));
    let ecg = device.load_npy_cast::<f32, 1>(&ecg).or_else(|error| column().or(Err(error)))?;

    let beats = device.compile(beats)?.run(ecg, rate)?.to_vec()?;
    let times: Vec<_> = beats.into_iter().map(|sample| sample as f64 / rate).collect();
    let [first, .., last] = times[..] else { return Err("found fewer than two beats, so there is no rate".into()) };
    let per_minute = 60.0 * (times.len() - 1) as f64 / (last - first);
    let lines: String = times.iter().map(|time| format!("{time:.3}\n")).collect();
    Ok(format!("{lines}beats: {}\nbeats a minute: {per_minute:.1}", times.len()))
}

fn main() -> std::process::ExitCode {
    support::main(run)
}
