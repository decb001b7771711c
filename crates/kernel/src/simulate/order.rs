//! Happens-before: which earlier accesses a thread's next one is ordered after.
//!
//! One clock ticks at each barrier and fence, and an access is stamped with its thread and that clock. As a barrier
//! stops all of its threads, two times say all that a thread knows through barriers alone. What it knows through fences
//! is a node of a graph that only grows, and that is searched on demand. Vector clocks would need an entry for each
//! thread that ever held a lock; here a hand-over costs a few nodes, and finding the previous holder a few steps.

use super::code::Site;
use super::schedule::MOST_RESIDENT;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use std::collections::BinaryHeap;
use std::hash::BuildHasher;
use warpfold_ir::kernel::{Scope, WARP};

/// How many nodes near the root are tried before a search is started and kept.
const GLANCE: usize = 32;

const MOST_SEARCHES: usize = 64;
const RECENT_UNIONS: usize = 1024;

/// An access that has happened.
#[derive(Clone, Copy, Default)]
pub(super) struct Stamp {
    /// 0 stands for no access, which is ordered before everything.
    pub time: u32,
    pub block: u32,
    pub thread: u16,
    pub site: Site,
}

pub(super) fn warp_of(thread: u16) -> u16 {
    thread / WARP as u16
}

/// A set of accesses, as a node of the [`History`].
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Past(u32);

const NOTHING: Past = Past(0);

/// A thread, and the times of the latest barriers that it passed.
#[derive(Clone, Copy, Default)]
struct Horizon {
    block: u32,
    thread: u16,
    warp_barrier: u32,
    block_barrier: u32,
}

impl Horizon {
    /// Whether program order and barriers put an earlier access before the thread.
    #[inline(always)]
    fn covers(&self, access: Stamp) -> bool {
        access.block == self.block
            && (access.time < self.block_barrier
                || access.thread == self.thread
                || (access.time < self.warp_barrier && warp_of(access.thread) == warp_of(self.thread)))
    }
}

/// What a thread is ordered after, and what its relaxed accesses pass on.
#[derive(Clone, Copy, Default)]
pub(super) struct View {
    horizon: Horizon,
    /// Its block's place among the resident ones.
    seat: u8,
    acquired: Past,
    /// What its relaxed writes carry: all before its latest fence of that scope or a wider one.
    released: Scoped,
    /// What its relaxed reads have seen, for its next fence of that scope or a wider one to acquire.
    observed: Scoped,
}

#[derive(Clone, Copy, Default)]
struct Scoped {
    block: Past,
    grid: Past,
}

impl View {
    pub fn new(block: u32, thread: u16, seat: usize) -> Self {
        Self { horizon: Horizon { block, thread, ..Horizon::default() }, seat: seat as u8, ..Self::default() }
    }

    pub fn block(&self) -> u32 {
        self.horizon.block
    }

    pub fn thread(&self) -> u16 {
        self.horizon.thread
    }

    pub fn seat(&self) -> usize {
        self.seat.into()
    }

    pub fn has_released(&self) -> bool {
        self.released.block != NOTHING
    }
}

/// What an element carries to those that read it: the releases of the latest store and of each atomic since.
#[derive(Default)]
pub(super) struct Release {
    grid: Past,
    /// For each seat, a block that has sat there, and what it released to its own threads.
    blocks: [(u32, Past); MOST_RESIDENT],
}

impl Release {
    fn within_block(&self, view: &View) -> Past {
        let (block, past) = self.blocks[view.seat()];
        if block == view.block() { past } else { NOTHING }
    }
}

/// The accesses of its parents, and for a fence those before it.
#[derive(Clone, Copy, Default)]
struct Node {
    /// All its accesses are earlier than this, which is no earlier than a parent's.
    time: u32,
    fence: Option<Horizon>,
    parents: [Past; 2],
}

impl Node {
    fn has_parent(&self, past: Past) -> bool {
        self.parents[0] == past || self.parents[1] == past
    }
}

pub(super) struct History {
    now: u32,
    nodes: Vec<Node>,
    /// Recent unions, by a hash of their parents: threads that learn the same things get one node, and share a search.
    unions: Vec<Past>,
    searches: FxHashMap<Past, Search>,
}

impl History {
    pub fn new() -> Self {
        Self {
            now: 1,
            nodes: vec![Node::default()],
            unions: vec![NOTHING; RECENT_UNIONS],
            searches: FxHashMap::default(),
        }
    }

    #[inline(always)]
    pub fn stamp(&self, view: &View, site: Site) -> Stamp {
        Stamp { time: self.now, block: view.block(), thread: view.thread(), site }
    }

    /// Whether `access` happens before what the thread does next.
    #[inline(always)]
    pub fn orders(&mut self, access: Stamp, view: &View) -> bool {
        access.time == 0 || view.horizon.covers(access) || self.contains(view.acquired, access)
    }

    /// Orders all that these threads have done or acquired before all that they will do.
    pub fn barrier(&mut self, scope: Scope, views: &mut [View]) {
        self.now += 1;
        let acquired = views.iter().fold(NOTHING, |all, view| self.union(all, view.acquired));
        for view in views {
            view.acquired = acquired;
            match scope {
                Scope::Warp => view.horizon.warp_barrier = self.now,
                Scope::Block | Scope::Grid => view.horizon.block_barrier = self.now,
            }
        }
    }

    pub fn fence(&mut self, scope: Scope, view: &mut View) {
        let mut observed = match scope {
            Scope::Warp => return,
            Scope::Block | Scope::Grid => std::mem::take(&mut view.observed.block),
        };
        if scope == Scope::Grid {
            observed = self.union(observed, std::mem::take(&mut view.observed.grid));
        }
        view.acquired = self.union(view.acquired, observed);
        self.now += 1;
        view.released.block =
            self.add(Node { time: self.now, fence: Some(view.horizon), parents: [view.acquired, NOTHING] });
        if scope == Scope::Grid {
            view.released.grid = view.released.block;
        }
    }

    /// A relaxed read of an element that carries `release`.
    pub fn observe(&mut self, release: &Release, view: &mut View) {
        view.observed.block = self.union(view.observed.block, release.within_block(view));
        view.observed.grid = self.union(view.observed.grid, release.grid);
    }

    /// A relaxed write to an element that carries `release`.
    pub fn publish(&mut self, release: &mut Release, view: &View) {
        release.blocks[view.seat()] = (view.block(), self.union(release.within_block(view), view.released.block));
        release.grid = self.union(release.grid, view.released.grid);
    }

    fn add(&mut self, node: Node) -> Past {
        self.nodes.push(node);
        Past(self.nodes.len() as u32 - 1)
    }

    fn union(&mut self, old: Past, new: Past) -> Past {
        if new == NOTHING || new == old {
            return old;
        }
        let (old_node, new_node) = (&self.nodes[old.0 as usize], &self.nodes[new.0 as usize]);
        if old == NOTHING || new_node.has_parent(old) {
            return new;
        }
        if old_node.has_parent(new) {
            return old;
        }
        let union = Node { time: old_node.time.max(new_node.time), fence: None, parents: [new, old] };
        let recent = FxBuildHasher.hash_one((new, old)) as usize % RECENT_UNIONS;
        if self.nodes[self.unions[recent].0 as usize].parents != union.parents {
            self.unions[recent] = self.add(union);
        }
        self.unions[recent]
    }

    fn contains(&mut self, past: Past, access: Stamp) -> bool {
        self.glance(past, access).unwrap_or_else(|| {
            if self.searches.len() == MOST_SEARCHES && !self.searches.contains_key(&past) {
                self.searches.clear();
            }
            self.searches.entry(past).or_insert_with(|| Search::new(past)).finds(access, &self.nodes)
        })
    }

    /// Looks breadth first, which finds at once what was just handed over. `None` if that settles nothing.
    fn glance(&self, past: Past, access: Stamp) -> Option<bool> {
        let (mut queue, mut next, mut end) = ([past; GLANCE], 0, 1);
        while next < end {
            let node = &self.nodes[queue[next].0 as usize];
            next += 1;
            if node.time > access.time {
                if node.fence.is_some_and(|horizon| horizon.covers(access)) {
                    return Some(true);
                }
                queue.get_mut(end..end + 2)?.copy_from_slice(&node.parents);
                end += 2;
            }
        }
        Some(false)
    }
}

/// A walk from one node into the past, latest first, that goes only as far back as it has been asked about.
struct Search {
    frontier: BinaryHeap<(u32, Past)>,
    reached: FxHashSet<Past>,
    /// For each group of threads, the time before which its accesses have been found.
    found: FxHashMap<(u32, Group, u16), u32>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Group {
    Thread,
    Warp,
    Block,
}

impl Search {
    fn new(root: Past) -> Self {
        Self { frontier: [(u32::MAX, root)].into(), reached: FxHashSet::default(), found: FxHashMap::default() }
    }

    fn finds(&mut self, access: Stamp, nodes: &[Node]) -> bool {
        let groups = |block, thread| {
            [(block, Group::Thread, thread), (block, Group::Warp, warp_of(thread)), (block, Group::Block, 0)]
        };
        let is_found = |group| self.found.get(group).is_some_and(|&time| access.time < time);
        if groups(access.block, access.thread).iter().any(is_found) {
            return true;
        }
        while let Some(&(time, past)) = self.frontier.peek()
            && time > access.time
        {
            self.frontier.pop();
            let node = &nodes[past.0 as usize];
            for parent in node.parents {
                if self.reached.insert(parent) {
                    self.frontier.push((nodes[parent.0 as usize].time, parent));
                }
            }
            let Some(horizon) = node.fence else { continue };
            let times = [node.time, horizon.warp_barrier, horizon.block_barrier];
            for (group, time) in groups(horizon.block, horizon.thread).into_iter().zip(times) {
                // A group's first entry is its latest.
                self.found.entry(group).or_insert(time);
            }
            if node.time > access.time && horizon.covers(access) {
                return true;
            }
        }
        false
    }
}
