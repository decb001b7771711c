//! `warpfold tune`.

use crate::{BETWEEN_LINES, Outcome, call::CallOptions, note, results::check_paths};
use indicatif::{ProgressBar, ProgressStyle};
use std::time::{Duration, Instant};
use std::{io::Write, path::PathBuf};
use warpfold::{Tuner, TunerProgress};

const BAR_WIDTH: usize = 20;

#[derive(clap::Args)]
#[command(
    after_help = "Values past those of one call make further data sets, so that one tuning serves several shapes."
)]
pub struct Tune {
    /// Write the tuning file here, rather than print it
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// The share by which a float of a result may differ from the start's [default: 0.001]
    #[arg(long, value_name = "SHARE")]
    tolerance: Option<f64>,
    #[command(flatten)]
    call: CallOptions,
}

impl Tune {
    pub fn run(&self, output: &mut dyn Write) -> Outcome {
        let (name, program) = self.call.load()?;
        check_paths(self.output.as_slice())?;
        let data_sets = self.call.data_sets(&program, true)?;
        let device = self.call.device.open()?;
        let mut tuner = self.tolerance.into_iter().fold(Tuner::new(&device, &program)?, Tuner::tolerance);
        for (number, values) in (1..).zip(data_sets) {
            tuner = tuner.data_set(&values).map_err(|error| format!("data set {number}: {error}"))?;
        }

        let (bar, mut latest_line) = (bar(format!("{name} on {}", device.name())), None::<Instant>);
        let report = |progress: &TunerProgress| {
            bar.set_message(progress.to_string());
            if bar.is_hidden() && latest_line.is_none_or(|line| line.elapsed() >= BETWEEN_LINES) {
                latest_line = Some(Instant::now());
                note(progress);
            }
        };
        let tuned = tuner.progress(report).run();
        bar.finish_and_clear();
        let tuned = tuned?;

        note(tuned.progress);
        for (number, (before, after)) in (1..).zip(tuned.before.iter().zip(&tuned.after)) {
            let [before, after] = [before, after].map(|time| time.as_secs_f64() * 1e3);
            note(format!("data set {number}: {before:.4} ms at the start, {after:.4} ms tuned"));
        }
        match self.output.as_ref().filter(|&path| path != "-") {
            Some(path) => Ok(tuned.tuning.save(path)?),
            None => Ok(write!(output, "{}", tuned.tuning)?),
        }
    }
}

/// A search does not know its length, so the bar sweeps rather than fills.
fn bar(subject: String) -> ProgressBar {
    let frames: Vec<_> = (1..=BAR_WIDTH).map(|end| format!("{:<BAR_WIDTH$}", format!("{:>end$}", "="))).collect();
    let style = ProgressStyle::with_template("{prefix} [{spinner}] {elapsed} {wide_msg}").expect("it is a template");
    let style = style.tick_strings(&Vec::from_iter(frames.iter().map(String::as_str)));
    let bar = ProgressBar::new_spinner().with_style(style).with_prefix(subject);
    bar.enable_steady_tick(Duration::from_millis(200));
    bar
}
