//! Branches, loops and exits.

use crate::Outcome;
use warpfold::prelude::*;

twice! {
    fn if_else(a: i32, b: i32) -> i32 {
        if a < b { a - b } else if a == b { 7 } else { a * b }
    }

    fn if_assigns(a: i32, b: i32) -> (i32, i32) {
        let (mut x, mut y) = (1, b);
        if a > 2 {
            x += a;
            if b % 2 == 0 {
                y = 0;
            }
        } else {
            (x, y) = (y, x);
        }
        (x, y)
    }

    fn guards_a_division(a: i32, b: i32) -> (bool, bool, i32) {
        (b != 0 && a / b > 1, b == 0 || a % b == 0, if b != 0 { a / b } else { -1 })
    }

    fn changes_in_a_condition(a: i32, b: i32) -> (i32, bool) {
        let mut calls = 0;
        let both = a > 0 && { calls += 1; b > 0 } || { calls += 10; a == b };
        (calls, both)
    }

    fn shadows(a: i32, b: i32) -> i32 {
        let mut x = a;
        if b > 3 {
            x += 1;
            let mut x = x * 2;
            if a > 3 {
                x += 100;
            }
            if x > 110 {
                return x;
            }
        }
        x
    }

    fn returns_early(a: i32, b: i32) -> (i32, bool) {
        if a < 0 {
            return (-1, false);
        }
        let quotient = if b > 0 { a / b } else { return (b, true) };
        if quotient > 2 {
            if a % 2 == 0 {
                return (quotient, true);
            }
        }
        (a / b + 100, false)
    }

    fn leaves_a_block(a: i32, b: i32) -> i32 {
        let mut seen = 0;
        let found = 'search: {
            if a > b {
                break 'search 1;
            }
            seen += 10;
            if a == 4 {
                return 44;
            }
            a + b
        };
        found + seen
    }
}

#[test]
fn branches() -> Outcome {
    agree!(if_else, if_assigns, guards_a_division, changes_in_a_condition, shadows, returns_early, leaves_a_block)
}

twice! {
    fn gcd(a: i32, b: i32) -> i32 {
        let (mut x, mut y) = (a.abs(), b.abs());
        while y != 0 {
            (x, y) = (y, x % y);
        }
        x
    }

    fn test_changes_state(a: i32, b: i32) -> (i32, i32) {
        let (mut x, mut steps) = (a, 0);
        while { x += 2; x < b } {
            steps += 1;
        }
        (x, steps)
    }

    fn test_is_skipped_after_a_break(a: i32, b: i32) -> i32 {
        let mut divisor = a.abs() + 1;
        while 100 / divisor > b {
            divisor -= 1;
            if divisor == 0 {
                break;
            }
        }
        divisor
    }

    fn ranges(a: i32, b: i32) -> [i32; 7] {
        let mut hashes = [0; 7];
        for i in a..b { hashes[0] = hashes[0] % 1000 * 3 + i; }
        for i in a..=b { hashes[1] = hashes[1] % 1000 * 3 + i; }
        for i in (a..b).rev() { hashes[2] = hashes[2] % 1000 * 3 + i; }
        for i in (0..b).step_by(3) { hashes[3] = hashes[3] % 1000 * 3 + i; }
        for i in (a..=b).rev().step_by(2) { hashes[4] = hashes[4] % 1000 * 3 + i; }
        for i in (a..b).step_by(4).rev() { hashes[5] = hashes[5] % 1000 * 3 + i; }
        for i in 2..5 { hashes[6] += i * a; }
        hashes
    }

    fn extreme_ranges(a: i32, b: i32) -> (i32, u64, i64) {
        let (mut bytes, mut last, mut first) = (0, 0, 0);
        for byte in (250 + a % 5) as u8..=u8::MAX { bytes += byte as i32; }
        for i in u64::MAX - 5..=u64::MAX - b.abs() as u64 { last = i; }
        for i in i64::MIN + a.abs() as i64..i64::MAX { first = i; break; }
        (bytes, last, first)
    }

    fn open_range(a: i32, b: i32) -> i32 {
        for root in 0.. {
            if root * root >= a * b {
                return root;
            }
        }
        -1
    }

    fn skips_and_stops(a: i32, b: i32) -> i32 {
        let mut total = 0;
        for i in 0..a {
            if i % 3 == 1 {
                continue;
            }
            total += match i - b {
                0 => break,
                -1 => continue,
                other => other,
            };
            total += 1000;
        }
        total
    }

    fn loop_gives_a_value(a: i32, b: i32) -> (i32, i32) {
        let mut x = a.abs() + 1;
        loop {
            x *= 2;
            if x > b * 5 {
                break (x, 0);
            } else if x % 7 == 0 {
                break (x, 1);
            }
        }
    }

    fn labels(a: i32, b: i32) -> (i32, i32) {
        let mut visits = 0;
        'rows: for row in 0..a {
            let mut column = 0;
            loop {
                column += 1;
                visits += 1;
                if column > row {
                    continue 'rows;
                }
                if row * column == b {
                    break 'rows;
                }
                if row + column == 2 * b {
                    return (visits, row);
                }
                if column == 4 {
                    break;
                }
            }
            visits += 100;
        }
        (visits, -1)
    }

    fn unrolled_with_exits(a: i32, b: i32) -> i32 {
        let mut total = 0;
        for weight in [3, 5, 7, 11] {
            if weight == 5 || a == weight {
                continue;
            }
            if b < weight {
                break;
            }
            if total + weight == a {
                return -total;
            }
            total += weight;
        }
        total
    }

    fn only_returns(a: i32, b: i32) -> i32 {
        let mut x = a;
        loop {
            if x >= b {
                return x;
            }
            x += 3;
        }
    }
}

#[test]
fn loops() -> Outcome {
    agree!(gcd, test_changes_state, test_is_skipped_after_a_break, ranges, extreme_ranges, open_range)
}

#[test]
fn exits_from_loops() -> Outcome {
    agree!(skips_and_stops, loop_gives_a_value, labels, unrolled_with_exits, only_returns)
}
