//! Every public parameter has an effect, and none of its values changes a result.

use super::{config, launches};
use crate::trial::{first_difference, numbers};
use crate::{Outcome, devices, kinds};
use rayon::prelude::*;
use std::collections::BTreeSet;
use warpfold::prelude::*;
use warpfold::{Config, DeviceKind, ParameterClass, Tuning, TuningParameter};

type Body = fn(Matrix<i32>) -> Vector<i32>;

const DOUBLE: Body = |m| m.flatten() * 2;
const TOTAL: Body = |m| m.sum().to_tensor().flatten();
const ROW_SUMS: Body = |m| m.rows().sum();
const COLUMN_SUMS: Body = |m| m.columns().sum();
const COLUMN_SCANS: Body = |m| m.columns().scan(|a, b| a + b).flatten();
const CENTRED: Body = |m| m.rows().map(|row| row - (row - row.max()).sum()).flatten();
const CENTRED_COLUMNS: Body = |m| m.columns().map(|column| column - (column - column.max()).sum()).flatten();
const WALKS: Body = |m| m.rows().map(|row| row.fold_map(val(0), |last, x| (last * 3 + x, last)).1).flatten();
const GRAM: Body = |m| Matrix::generate([m.shape()[0]; 2], |[i, j]| (m.row(i) * m.row(j)).sum()).flatten();
const DISTANCES: Body = |m| m.flatten().map(|x| m.row(0).map(|y| (x - y).abs()).sum());
const BLUR: Body = |m| m.stencil(Boundary::Clamp, |at| at.get((-1, 0)) + at.get((0, 1)) * at.centre()).flatten();
const TURNED: Body = |m| m.transpose().materialize().flatten();
const COUNTS: Body = |m| m.flatten().map(|x| x & 15).histogram(16).map(|count| count.cast());
const SORTED: Body = |m| m.flatten().map(|x| (x + 99).cast::<i64>()).sort().map(|x| x.cast());
const SEGMENTS: Body = |m| m.flatten().segments(Vector::fill(m.shape()[0], m.shape()[1])).sum();
const KEPT: Body = |m| m.flatten().scan(|a, b| a + b).filter(|x| (x & 1).eq(0));

/// A parameter, a program and a shape on which it matters, and what else must be set for that.
type Case = (&'static str, Body, [usize; 2], &'static [(&'static str, i64)]);

const ON_GPU: &[Case] = &[
    ("distribute.rows", CENTRED, [3, 70], &[("distribute.work", 0)]),
    ("distribute.work", CENTRED, [1, 70], &[]),
    ("lines.enough", COLUMN_SCANS, [70, 9], &[]),
    ("lines.team_len", ROW_SUMS, [3, 70], &[]),
    ("lines.team_len", ROW_SUMS, [5, 1], &[("rows.short", 0)]),
    ("pairs.min_len", DISTANCES, [30, 10], &[("pairs.min_blocks", 0), ("pairs.block", 32), ("pairs.elements", 1)]),
    ("patch.min_size", BLUR, [19, 36], &[]),
    ("product.min_side", GRAM, [13, 20], &[]),
    ("product.min_side", GRAM, [1, 20], &[("product.min_area", 1)]),
    ("rows.few", CENTRED_COLUMNS, [20, 7], &[]),
    ("rows.longest", CENTRED, [3, 70], &[]),
    ("rows.short", CENTRED, [37, 39], &[]),
    ("rows.short", ROW_SUMS, [37, 79], &[]),
    ("rows.shortest", CENTRED, [5, 1], &[("rows.short", 0)]),
    ("rows.warp_len", CENTRED, [33, 40], &[("rows.widest", 0)]),
    ("scatter.partition_len", COUNTS, [9, 70], &[("scatter.private_bytes", 0), ("scatter.partition_block", 64)]),
    ("scatter.private_bytes", COUNTS, [9, 70], &[]),
    ("sort.survey_len", SORTED, [9, 31], &[("sort.small_len", 1), ("sort.block", 256), ("sort.registers", 2)]),
    ("transpose.min_row", TURNED, [5, 300], &[("transpose.side", 16)]),
    ("map.block", DOUBLE, [9, 301], &[]),
    ("reduce.block", TOTAL, [9, 301], &[]),
    ("scatter.block", COUNTS, [9, 301], &[]),
    ("scatter.block", COUNTS, [9, 301], &[("scatter.private_bytes", 0)]),
    ("sort.count_block", SORTED, [9, 31], &[("sort.small_len", 1), ("sort.survey_len", 0), ("sort.block", 256)]),
    ("grid.blocks", TOTAL, [9, 301], &[("reduce.block", 64), ("reduce.items", 4)]),
    ("product.tile", GRAM, [33, 17], &[("product.register_tile", 2)]),
    ("transpose.side", TURNED, [64, 61], &[]),
    ("lines.lane_items", ROW_SUMS, [19, 70], &[]),
    ("product.register_tile", GRAM, [33, 17], &[]),
    ("rows.lane_items", CENTRED, [19, 44], &[]),
    ("lines.block_len", ROW_SUMS, [1, 1100], &[("lines.team_len", 0)]),
    ("lines.thread_len", COLUMN_SUMS, [300, 40], &[]),
    ("lines.waves", ROW_SUMS, [2, 1100], &[("lines.team_len", 0), ("lines.block_len", 256), ("grid.blocks", 1)]),
    ("product.part_len", GRAM, [12, 70], &[]),
    ("reduce.waves", TOTAL, [9, 301], &[("reduce.block", 64), ("reduce.items", 4), ("grid.blocks", 1)]),
    ("rows.lane_bytes", ROW_SUMS, [700, 3], &[]),
    ("segments.waves", SEGMENTS, [90, 11], &[("segments.share", 50), ("grid.blocks", 1)]),
];

const ON_CPU: &[Case] = &[
    ("cpu.cached_bytes", DOUBLE, [9, 301], &[]),
    ("cpu.few_walks", WALKS, [40, 9], &[]),
    ("cpu.columns", COLUMN_SUMS, [70, 301], &[("cpu.chunk", 1), ("grid.blocks", 1000)]),
    ("grid.blocks", TOTAL, [9, 301], &[("cpu.chunk", 64)]),
    ("distribute.rows", CENTRED, [3, 70], &[("distribute.work", 0)]),
    ("pairs.min_len", DISTANCES, [30, 10], &[]),
    ("product.min_side", GRAM, [13, 20], &[]),
    ("product.part_len", GRAM, [13, 600], &[]),
    ("rows.longest", CENTRED, [3, 70], &[]),
    ("rows.shortest", CENTRED, [5, 1], &[]),
];

/// Each size of a block or a tile. Of the others, the ends and two values between.
fn values(parameter: TuningParameter) -> Vec<i64> {
    let (least, most) = parameter.values().into_inner();
    match parameter.allows(least + 1) && parameter.allows(least + 2) {
        true if parameter.class() == ParameterClass::Threshold => vec![least, most],
        true => vec![least, least + 2, (least * most).isqrt(), most],
        false => (0..12).map(|power| 1 << power).filter(|&value| parameter.allows(value)).collect(),
    }
}

/// Runs `body`, which must give what it does on the interpreter, and tells which kernels it launched, and how.
fn check(config: Config, body: Body, shape: [usize; 2], case: impl std::fmt::Debug) -> String {
    let (data, folder) = (numbers(1, shape[0] * shape[1], -99..99), tempfile::tempdir().unwrap());
    let run = |device: &Device| device.compile(body)?.run((&data, shape))?.to_vec();
    let device = Device::open(&config.dump_source(folder.path())).unwrap();
    device.start_profiling();
    let got = run(&device).unwrap_or_else(|error| panic!("{case:?}: {error}"));
    let expected = run(&Device::interpreter().unwrap()).unwrap();
    assert!(got == expected, "{case:?} on {}: {}", device.name(), first_difference(&got, &expected));
    let kernels: BTreeSet<_> = folder.path().read_dir().unwrap().map(|entry| entry.unwrap().file_name()).collect();
    format!("{kernels:?} {:?}", launches(&device))
}

#[test]
fn every_parameter_has_an_effect_and_keeps_results() {
    // This keeps a GPU's context open.
    let _devices = devices();
    let all: BTreeSet<_> = ON_GPU.iter().chain(ON_CPU).map(|case| case.0).collect();
    assert_eq!(all, Tuning::parameters().map(TuningParameter::name).collect());
    for kind in kinds() {
        let is_idle = |&&(name, body, shape, others): &&Case| {
            let parameter = Tuning::parameters().find(|parameter| parameter.name() == name).unwrap();
            let config = others.iter().fold(config(kind), |config, &(name, value)| config.tuning(name, value));
            let run = |value| check(config.clone().parameter(name, value), body, shape, (name, value));
            values(parameter).into_iter().map(run).collect::<BTreeSet<_>>().len() == 1
        };
        let cases = if kind == DeviceKind::Cpu { ON_CPU } else { ON_GPU };
        let idle: Vec<_> = cases.par_iter().filter(is_idle).map(|case| (case.0, case.2)).collect();
        // The shapes are chosen for the simulator's two multiprocessors.
        assert!(idle.is_empty() || matches!(kind, DeviceKind::Cuda(_)), "on {kind}, these had no effect: {idle:?}");
    }
}

#[test]
fn the_defaults_of_classes_keep_the_results_of_every_skeleton() {
    let bodies = [TOTAL, ROW_SUMS, COLUMN_SCANS, CENTRED, WALKS, BLUR, TURNED, COUNTS, SORTED, SEGMENTS, KEPT];
    let mut cases = bodies.map(|body| (body, [301, 517])).to_vec();
    // More rows than the largest tile has, and few enough for the interpreter to take their product in seconds.
    cases.push((GRAM, [131, 517]));
    let _devices = devices();
    for (kind, size) in kinds().into_iter().flat_map(|kind| [(kind, 1), (kind, u32::MAX)]) {
        let config = config(kind).default_block_size(size).default_grid_size(size).default_tile_size(size);
        let config = config.default_register_tile_size(size).default_threshold((size - 1).into());
        let config = config.tuning("cpu.chunk", 64);
        cases.par_iter().enumerate().for_each(|(number, &(body, on_card))| {
            let shape = if matches!(kind, DeviceKind::Cuda(_)) { on_card } else { [21, 35] };
            check(config.clone(), body, shape, (size, number));
        });
    }
}

#[test]
fn a_parameter_follows_its_class_unless_it_is_set() -> Outcome {
    let launch = |config: Config, body: Body, shape: [usize; 2]| {
        let device = Device::open(&config)?;
        device.start_profiling();
        device.compile(body)?.run((vec![1; shape[0] * shape[1]], shape))?;
        Ok::<_, warpfold::Error>(launches(&device).remove(0))
    };
    let plain = || config(DeviceKind::Simulator);
    assert_eq!(launch(plain(), TOTAL, [9, 1000])?, ("reduce".into(), 3, 256));
    assert_eq!(launch(plain().default_block_size(200), TOTAL, [9, 1000])?, ("reduce".into(), 5, 128));
    assert_eq!(launch(plain().parameter("reduce.block", 64).default_block_size(200), TOTAL, [9, 1000])?.2, 64);
    assert_eq!(launch(plain().default_grid_size(2), TOTAL, [9, 1000])?.1, 2);
    assert_eq!(launch(plain().default_tile_size(20), TURNED, [64, 64])?.1, 16);
    assert_eq!(launch(plain().default_tile_size(20), GRAM, [32, 16])?, ("product_warp".into(), 4, 32));
    assert_eq!(
        launch(plain().default_tile_size(1).default_register_tile_size(2), GRAM, [32, 16])?,
        ("product_tiny".into(), 4, 64)
    );
    assert_eq!(launch(plain(), ROW_SUMS, [2, 70])?.0, "reduce_short_rows");
    assert_eq!(launch(plain().default_threshold(69), ROW_SUMS, [2, 70])?.0, "reduce_long_rows");
    Ok(())
}

#[test]
fn the_manual_lists_every_parameter() {
    let manual = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/tuning.md")).unwrap();
    for parameter in Tuning::parameters() {
        let row = manual.lines().find(|line| line.starts_with(&format!("| `{}` |", parameter.name())));
        assert!(
            row.is_some_and(|row| row.contains(parameter.about_default()) && row.contains(parameter.about())),
            "{parameter}"
        );
    }
}
