//! Remembers recent accesses to each element of an array, and finds the one that a new access races with.
//!
//! An element keeps its latest plain write, and four witnesses for each other kind of access since. All are accesses
//! that happened, so no race is invented. Where barriers give the order, none is missed either; where fences do, a race
//! with one of many readers may show only under some seeds.

use super::order::{History, Release, Stamp, View, warp_of};
use rustc_hash::FxHashMap;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Touch {
    Read,
    RelaxedRead,
    RelaxedWrite,
    Write,
    /// A relaxed read and write in one.
    Update,
}

/// The latest access of a kind, then the latest by another lane of its warp, another warp of its block, and another
/// block. If barriers order these before a thread, they order all the others too.
#[derive(Clone, Copy, Default)]
struct Witnesses([Stamp; 4]);

impl Witnesses {
    #[inline(always)]
    fn add(&mut self, access: Stamp) {
        let previous = std::mem::replace(&mut self.0[0], access);
        if previous.block != access.block {
            self.0[3] = previous;
        } else if warp_of(previous.thread) != warp_of(access.thread) {
            self.0[2] = previous;
        } else if previous.thread != access.thread {
            self.0[1] = previous;
        }
    }
}

const READS: usize = 0;
const RELAXED_READS: usize = 1;
const RELAXED_WRITES: usize = 2;

#[derive(Clone, Copy, Default)]
struct Cell {
    write: Stamp,
    /// For each other kind of access, one more than its position among [`Shadow::witnesses`], or 0 if there was none.
    others: [u32; 3],
}

/// The accesses to one array.
#[derive(Default)]
pub(super) struct Shadow {
    /// Reaches only as far as the highest element that was touched.
    cells: Vec<Cell>,
    witnesses: Vec<Witnesses>,
    releases: FxHashMap<usize, Release>,
}

impl Shadow {
    pub fn forget(&mut self) {
        self.cells.clear();
        self.witnesses.clear();
        self.releases.clear();
    }

    /// Records an access, or gives the earlier one that it races with.
    #[inline(always)]
    pub fn record(
        &mut self,
        index: usize,
        touch: Touch,
        access: Stamp,
        view: &mut View,
        history: &mut History,
    ) -> Result<(), Stamp> {
        if index >= self.cells.len() {
            self.cells.resize(index + 1, Cell::default());
        }
        let cell = &mut self.cells[index];
        if !history.orders(cell.write, view) {
            return Err(cell.write);
        }
        let (conflicting, own): (&[usize], _) = match touch {
            Touch::Read => (&[RELAXED_WRITES], Some(READS)),
            Touch::RelaxedRead => (&[], Some(RELAXED_READS)),
            Touch::RelaxedWrite | Touch::Update => (&[READS], Some(RELAXED_WRITES)),
            Touch::Write => (&[READS, RELAXED_READS, RELAXED_WRITES], None),
        };
        for &kind in conflicting {
            let Some(position) = cell.others[kind].checked_sub(1) else { continue };
            let witnesses = &mut self.witnesses[position as usize];
            if let Some(&earlier) = witnesses.0.iter().find(|&&earlier| !history.orders(earlier, view)) {
                return Err(earlier);
            }
            if touch == Touch::Write {
                // Whatever is ordered after this write is ordered after them.
                *witnesses = Witnesses::default();
            }
        }
        match own {
            None => cell.write = access,
            Some(kind) => {
                if cell.others[kind] == 0 {
                    self.witnesses.push(Witnesses::default());
                    cell.others[kind] = self.witnesses.len() as u32;
                }
                self.witnesses[cell.others[kind] as usize - 1].add(access);
            }
        }
        if touch != Touch::Read && (view.has_released() || !self.releases.is_empty()) {
            self.synchronise(index, touch, view, history);
        }
        Ok(())
    }

    /// Passes order through an element. A store drops what it carried, and an atomic adds to it.
    fn synchronise(&mut self, index: usize, touch: Touch, view: &mut View, history: &mut History) {
        if matches!(touch, Touch::Write | Touch::RelaxedWrite) {
            self.releases.remove(&index);
        } else if let Some(release) = self.releases.get(&index) {
            history.observe(release, view);
        }
        if matches!(touch, Touch::RelaxedWrite | Touch::Update) && view.has_released() {
            history.publish(self.releases.entry(index).or_default(), view);
        }
    }
}
