//! Random closures of several nests, taken apart wherever they can be.

use super::{Generator, Numbers, compare_on, last_odd};
use crate::{kinds, open};
use warpfold::DeviceKind;
use warpfold::prelude::*;

impl Generator {
    fn closure(&mut self, xs: Numbers) -> Numbers {
        let (m, axis) = (self.matrix(xs), self.choose(2));
        let results = match self.choose(4) {
            0 => return m.along(axis).map(|line| self.line_steps(line, 1).reduce(val(1), last_odd)),
            1 => stack(m.shape()[0], |row| self.scope(&[row], |this| this.line_steps(m.row(row), 1))),
            _ => m.along(axis).map(|line| self.line_steps(line, 1)),
        };
        if self.choose(2) == 0 { results.flatten() } else { (results + 1).transpose().flatten() }
    }

    /// Operations that keep the length of `line`.
    fn line_steps(&mut self, line: Numbers, fuel: u32) -> Numbers {
        self.scope(&[], |this| (0..=this.choose(4)).fold(line, |ys, _| this.line_step(line, ys, fuel)))
    }

    fn line_step(&mut self, line: Numbers, ys: Numbers, fuel: u32) -> Numbers {
        let (len, scalar) = (ys.len(), self.scalar());
        match self.choose(13 + 2 * fuel as usize) {
            0 => ys.map(|y| y * 3 + scalar) - line,
            1 => ys.scan(last_odd),
            2 => ys.rscan_exclusive(scalar, |a, b| a + b).0,
            3 => {
                let (running, total) = ys.scan_exclusive(1, last_odd);
                running - total
            }
            4 => {
                self.scalars.push(ys.reduce(scalar, last_odd));
                ys - self.scalar()
            }
            5 => ys - ys.max(),
            6 => ys.stencil(self.boundary(), |at| at.get(-1) - 2 * at.get(1)).materialize(),
            7 => ys.scatter_with(line.map(|x| x.rem_euclid(len)), ys, |a, b| a + b),
            8 => ys + ys.get(self.index(scalar, len)),
            9 => ys.map(|y| line.map(|x| x & y).sum()),
            10 => ys + ys.take(line.sum() & 7).sum(),
            11 => ys.reverse().fold_map(scalar, |state, y| (state * 3 + y, state)).1,
            12 => ys + cond((line.sum() & 1).eq(0), || ys.skip(1).max() / scalar, || scalar),
            _ => {
                let step = |i, ys| self.scope(&[i], |this| this.line_steps(ys, fuel - 1)).map(|y| y + i);
                let state = for_loop(3, ys, step);
                Vector::generate(len, |at| state.get(at))
            }
        }
    }
}

#[test]
fn random_closures_agree_when_distributed() {
    let tuning = [
        ("distribute.rows", i64::MAX),
        ("distribute.work", 0),
        ("ragged.part", 4),
        ("turns.shortest", 2),
        ("rows.short", 0),
        ("rows.few", 0),
        ("cpu.few_walks", 0),
    ];
    for kind in kinds() {
        let programs = if kind == DeviceKind::Simulator { 25 } else { 1 };
        compare_on(&open(kind, &tuning), 0..programs, Generator::closure);
    }
}
