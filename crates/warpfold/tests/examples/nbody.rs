//! Gravity, against a loop over pairs and against a circular orbit.

#[allow(dead_code, reason = "nothing calls its `main`")]
#[path = "../../examples/nbody.rs"]
mod example;

use crate::{Outcome, assert_close, figures, on_each_device};
use rand::{Rng, SeedableRng, rngs::SmallRng};
use warpfold::Element;

fn step(bodies: &mut [[f64; 7]], dt: f64, softening: f64) {
    let drift = |body: &mut [f64; 7]| (0..3).for_each(|k| body[k] += body[k + 3] * dt / 2.0);
    bodies.iter_mut().for_each(drift);
    for i in 0..bodies.len() {
        for j in 0..i {
            let offset = [0, 1, 2].map(|k| bodies[j][k] - bodies[i][k]);
            let cube = offset.iter().fold(softening, |length, &side| length.hypot(side)).powi(3);
            for (k, side) in (3..).zip(offset) {
                bodies[i][k] += dt * bodies[j][6] * side / cube;
                bodies[j][k] -= dt * bodies[i][6] * side / cube;
            }
        }
    }
    bodies.iter_mut().for_each(drift);
}

#[test]
fn a_cloud_matches_plain_rust() -> Outcome {
    let mut rng = SmallRng::seed_from_u64(1);
    let cloud: Vec<[f64; 7]> = (0..37).map(|_| rng.random()).collect();
    let mut expected = cloud.clone();
    (0..4).for_each(|_| step(&mut expected, 0.02, 0.1));
    on_each_device(example::run, |shell| {
        shell.save("in.npy", &cloud)?;
        shell.run("in.npy out.npy --steps 4 --dt 0.02 --softening 0.1")?;
        assert_close(&shell.load::<f64, 2>("out.npy")?, expected.as_flattened(), 1e-10);

        let mut bad = [[1.0; 7]; 3];
        for (number, reason) in [(f64::NAN, "body 2 has a number that is NaN"), (-1.0, "body 2 has a negative mass")] {
            bad[2][6] = number;
            shell.save("bad.npy", &bad)?;
            shell.refuses("bad.npy out.npy", reason);
        }
        shell.save("bad.npy", &bad[..0])?;
        shell.refuses("bad.npy out.npy", "holds no bodies");
        shell.save("bad.npy", &[[1.0; 6]; 3])?;
        shell.refuses("bad.npy out.npy", "as a matrix");
        shell.refuses("in.npy out.npy --dt 1e300 --steps 1", "overflowed");
        Ok(())
    })
}

#[derive(Clone, Copy, Element)]
struct Star {
    mass: f32,
    vel: [f32; 3],
    pos: [f32; 3],
}

#[test]
fn two_stars_in_records_circle_each_other() -> Outcome {
    on_each_device(example::run, |shell| {
        let star = |side| Star { mass: 4.0, pos: [side, 0.0, 0.0], vel: [0.0, side, 0.0] };
        shell.save("in.npy", &[star(1.0), star(-1.0)])?;
        let report = shell.run("in.npy out.npy --steps 20 --dt 0.05 --softening 1e-6")?;
        assert_close(&shell.load::<Star, 1>("out.npy")?[0].pos.map(f64::from), &[1f64.cos(), 1f64.sin(), 0.0], 1e-3);
        assert_close(&figures(&report, "energy before"), &[-4.0], 1e-9);
        assert_close(&figures(&report, "energy after"), &[-4.0], 1e-4);
        Ok(())
    })
}
