//! Totals that blocks publish for later blocks of the same launch, in memory that starts out zero.
//!
//! A node is written once, as words that each hold 4 bytes of the total and a tag, so it needs no fence at any width.

use warpfold_ir::ScalarType::{self, I64, U64};
use warpfold_ir::graph::Fold;
use warpfold_ir::kernel::Access;
use warpfold_kernel::Val;
use warpfold_lower::Job;
use warpfold_plan::{Buffer, Host, HostVal, Step};

const TAG: u64 = 1 << 32;

fn words_in(ty: ScalarType) -> usize {
    ty.size().div_ceil(4)
}

pub(crate) struct Nodes {
    words: Buffer,
    types: Vec<ScalarType>,
    /// In words, from one node to the next.
    stride: usize,
}

impl Nodes {
    /// For totals of `fold`, which lie a multiple of `spacing` words apart.
    pub fn declare(step: &Step, host: &Host, fold: &Fold, spacing: usize) -> Self {
        let types: Vec<_> = fold.items.iter().map(|&item| step.types.element(item)).collect();
        let words: usize = types.iter().copied().map(words_in).sum();
        Self { words: host.declare(U64), types, stride: words.next_multiple_of(spacing.max(words.min(2))) }
    }

    pub fn allocate<'h>(&self, host: &'h Host, count: HostVal<'h>) {
        host.allocate_zeros(self.words, count * self.stride as i64);
    }

    pub fn publish<'k>(&self, job: &Job<'_, 'k>, node: Val<'k>, values: &[Val<'k>]) {
        let words = values.iter().flat_map(|&value| {
            let bits = value.bitcast(value.ty().unsigned()).cast(U64);
            [(bits & u32::MAX) | TAG, (bits >> 32) | TAG].into_iter().take(words_in(value.ty()))
        });
        let start = node.cast(I64) * self.stride;
        for (pair, words) in words.collect::<Vec<_>>().chunks(2).enumerate() {
            job.buffer(self.words).store_pack(start + 2 * pair, words, Access::Relaxed);
        }
    }

    pub fn wait_for<'k>(&self, job: &Job<'_, 'k>, node: Val<'k>) -> Vec<Val<'k>> {
        let (k, start, count) = (job.k, node.cast(I64) * self.stride, self.types.iter().copied().map(words_in).sum());
        let seen = k.variables(&k.zeros(&vec![U64; count]));
        let is_incomplete = || {
            let pair =
                |word: usize| job.buffer(self.words).load_pack(start + word, (count - word).min(2), Access::Relaxed);
            let words: Vec<_> = (0..count).step_by(2).flat_map(pair).collect();
            seen.set(&words);
            (words.into_iter().reduce(|a, b| a & b).expect("a fold has a field") & TAG).eq(0)
        };
        k.while_loop(is_incomplete, || k.pause());
        let mut words = seen.get().into_iter();
        let mut next = || words.next().expect("there is a word for every 4 bytes") & u32::MAX;
        let field = |&ty: &ScalarType| {
            let bits = if ty.size() == 8 { next() | (next() << 32) } else { next() };
            bits.cast(ty.unsigned()).bitcast(ty)
        };
        self.types.iter().map(field).collect()
    }
}
