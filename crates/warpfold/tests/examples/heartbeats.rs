//! The heartbeat detector, against planted beats and against loops.

#[allow(dead_code, reason = "nothing calls its `main`")]
#[path = "../../examples/heartbeats.rs"]
mod example;

use crate::{Outcome, assert_close, figures, on_each_device};

fn times(report: &str) -> Vec<f64> {
    report.lines().map_while(|line| line.parse().ok()).collect()
}

/// For 360 samples a second.
fn beats(ecg: &[f32]) -> Vec<f64> {
    let last = ecg.len() - 1;
    let average = |xs: &[f32], radius: usize| -> Vec<f32> {
        let (before, after) = (xs[1..=radius].iter().rev(), xs[last - radius..last].iter().rev());
        let padded: Vec<_> = before.chain(xs).chain(after).copied().collect();
        padded.windows(2 * radius + 1).map(|window| window.iter().sum::<f32>() / window.len() as f32).collect()
    };
    let smooth = average(ecg, 4);
    let slopes: Vec<_> = (0..=last).map(|i| (smooth[last.min(i + 4)] - smooth[i.saturating_sub(4)]).abs()).collect();
    let activity = average(&slopes, 17);
    let is_beat = |&i: &usize| {
        let around = &activity[i.saturating_sub(720)..ecg.len().min(i + 720)];
        activity[i.saturating_sub(80)..i].iter().rev().all(|&x| x < activity[i])
            && activity[i..=last.min(i + 80)].iter().all(|&x| x <= activity[i])
            && activity[i] > 1.6 * around.iter().sum::<f32>() / around.len() as f32
    };
    (0..=last).filter(is_beat).map(|i| i as f64 / 360.0).collect()
}

#[test]
fn planted_beats_are_found_through_drift_and_later_waves() -> Outcome {
    let planted = [0.5, 1.3, 1.9, 2.9, 3.5];
    let sample = |time: f64| {
        let bump = |at: f64, width: f64| (-((time - at) / width).powi(2)).exp();
        let beats: f64 = planted.iter().map(|&at| bump(at, 0.02) + 0.25 * bump(at + 0.27, 0.07)).sum();
        (1024.0 + 200.0 * time.sin() - 600.0 * beats) as i16
    };
    let column: Vec<_> = (0..500).map(|i| [sample(f64::from(i) / 125.0)]).collect();
    on_each_device(example::run, |shell| {
        shell.save("in.npy", &column)?;
        let report = shell.run("in.npy --rate 125")?;
        assert_close(&times(&report), &planted, 0.03);
        assert_close(&figures(&report, "beats a minute"), &[80.0], 1.0);

        shell.refuses("in.npy --rate 0.008", "from 50 to 20000");
        let mut flat = [0.1; 130];
        shell.save("bad.npy", &flat)?;
        shell.refuses("bad.npy --rate 125", "fewer than two beats");
        shell.save("bad.npy", &flat[..0])?;
        shell.refuses("bad.npy --rate 125", "only 0 samples");
        flat[7] = f64::NAN;
        shell.save("bad.npy", &flat)?;
        shell.refuses("bad.npy --rate 125", "sample 7 is NaN");
        Ok(())
    })
}

#[test]
fn a_recording_matches_plain_rust() -> Outcome {
    on_each_device(example::run, |shell| {
        if shell.fetch("ecg.npy")? {
            let report = shell.run("ecg.npy --rate 360")?;
            assert_close(&times(&report), &beats(&shell.load::<f32, 1>("ecg.npy")?), 0.001);
            assert_close(&figures(&report, "beats a minute"), &[100.0], 5.0);
        }
        Ok(())
    })
}
