//! Philox 4×32-10, from Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3" (2011).

use crate::Val;

pub(super) type Word = Val<u32>;

const ROUNDS: u32 = 10;
const MULTIPLIERS: [u64; 2] = [0xD251_1F53, 0xCD9E_8D57];
const KEY_STEPS: [u32; 2] = [0x9E37_79B9, 0xBB67_AE85];

/// Four random words: for each key, a permutation of the counters.
pub(super) fn philox(counter: [Word; 4], key: [Word; 2]) -> [Word; 4] {
    (0..ROUNDS).fold(counter, |[a, b, c, d], round| {
        let [first_key, second_key] = [0, 1].map(|half| key[half] + KEY_STEPS[half].wrapping_mul(round));
        let [a_low, a_high] = halves(a.cast::<u64>() * MULTIPLIERS[0]);
        let [c_low, c_high] = halves(c.cast::<u64>() * MULTIPLIERS[1]);
        [c_high ^ b ^ first_key, c_low, a_high ^ d ^ second_key, a_low]
    })
}

/// The low half comes first.
pub(super) fn halves(number: Val<u64>) -> [Word; 2] {
    [number.cast(), (number >> 32).cast()]
}

pub(super) fn join([low, high]: [Word; 2]) -> Val<u64> {
    low.cast::<u64>() | high.cast::<u64>() << 32
}
