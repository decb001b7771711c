//! Runs, times and checks the tunings that the search proposes.

use super::{Data, Tuned, TunerProgress, agreement::Expected};
use crate::{Function, backend::Backend};
use rayon::prelude::*;
use std::collections::HashMap;
use std::time::{Duration, Instant};
use warpfold_ir::{graph::Graph, interpret::Datum};
use warpfold_plan::search::{self, Score, Trials};
use warpfold_plan::{Parameter, Tuning};
use warpfold_runtime::{Arguments, Error, Executable};

/// A median is of at least so many calls, and of more while they have taken less than [`PATIENCE`].
const FEWEST_CALLS: usize = 5;
const MOST_CALLS: usize = 101;
const PATIENCE: Duration = Duration::from_millis(10);
/// A tuning whose first calls are so many times slower than the best gets no more.
const SLOW: f64 = 2.0;
/// How often the start and the winner take turns in the end, and the share of the start's time that it must beat.
const TURNS: usize = 3;
const WORTHWHILE: f64 = 0.98;

/// A program and the data sets that it is run on.
#[derive(Clone, Copy)]
struct Subject<'a> {
    backend: &'a Backend,
    trace: &'a Graph,
    data_sets: &'a [Data],
}

/// The first tuning that left a trail.
struct Timed {
    executable: Executable,
    cost: f64,
    agrees: Option<bool>,
}

pub(super) struct Bench<'a> {
    subject: Subject<'a>,
    start: Executable,
    /// For each data set.
    expected: Vec<Vec<Expected>>,
    tolerance: f64,
    trails: HashMap<u64, Timed>,
    /// Of the start, and the least of any tuning that is known to agree.
    costs: Option<[f64; 2]>,
    progress: TunerProgress,
    report: &'a mut dyn FnMut(&TunerProgress),
}

fn geometric_mean(times: &[Duration]) -> f64 {
    (times.iter().map(|time| time.as_secs_f64().max(1e-9).ln()).sum::<f64>() / times.len() as f64).exp()
}

fn wait(results: &Data) -> Result<(), Error> {
    results.iter().try_for_each(|datum| if let Datum::Array(array) = datum { array.wait() } else { Ok(()) })
}

impl<'a> Subject<'a> {
    fn arguments(self, data: &Data) -> Arguments<'a> {
        let mut arguments = Arguments::new(self.backend.engine());
        data.iter().for_each(|datum| arguments.push(datum.clone()));
        arguments
    }

    /// Compiles what `tuning` needs for the data sets, and gives its trail over them all.
    fn try_out(self, tuning: &Tuning) -> Result<(Executable, u64), Error> {
        let (executable, mut all) = (self.backend.compile_under(self.trace, tuning)?, 0u64);
        for data in self.data_sets {
            let (results, trail) = executable.run_with_trail(self.arguments(data))?;
            wait(&results)?;
            all = all.wrapping_mul(0x9e37_79b9_7f4a_7c15) ^ trail;
        }
        Ok((executable, all))
    }

    /// From submission until the device is idle.
    fn call(self, executable: &Executable, data: &Data) -> Result<Duration, Error> {
        let start = Instant::now();
        let _results = executable.run(self.arguments(data))?;
        self.backend.engine().synchronize().map(|()| start.elapsed())
    }

    fn once(self, executable: &Executable) -> Result<f64, Error> {
        let times: Result<Vec<_>, _> = self.data_sets.iter().map(|data| self.call(executable, data)).collect();
        Ok(geometric_mean(&times?))
    }

    fn medians(self, executable: &Executable) -> Result<Vec<Duration>, Error> {
        let median = |data| {
            let (mut times, start) = (Vec::new(), Instant::now());
            while times.len() < FEWEST_CALLS || times.len() < MOST_CALLS && start.elapsed() < PATIENCE {
                times.push(self.call(executable, data)?);
            }
            times.sort_unstable();
            Ok(times[times.len() / 2])
        };
        self.data_sets.iter().map(median).collect()
    }
}

impl<'a> Bench<'a> {
    pub fn new<S>(
        function: &'a Function<S>,
        data_sets: &'a [Data],
        tolerance: f64,
        report: &'a mut dyn FnMut(&TunerProgress),
    ) -> Result<Self, Error> {
        let (program, start) = (&function.program, function.executable.clone());
        let subject = Subject { backend: &function.device.shared.backend, trace: &program.trace, data_sets };
        let expect = |data| Expected::all(&program.signature, &start.run(subject.arguments(data))?);
        let expected = data_sets.iter().map(expect).collect::<Result<_, _>>()?;
        let progress = TunerProgress { tried: 0, timed: 0, failed: 0, disagreed: 0, speedup: 1.0 };
        Ok(Self { subject, start, expected, tolerance, trails: HashMap::new(), costs: None, progress, report })
    }

    /// Those that the plan reads, each with the first value that it has there.
    fn parameters(&self) -> Vec<(&'static Parameter, i64)> {
        let Some(plan) = self.start.plan() else { return Vec::new() };
        let read = plan.tunables.iter().map(|it| (it.parameter, plan.registers[it.register.0].int() as i64));
        let mut parameters: Vec<_> = read.collect();
        parameters.sort_by_key(|known| known.0.name);
        parameters.dedup_by_key(|known| known.0.name);
        parameters
    }

    pub fn tune(mut self) -> Result<Tuned, Error> {
        let (subject, start) = (self.subject, self.start.clone());
        let mut tuning = subject.backend.tuning().clone();
        let found = search::search(&tuning, &self.parameters(), &mut self).filter(|found| found.0 != tuning);
        let mut before = subject.medians(&start)?;
        let mut after = before.clone();
        if let Some((found, Score { trail, .. })) = found {
            // The best of many may only have been lucky, so it must win again.
            let mut times = vec![Duration::MAX; before.len()];
            for _ in 0..TURNS {
                for (least, executable) in [(&mut times, &self.trails[&trail].executable), (&mut before, &start)] {
                    least
                        .iter_mut()
                        .zip(subject.medians(executable)?)
                        .for_each(|(least, new)| *least = new.min(*least));
                }
            }
            let has_won = geometric_mean(&times) < WORTHWHILE * geometric_mean(&before);
            (tuning, after) = if has_won { (found, times) } else { (tuning, before.clone()) };
        }
        self.progress.speedup = geometric_mean(&before) / geometric_mean(&after);
        (self.report)(&self.progress);
        Ok(Tuned { tuning: crate::Tuning(tuning), before, after, progress: self.progress })
    }

    fn time(&mut self, executable: Executable, trail: u64) -> Result<Score, Error> {
        if let Some(known) = self.trails.get(&trail) {
            return Ok(Score { trail, cost: known.cost });
        }
        let is_slow = |cost: f64| self.costs.is_some_and(|[_, least]| cost > SLOW * least);
        // The very first call may have had to allocate.
        let rough = self.subject.once(&executable)?.min(self.subject.once(&executable)?);
        let cost = if is_slow(rough) { rough } else { geometric_mean(&self.subject.medians(&executable)?) };
        // The start comes first, and is what the others must agree with.
        let agrees = self.costs.is_none().then_some(true);
        self.costs.get_or_insert([cost; 2]);
        self.trails.insert(trail, Timed { executable, cost, agrees });
        self.progress.timed += 1;
        (self.report)(&self.progress);
        Ok(Score { trail, cost })
    }
}

impl Trials for Bench<'_> {
    fn score(&mut self, tunings: &[Tuning]) -> Vec<Option<Score>> {
        let subject = self.subject;
        let outcomes: Vec<_> = tunings.par_iter().with_max_len(1).map(|tuning| subject.try_out(tuning)).collect();
        let score = |(tuning, outcome): (&Tuning, Result<_, Error>)| {
            self.progress.tried += 1;
            // It may have lacked only the memory that the others had.
            let outcome =
                if matches!(outcome, Err(Error::OutOfMemory { .. })) { subject.try_out(tuning) } else { outcome };
            let score = outcome.and_then(|(executable, trail)| self.time(executable, trail));
            self.progress.failed += usize::from(score.is_err());
            score.inspect_err(|error| tracing::debug!(%error, %tuning, "a tuning failed")).ok()
        };
        tunings.iter().zip(outcomes).map(score).collect()
    }

    fn agrees(&mut self, trail: u64) -> bool {
        let Self { subject, expected, tolerance, trails, costs, progress, report, .. } = self;
        let Timed { executable, cost, agrees } = trails.get_mut(&trail).expect("it has been scored");
        *agrees.get_or_insert_with(|| {
            let agrees = subject.data_sets.iter().zip(&*expected).all(|(data, expected)| {
                let matches =
                    |results: Data| expected.iter().zip(&results).all(|(it, got)| it.matches(got, *tolerance));
                executable.run(subject.arguments(data)).is_ok_and(matches)
            });
            if let Some([first, least]) = costs.as_mut().filter(|_| agrees) {
                *least = least.min(*cost);
                progress.speedup = *first / *least;
            }
            progress.disagreed += usize::from(!agrees);
            report(progress);
            agrees
        })
    }
}
