//! A program prints the same lines on every device, whatever fusion and the skeletons make of it.

use crate::trial::Trial;
use crate::{Outcome, devices};
use warpfold::__private::{capture, check, message};
use warpfold::prelude::*;

/// The lines that `run` prints, without their places.
fn printed<T>(run: impl FnOnce() -> T) -> Vec<String> {
    capture(run).1.iter().map(|line| line.split_once("] ").unwrap().1.into()).collect()
}

/// What `program` prints for `xs`, alike on every device.
#[track_caller]
fn prints<R: Value>(xs: &[i32], program: impl FnOnce(Vector<i32>) -> R) -> String {
    Trial::new(program).agree((), |f| Ok(printed(|| f.run(xs).unwrap()))).join("; ")
}

fn loud(xs: Vector<i32>) -> Vector<i32> {
    xs.map(|x| x.inspect("x") + 1)
}

#[test]
fn a_line_names_its_source() -> Outcome {
    let line = line!();
    let trial = Trial::new(|x: Val<f32>, xs: Vector<u8>| {
        debug_print!("{x:.2} {}", "on the host");
        xs.map(|y| debug_print!("{:?}", (x, y))).len()
    });
    trial.each(|function| {
        let at = |below, column| format!("[{}:{}:{column}]", file!(), line + below);
        let expected = [format!("{} 0.50 on the host", at(2, 9)), format!("{} (0.5, 7)", at(3, 20))];
        assert_eq!(capture(|| function.run(0.5, &[7])).1, expected);
        Ok(())
    })
}

#[test]
fn each_element_prints_once_however_it_is_read() {
    let lines = prints(&[3, 1, 2], |xs| {
        _ = loud(xs);
        let (once, around) = (loud(xs).get(1), loud(xs).stencil(Boundary::Clamp, |at| at.get(-1) + at.get(1)));
        (once, around, xs.filter(|x| x.inspect("x").gt(1)), xs.sort_by_key(|x| x.inspect("x")))
    });
    assert_eq!(lines, ["x = 3; x = 1; x = 2"; 5].join("; "));
}

#[test]
fn nothing_is_hoisted_or_speculated() {
    let lines = prints(&Vec::from_iter(0..40), |xs| {
        xs.map(|x| {
            cond((x % 19).eq(1), || for_loop(2, (), |_, ()| debug_print!("step")), || ());
            while_loop(x, |y| y.gt(37), |y| y.inspect("y") - 1)
        })
    });
    assert_eq!(lines, "step; step; step; step; y = 38; step; step; y = 39; y = 38");
    assert_eq!(prints(&[0; 40], |xs| xs.map(|_| debug_print!("same")).len()), ["same"; 40].join("; "));
}

#[staged]
fn walk(xs: Vector<i32>) {
    let mut total = 0;
    for i in 0..xs.len() {
        total += xs[i];
        if total > 5 {
            debug_print!("{total} after {}", xs[i]);
            break;
        }
    }
}

#[test]
fn staged_code_prints_where_it_gets() {
    assert_eq!(prints(&[1, 2, 4, 8], walk), "7 after 4");
}

#[test]
fn the_host_and_the_device_take_turns() {
    let lines = prints(&[1, 2], |xs| {
        let last = for_loop(2, xs, |step, xs| {
            debug_print!("step {step}, total {}", xs.sum());
            loud(xs)
        });
        for_loop(last.len(), (), |i, ()| _ = last.get(i).inspect("walked"));
        last.inspect("last")
    });
    let steps = "step 0, total 3; x = 1; x = 2; step 1, total 5; x = 2; x = 3";
    assert_eq!(lines, format!("{steps}; walked = 3; walked = 4; last = [3, 4], shape=[2]"));
}

#[test]
fn nested_and_sequential_work_prints_in_order() {
    let lines = prints(&[1, 2, 3, 4], |xs| {
        let sums = xs.reshape([2, 2]).rows().map(|row| loud(row.inspect("row")).sum().inspect("sum"));
        sums.fold_map(val(0), |total, x| ((total + x).inspect("total"), x)).1
    });
    let rows = "row = [1, 2], shape=[2]; x = 1; x = 2; sum = 5; row = [3, 4], shape=[2]; x = 3; x = 4; sum = 9";
    assert_eq!(lines, format!("{rows}; total = 5; total = 14"));
}

#[test]
fn the_closures_of_library_code_print_as_on_the_interpreter() {
    let lines = prints(&[2, 0, 3], |lengths| {
        let xs = lengths.expand(|n| n.inspect("length"), |n, i| (n * 10 + i.cast::<i32>()).inspect("made"));
        let peaks = xs.segments(lengths).map(|segment| segment.inspect("segment").fold(val(0), |a, x| a.max(x)));
        let totals = xs.segments(lengths).map(|segment| loud(segment).scan(|a, b| a + b));
        let sorted = peaks.sort_by(|a, b| a.inspect("compared").lt(b));
        (totals, sorted.inspect("sorted"), stack(2, |i| loud(peaks.take(1)) + i.inspect("row").cast::<i32>()))
    });
    assert!(lines.contains("segment = []") && lines.contains("sorted = [0, 21, 32]"), "{lines}");
}

#[test]
fn an_operator_prints_from_left_to_right() -> Outcome {
    let add = |a: Val<i32>, b: Val<i32>| (debug_print!("{a}+{b}"), a + b).1;
    for device in devices() {
        let program = device.compile(|xs: Vector<i32>| {
            _ = xs.reduce(0, add);
            (xs.reshape([2, 2]).columns().scan(add), Vector::fill(1, 5).scatter_with(xs.map(|_| 0), xs, add))
        })?;
        let lines = printed(|| assert_eq!(program.run(&[1, 2, 3, 4]).unwrap().0.to_vec().unwrap(), [1, 2, 4, 6]));
        assert_eq!(lines.join(" "), "0+1 1+2 3+3 6+4 1+3 2+4 5+1 6+2 8+3 11+4");
    }
    Ok(())
}

#[test]
fn each_call_has_a_cap() -> Outcome {
    let trial = Trial::new(|xs: Vector<i32>| loud(loud(xs)).sum().inspect("sum"));
    trial.each(|function| {
        for (len, dropped) in [(1500, 2001), (600, 201), (500, 1)] {
            let lines = printed(|| assert_eq!(function.run(vec![0; len]).unwrap(), 2 * len as i32));
            assert_eq!(lines.len(), 1001);
            assert_eq!(lines[1000], format!("a call prints at most 1000 lines; this one dropped {dropped}"));
        }
        Ok(())
    })
}

#[test]
fn lines_before_a_failure_are_shown_and_none_after_it() -> Outcome {
    let trial = Trial::new(|xs: Vector<i32>| {
        xs.map(|x| {
            check(x.inspect("before").ne(1), message!("one"));
            (6 / x).inspect("after")
        })
    });
    trial.each(|function| {
        for x in [0, 1] {
            let lines = printed(|| function.run(&[x]).and_then(|quotients| quotients.wait()).unwrap_err());
            assert_eq!(lines, [format!("before = {x}")]);
        }
        Ok(())
    })
}

#[test]
fn a_tensor_shows_as_many_elements_as_fit() {
    let lines = prints(&Vec::from_iter(1..=9), |xs| {
        _ = (xs.take(0).inspect("none"), xs.take(8).reshape([2, 4]).inspect(8), xs.sum().to_tensor().inspect("sum"));
        _ = xs.map(|x| x.lt(2).then_some('a')).inspect("options");
        _ = xs.map(|x| std::array::from_fn::<_, 70, _>(|i| x + i as i32)).inspect("wide");
    });
    assert_eq!(
        lines,
        "none = [], shape=[0]; 8 = [1, 2, 3, 4, 5, 6, 7, 8], shape=[2, 4]; sum = [45], shape=[]; \
         options = [Some('a'), None, None, None, None, None, None, None, ...], shape=[9]; wide = [...], shape=[9]"
    );
}
