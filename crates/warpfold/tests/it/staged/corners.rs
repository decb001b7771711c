//! Code that a rewriting of syntax could easily turn into another program.

#![allow(non_snake_case, reason = "some variables are named as mathematicians name them")]

use crate::{Outcome, on_every_device};
use warpfold::prelude::*;

const VERBOSE: bool = false;

twice! {
    fn host_exit_after_a_staged_one(a: i32, b: i32) -> i32 {
        let mut x = a;
        if a > 0 {
            if b > 0 {
                return 1;
            }
        }
        if !VERBOSE {
            if VERBOSE {
                return 2;
            }
        }
        x += 7;
        if b < -1 {
            return x;
        }
        x + b
    }

    fn host_continue_after_a_staged_one(a: i32, b: i32) -> i32 {
        let mut last = 0;
        for i in 0..a {
            match i % 3 {
                0 if i > b => continue,
                _ => {}
            }
            match VERBOSE {
                true => continue,
                false => {}
            }
            last += i;
        }
        last
    }

    fn else_sees_past_a_chain(a: i32, b: i32) -> i32 {
        let (x, found) = (100, (a > 0).then_some(b));
        let y = if let Some(x) = found && x > 5 { x } else { x + 1 };
        if let Some(y) = found && y == 2 {
            return -y;
        }
        y
    }

    fn else_changes_what_a_chain_hides(a: i32, b: i32) -> i32 {
        let (mut x, found) = (a, (a > 1).then_some(b));
        for i in 0..3 {
            if let Some(x) = found && x > i {
                if x == 5 {
                    break;
                }
            } else if b == 0 {
                continue;
            } else {
                x += 1;
            }
            x *= 2;
        }
        x
    }

    fn exits_in_odd_places(a: i32, b: i32) -> i32 {
        let mut total = 0;
        'outer: for i in 0..a {
            let Some(step) = (i != b).then_some(i + 1) else { continue };
            let _ = i < 11 || return total;
            total += 'inner: {
                while total < 40 {
                    total += step;
                    if total % 7 == 0 {
                        break 'inner if b > 9 { break 'outer } else { 2 };
                    }
                }
                1
            };
        }
        return if total > 45 { return -total } else { total };
    }

    fn order_of_evaluation(a: i32, b: i32) -> ([i32; 3], i32) {
        let (mut items, mut i) = ([a, b, 0], 0);
        items[{ i += 1; i as usize }] = i + 10;
        items[{ i += 1; i as usize }] += { i -= 1; i + 5 };
        (i, items[i as usize]) = (2, i + { i = a; i });
        i += { i *= 2; b };
        (items, i)
    }

    fn moves_a_copy(a: i32, b: i32) -> (i32, i32) {
        let mut x = a;
        let before = move || x;
        if b > 0 {
            x += before();
            std::mem::swap(&mut x, &mut { b });
        }
        (x, before())
    }

    fn many_arms(a: i32, b: i32) -> i32 {
        match a * 7 + b {
            0 => 3, 1 => 1, 2 => 4, 3 => 1, 4 => 5, 5 => 9, 6 => 2, 7 => 6, 8 => 5, 9 => 3, 10 => 5, 11 => 8, 12 => 9,
            13 => 7, 14 => 9, 15 => 3, 16 => 2, 17 => 3, 18 => 8, 19 => 4, 20 => 6, 21 => 2, 22 => 6, 23 => 4, 24 => 3,
            25 => 3, 26 => 8, 27 => 3, 28 => 2, 29 => 7, 30 => 9, 31 => 5, 32 => 0, 33 => 2, 34 => 8, 35 => 8, 36 => 4,
            37 => 1, 38 => 9, 39 => 7, 40 => 1, 41 => 6, 42 => 9, 43 if a > 5 => return -1, 43 => 3, 44 => 9, 45 => 9,
            46 => 3, 47 => 7, 48 => 5, 49 => 1, 50 => 0, 51 => 5, 52 => 8, 53 => 2, 54 => 0, 55 => 9, 56 => 7, 57 => 4,
            58 => 9, 59 => 4, 60 => 4, 61 => 5, 62 => 9, 63 => 2, 64 => 3, 65 => 0, 66 => 7, 67 => 8, 68 => 1,
            near @ 60..80 => near,
            _ => b,
        }
    }

    fn capitalised(a: i32, b: i32) -> i32 {
        let (mut A, mut B) = (a, b);
        let R = &mut B;
        if a > b {
            A = 1;
            *R += 2;
        }
        let F = |x| x + A;
        F(B)
    }
}

#[test]
fn exits() -> Outcome {
    agree!(host_exit_after_a_staged_one, host_continue_after_a_staged_one, exits_in_odd_places, many_arms)
}

#[test]
fn variables() -> Outcome {
    agree!(else_sees_past_a_chain, else_changes_what_a_chain_hides, order_of_evaluation, moves_a_copy, capitalised)
}

#[test]
fn a_closure_may_read_what_stands_beside_an_rng() -> Outcome {
    let scale = stage!(|xs: Vector<i32>| {
        let mut state = (Rng::new(1, 0), -1);
        state.1 *= 2;
        xs.map(|x| x * state.1.abs())
    });
    on_every_device(|device| {
        assert_eq!(device.compile(scale)?.run(&[3])?.to_vec()?, [6]);
        Ok(())
    })
}
