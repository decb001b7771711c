//! The search, against costs that are made up, and the tuner around it.

use super::config;
use crate::trial::{numbers, sample};
use crate::{Outcome, kinds};
use rand::Rng as _;
use warpfold::prelude::*;
use warpfold::{DeviceKind, Error, Tuner};
use warpfold_plan::search::{Score, Trials, search};
use warpfold_plan::{Parameter, Tuning};

const NAMES: [&str; 5] = ["rows.longest", "rows.shortest", "product.tile", "map.block", "rows.few"];

/// A fast version behind two thresholds, with a slower one between. Its best tile is neither end of the range.
struct Landscape {
    wrong_tile: i64,
}

impl Trials for Landscape {
    fn score(&mut self, tunings: &[Tuning]) -> Vec<Option<Score>> {
        let score = |tuning: &Tuning| {
            let [longest, shortest, tile, block, _] =
                NAMES.map(|name| tuning.given(Parameter::named(name).unwrap()).unwrap());
            let (trail, cost) = match (longest < 1000, shortest > 1000) {
                (true, _) => (block, 10.0 + 64.0 / block as f64),
                (false, true) => (1, 90.0),
                (false, false) => (-tile, [12.0, 2.0, 1.0, 3.0][tile.ilog2() as usize - 4]),
            };
            (trail != -128).then_some(Score { trail: trail as u64, cost })
        };
        tunings.iter().map(score).collect()
    }

    fn agrees(&mut self, trail: u64) -> bool {
        trail as i64 != -self.wrong_tile
    }
}

#[test]
fn the_search_passes_slower_versions_and_changes_no_more_than_it_must() {
    let start: Tuning =
        "rows.longest=0\nrows.shortest=1000000\nproduct.tile=16\nmap.block=64\nrows.few=7".parse().unwrap();
    let parameters = NAMES.map(|name| Parameter::named(name).unwrap()).map(|it| (it, start.given(it).unwrap()));
    for (wrong_tile, tile, cost) in [(0, 64, 1.0), (64, 32, 2.0)] {
        let (found, score) = search(&start, &parameters, &mut Landscape { wrong_tile }).unwrap();
        assert_eq!((parameters.map(|it| found.given(it.0).unwrap()), score.cost), ([1024, 256, tile, 64, 7], cost));
    }
}

#[test]
fn the_tuner_reports_its_progress_and_its_file_gives_the_same_results() -> Outcome {
    for kind in kinds() {
        let (data, file) = (numbers(1, 360, -9..9), tempfile::NamedTempFile::new().unwrap());
        let sums = Program::trace(|m: Matrix<i32>| m.rows().sum())?;
        let (device, mut reports) = (Device::open(&config(kind).parameter("lines.team_len", 0))?, Vec::new());
        let tuner = Tuner::new(&device, &sums)?.data_set((&data, [10, 36]))?.data_set((&data, [2, 180]))?;
        let tuned = tuner.progress(|&progress| reports.push(progress)).run()?;
        assert!(reports.is_sorted_by_key(|progress| progress.tried) && reports.last() == Some(&tuned.progress));
        let warpfold::TunerProgress { tried, timed, failed, disagreed, speedup, .. } = tuned.progress;
        assert!(tried > timed && timed > 0 && failed + disagreed == 0 && speedup >= 1.0, "{}", tuned.progress);
        assert_eq!((tuned.before.len(), tuned.after.len()), (2, 2));

        tuned.tuning.save(&file)?;
        let again = Device::open(&config(kind).tuned(&warpfold::Tuning::load(&file)?))?;
        let expected: Vec<i32> = data.chunks(36).map(|row| row.iter().sum()).collect();
        assert_eq!(again.compile(&sums)?.run((&data, [10, 36]))?.to_vec()?, expected);
    }
    Ok(())
}

#[test]
fn the_tuner_takes_no_tuning_whose_results_differ() -> Outcome {
    // Every other version is less work for the simulator, and groups the floats in another way.
    let device = Device::open(&config(DeviceKind::Simulator).parameter("lines.team_len", 0))?;
    let data = sample(1, 8 * 35, |rng| rng.random_range(-1.0f32..1.0));
    let sums = Program::trace(|m: Matrix<f32>| m.rows().sum())?;
    let run = |device: &Device| device.compile(&sums)?.run((&data, [8, 35]))?.to_vec();
    for tolerance in [0.0, 1e-4] {
        let tuned = Tuner::new(&device, &sums)?.data_set((&data, [8, 35]))?.tolerance(tolerance).run()?;
        assert_eq!(tuned.progress.disagreed > 0, tolerance == 0.0, "{}", tuned.progress);
        assert!(
            tolerance > 0.0
                || run(&Device::open(&config(DeviceKind::Simulator).tuned(&tuned.tuning))?)? == run(&device)?
        );
    }
    Ok(())
}

#[test]
fn the_tuner_needs_data_on_which_the_program_runs() -> Outcome {
    for kind in kinds().into_iter().chain([DeviceKind::Interpreter]) {
        let (device, pick) = (Device::open(&config(kind))?, Program::trace(|xs: Vector<i32>| xs.gather(xs))?);
        assert!(matches!(Tuner::new(&device, &pick)?.run(), Err(Error::InvalidSetting { .. })));
        assert!(matches!(Tuner::new(&device, &pick)?.data_set(&[5])?.run(), Err(Error::OutOfBounds { .. })));
    }
    Ok(())
}
