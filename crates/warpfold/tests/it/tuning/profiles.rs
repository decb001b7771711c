//! The profiler.

use super::spans;
use crate::{Outcome, kinds, open};
use serde_json::Value;
use std::collections::BTreeSet;
use warpfold::prelude::*;
use warpfold::{Activity, DeviceKind, Profile, ProfileEntry, foreign::ArrayFn};

fn of(profile: &Profile, activity: Activity) -> Vec<&ProfileEntry> {
    profile.entries().iter().filter(|entry| entry.activity == activity).collect()
}

#[test]
fn kernels_and_copies_are_counted_by_line_while_it_is_on() -> Outcome {
    for device in kinds().into_iter().map(|kind| open(kind, &[])) {
        let (double, line) = (device.compile(|xs: Vector<i32>| xs * 2)?, line!());
        let mark = device.compile(|xs: Vector<i32>| xs.with(3, 7))?;
        double.run(&[1])?;
        device.start_profiling();
        let xs = device.upload(&[1; 1000])?;
        for is_on in [true, false, true] {
            if is_on {
                device.start_profiling()
            } else {
                device.pause_profiling()
            }
            double.run(&xs)?;
        }
        assert_eq!(mark.run(&xs)?.to_vec()?[3], 7);

        let profile = device.take_profile()?;
        let kernels = of(&profile, Activity::Kernel);
        assert_eq!((kernels.len(), kernels[0].runs, kernels[0].bytes, kernels[1].runs), (2, 2, 16_000, 1), "{profile}");
        assert!(kernels[1].bytes < 200, "an update touches one element:\n{profile}");
        for (kernel, line) in kernels.iter().zip(line..) {
            assert!(kernel.operations.iter().any(|(_, at)| (at.file(), at.line()) == (file!(), line)), "{profile}");
            assert!(profile.to_string().contains(&format!("{}:{line}", file!())), "{profile}");
        }
        assert!(!kernels[0].total.is_zero() && kernels[0].mean() < kernels[0].total && kernels[0].bandwidth() > 0.0);
        assert_eq!(
            [Activity::Upload, Activity::Copy].map(|kind| of(&profile, kind)[0].bytes),
            [4000, 8000],
            "{profile}"
        );
        assert!((4000..5000).contains(&of(&profile, Activity::Download)[0].bytes), "{profile}");
        assert!(profile.peak_bytes() >= 8000);

        let json: Value = serde_json::from_str(&profile.to_json()).unwrap();
        let entry = json["entries"].as_array().unwrap().iter().find(|entry| entry["kind"] == "kernel").unwrap();
        assert!(json["version"] == 1 && entry["runs"] == 2 && entry["operations"][0]["line"] == line, "{json}");
        assert!(device.take_profile()?.entries().is_empty());
    }
    Ok(())
}

#[test]
fn each_step_of_a_loop_is_timed() -> Outcome {
    for device in kinds().into_iter().map(|kind| open(kind, &[])) {
        let count =
            device.compile(|xs: Vector<i32>, n: Val<i32>| for_loop(span(0, n), xs, |_, xs| xs.reverse() + 1))?;
        assert_eq!(count.run(&[0, 1], 200)?.to_vec()?, [200, 201]);
        device.start_profiling();
        assert_eq!(count.run(&[0, 1], 200)?.to_vec()?, [200, 201]);
        assert_eq!(of(&device.take_profile()?, Activity::Kernel).iter().map(|entry| entry.runs).sum::<u64>(), 200);
    }
    Ok(())
}

#[test]
fn a_trace_has_a_lane_for_each_stream_in_which_nothing_overlaps() -> Outcome {
    for kind in kinds() {
        let device = open(kind, &[]);
        let spin = |xs: Vector<i32>, n: Val<i32>| xs.map(|x| for_loop(span(0, n), x, |_, x| x * x + 3));
        let both = device.compile(|xs: Vector<i32>, ys: Vector<i32>, n: Val<i32>| (spin(xs, n), spin(ys, n)))?;
        let (xs, ys) = (device.upload(&[1; 9])?, device.upload(&[2; 8])?);
        both.prepare()?;
        device.start_profiling();
        let steps = if matches!(kind, DeviceKind::Cuda(_)) { 1 << 20 } else { 9 };
        (0..3).try_for_each(|_| both.run(&xs, &ys, steps).map(drop))?;
        let trace = device.take_profile()?.to_trace();
        let (spans, number) = (spans(&trace), |span: &Value, name: &str| span[name].as_f64().unwrap());
        let lanes: BTreeSet<_> = spans.iter().map(|span| span["tid"].as_u64().unwrap()).collect();
        assert_eq!((spans.len(), lanes.len() > 1), (6, kind != DeviceKind::Cpu), "{trace}");
        for lane in lanes {
            assert!(kind == DeviceKind::Cpu || trace.contains(&format!("\"stream {}\"", lane - 1)), "{trace}");
            let own: Vec<_> = spans.iter().filter(|span| span["tid"] == lane).collect();
            let follows =
                |pair: &[&Value]| number(pair[0], "ts") + number(pair[0], "dur") <= number(pair[1], "ts") + 1e-6;
            assert!(own.windows(2).all(follows), "{trace}");
        }
    }
    Ok(())
}

#[test]
#[allow(unsafe_code, reason = "it has a callback")]
fn a_callback_is_profiled_under_its_name_whatever_that_holds() -> Outcome {
    let (name, device) = ("a \"copy\"\\\n100%", open(DeviceKind::Cpu, &[]));
    // SAFETY: it fills the result from an input of the same length.
    let copy = unsafe {
        ArrayFn::new(name, |xs: Vector<f32>| xs).cpu(|call| {
            let ((from, [len]), (to, _)) = (call.input::<f32, 1>(0)?, call.output::<f32, 1>(0)?);
            to.copy_from(from, len);
            Ok(())
        })
    };
    device.start_profiling();
    device.eval(&[1.0; 100], |xs| copy.call(xs))?;
    let profile = device.take_profile()?;
    let json: Value = serde_json::from_str(&profile.to_json()).unwrap();
    assert!(json["entries"][0]["name"] == name && json["entries"][0]["bytes"] == 800, "{json}");
    assert!(spans(&profile.to_trace())[0]["name"] == name && profile.to_string().lines().count() == 3, "{profile}");
    Ok(())
}

#[test]
fn a_loop_fills_a_destination_anew_rather_than_copy_it() -> Outcome {
    for device in kinds().into_iter().map(|kind| open(kind, &[])) {
        let recount = device.compile(|keys: Vector<i64>| for_loop(3, keys, |_, keys| keys.histogram(5) % 5))?;
        device.start_profiling();
        assert_eq!(recount.run(&[0, 0, 1, 1, 4])?.to_vec()?, [2, 1, 2, 0, 0]);
        let profile = device.take_profile()?;
        assert!(of(&profile, Activity::Copy).is_empty(), "{profile}");
    }
    Ok(())
}
