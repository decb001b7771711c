//! Assertions fail wherever they stand, and their messages read as Rust's own would.

use crate::trial::Trial;
use crate::{Outcome, on_every_device};
use half::{bf16, f16};
use warpfold::__private::{check, message};
use warpfold::Error;
use warpfold::prelude::*;

#[track_caller]
fn reported<T>(result: Result<T, Error>) -> String {
    match result {
        Err(Error::AssertionFailed { message, .. }) => message,
        Err(other) => panic!("the wrong error: {other}"),
        Ok(_) => panic!("no assertion failed"),
    }
}

/// Fails for each of the values, on the host and in a kernel, and compares the message with that of `format!`.
macro_rules! shows_as_rust {
    ($ty:ty, $values:expr, |$pattern:pat_param| $($format:tt)*) => {
        let trial = Trial::new(|on_host: Val<bool>, x: Exp<$ty>, xs: Vector<$ty>| {
            let fail = |$pattern: Exp<$ty>, holds| check(holds, message!($($format)*));
            fail(x, !on_host);
            xs.map(|x| (fail(x, val(false)), 1).1).sum()
        });
        for x in $values {
            let $pattern: $ty = x;
            trial.each(|function| {
                for on_host in [true, false] {
                    assert_eq!(reported(function.run(on_host, x, &[x])), format!($($format)*));
                }
                Ok(())
            })?;
        }
    };
}

#[test]
fn primitives_take_every_option() -> Outcome {
    let (width, name) = (9, "%s \"*/\0");
    shows_as_rust!(
        (f32, f64, i8, u64, bool, char),
        [
            (0.1, -1e21, -128, u64::MAX, true, 'é'),
            (f32::NAN, -0.0, 7, 0, false, '\n'),
            (-f32::INFINITY, 5e-324, 0, 1, true, '\'')
        ],
        |(a, b, c, d, e, f)| "{{{a} {a:?} {a:+08.2} {a:e} {b:?} {b:é^+30.3E} {b:<7.0}| {c} {c:x} {c:#012b} \
            {c:+#o} {c:}>5} {c:05} {c:#06x?} {d:X?} {d:.2e} {d:{<width$} {e:7}|{e:>7?} {e:07.2} \
            {f:3}|{f:5?} {} {:.*} {0} {k:2$}{name}{name:?}}}",
        c,
        3,
        4usize,
        k = &&d,
    );
    Ok(())
}

#[test]
fn compounds_show_their_fields() -> Outcome {
    type Nested = Option<(u8, Option<f32>)>;
    shows_as_rust!(
        (Nested, [i16; 2], (i32,), ()),
        [(Some((200, Some(1.5))), [-1, 2], (3,), ()), (Some((0, None)), [0, 0], (0,), ()), (None, [5, 6], (-7,), ())],
        |x| "{x:?} {x:#?} {x:5.1?} {x:02x?} {:#?} {:?}",
        vec![(x.0, "host")],
        (Some(x.1), 2.5)
    );
    Ok(())
}

#[derive(Clone, Copy, Debug, Element)]
struct Body {
    mass: (f16, bf16),
    shape: Shape,
}

#[derive(Clone, Copy, Debug, Element)]
enum Shape {
    Point,
    Ball(f32),
    Brick { sides: [u8; 2], solid: bool },
}

#[test]
fn derived_elements_read_as_a_derived_debug() -> Outcome {
    let mass = (f16::from_f32(0.1), bf16::from_f32(-3e20));
    let shapes = [Shape::Point, Shape::Ball(2.5), Shape::Brick { sides: [1, 2], solid: true }];
    shows_as_rust!(
        Body,
        shapes.map(|shape| Body { mass, shape }),
        |body| "{body:?} {body:#6?} {:#?} {:8.3} {:e}",
        vec![body.shape],
        body.mass.0,
        body.mass.1
    );
    Ok(())
}

#[test]
fn an_assertion_fires_unread_and_guards_what_follows() -> Outcome {
    let line = line!();
    let small = |x: Val<i32>| check(x.lt(3), message!("{x} is too large"));
    let trial = Trial::new(|xs: Vector<i32>, table: Vector<i32>, place: Val<i32>| {
        let at = |number: i32, x: Val<i32>| cond(place.eq(number), || small(x), || ());
        at(0, xs.max());
        for_loop(xs.len(), (), |i, ()| at(1, xs.get(i)));
        let guarded = xs.map(|x| cond(place.eq(2), || (small(x), table.get(x)).1, || x));
        let climbed = guarded.map(|x| while_loop(val(0), |y| y.lt(x), |y| (at(3, y + 1), y + 1).1));
        climbed.reduce(0, |a, b| (at(4, a.max(b)), a.max(b)).1)
    });
    for place in 0..5 {
        trial.each(|function| {
            let failed = function.run(&[0, 3, 1], &[0, 1, 2], place);
            assert_eq!(failed.as_ref().err().and_then(Error::location).map(|at| at.line()), Some(line + 1));
            assert_eq!(reported(failed), "3 is too large");
            assert_eq!(function.run(&[0, 2, 1], &[0, 1, 2], place)?, 2);
            Ok(())
        })?;
    }
    Ok(())
}

#[test]
fn an_assertion_fires_in_a_closure_whose_results_nothing_needs() -> Outcome {
    let trial = Trial::new(|xs: Vector<i32>, ys: Vector<i32>| {
        let not = |bad: i32, x: Val<i32>| check(x.ne(bad), message!("met {x}"));
        _ = xs.map(|x| not(1, x));
        _ = xs.map(|x| (not(2, x), x).1).scan(|a, b| a + b);
        _ = xs.fold_map(val(0), |sum, x| (sum + x, not(30, sum + x)));
        _ = ys.map(|y| xs.filter(|x| (not(400, x * y), x.gt(0)).1).len());
        _ = xs.stencil(Boundary::Clamp, |at| not(-77, at.get(-1) - at.get(1)));
        xs.len()
    });
    trial.each(|function| {
        for (bad, met) in [([1, 0], 1), ([2, 0], 2), ([10, 20], 30), ([40, 0], 400), ([0, 77], -77)] {
            assert_eq!(reported(function.run([&[0; 70][..], &bad, &[0; 30]].concat(), &[10])), format!("met {met}"));
        }
        function.run(&[5, 6], &[7]).map(|len| assert_eq!(len, 2))
    })
}

#[test]
fn the_longest_message_survives_being_inherited() -> Outcome {
    on_every_device(|device| {
        let spread = device.compile(|xs: Vector<i32>| {
            xs.map(|x| (check(x.eq(0), message!("{:?}", std::array::from_fn::<_, 64, _>(|i| x + i as i32))), x).1)
        })?;
        let add = device.compile(|xs: Vector<i32>, ys: Vector<i32>| xs + ys)?;
        let sum = spread.run(&[1]).and_then(|bad| add.run(spread.run(&[0])?, bad)?.to_vec());
        assert_eq!(reported(sum), format!("{:?}", Vec::from_iter(1..=64)));
        Ok(())
    })
}

#[test]
fn what_cannot_be_shown_is_refused() {
    let reason = |show: fn(Vector<f32>, Val<f32>) -> warpfold::__private::Message| match Program::trace(
        |xs: Vector<f32>, x: Val<f32>| check(x.gt(0.0), show(xs, x)),
    ) {
        Err(Error::Unsupported { reason, .. }) => reason,
        _ => panic!("it was not refused"),
    };
    assert!(reason(|_, x| message!("{x:x}")).contains("`f32` as `LowerHex`"));
    assert!(reason(|_, x| message!("{}", (x, x))).contains("only by `{:?}`"));
    assert!(reason(|xs, _| message!("{xs:?}")).contains("tensor"));
    assert!(reason(|_, x| message!("{:?}", [0.0; 65].map(|y| x + y))).contains("65 staged numbers"));
    let indirect = |_, x: Val<f32>| message!("{}", std::fmt::from_fn(|f| f.write_str(&format!("{x:?}"))));
    assert!(reason(indirect).contains("a string of its own"));
}
