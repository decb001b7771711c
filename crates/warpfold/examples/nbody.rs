//! Moves bodies under their own gravity: an array of structs, a reduction inside a map, and a state that stays on the
//! device from step to step.
//!
//! ```text
//! cargo run --release --example nbody -- IN.npy OUT.npy --steps 1000 --dt 0.001
//! ```

mod support;

use std::path::PathBuf;
use warpfold::Error;
use warpfold::prelude::*;

#[derive(Clone, Copy, Element)]
struct Body {
    pos: [f64; 3],
    vel: [f64; 3],
    mass: f64,
}

/// One over the distance, which `softening` keeps finite when two bodies meet.
fn nearness(offset: Exp<[f64; 3]>, softening: Val<f64>) -> Val<f64> {
    (offset.dot(offset) + softening * softening).rsqrt()
}

/// One leapfrog step: drift for half the time, kick, and drift again.
#[staged]
fn step(bodies: Vector<Body>, dt: Val<f64>, softening: Val<f64>) -> Vector<Body> {
    let drift = |body: Exp<Body>| Body { pos: body.pos.plus(body.vel * (dt / 2.0)), ..body };
    let bodies = bodies.map(drift);
    bodies.map(|body| {
        let pulls = bodies.map(|other| {
            let offset = other.pos.minus(body.pos);
            offset * (other.mass * nearness(offset, softening).powi(3))
        });
        let acceleration = pulls.reduce_commutative([0.0; 3], |a, b| a.plus(b));
        drift(Body { vel: body.vel.plus(acceleration * dt), ..body })
    })
}

/// Kinetic plus potential. The steps should hardly change it.
#[staged]
fn energy(bodies: Vector<Body>, softening: Val<f64>) -> Val<f64> {
    let shares = bodies.enumerate().map(|(i, body)| {
        let size = body.pos.norm() + body.vel.norm() + body.mass;
        assert!(size.is_finite(), "body {i} has a number that is NaN, infinite or too large");
        assert!(body.mass >= 0.0, "body {i} has a negative mass, {}", body.mass);
        let depth = bodies[..i].map(|other| other.mass * nearness(other.pos.minus(body.pos), softening)).sum();
        body.mass * (body.vel.dot(body.vel) / 2.0 - depth)
    });
    shares.sum()
}

fn from_row([x, y, z, vx, vy, vz, mass]: Exp<[f64; 7]>) -> Exp<Body> {
    BodyExp { pos: [x, y, z], vel: [vx, vy, vz], mass }
}

fn to_row(BodyExp { pos: [x, y, z], vel: [vx, vy, vz], mass }: Exp<Body>) -> Exp<[f64; 7]> {
    [x, y, z, vx, vy, vz, mass]
}

/// Moves bodies under their own gravity, in units where G is 1.
#[derive(clap::Parser)]
pub struct Options {
    /// A .npy file: rows of x, y, z, vx, vy, vz and mass, or records with the fields pos, vel and mass
    input: PathBuf,
    /// The .npy file to write, in the same form, in f64 and with no other fields
    output: PathBuf,
    /// How many steps to take
    #[arg(long, default_value_t = 100)]
    steps: u32,
    /// The time that each step takes
    #[arg(long, default_value_t = 0.005, value_parser = support::positive)]
    dt: f64,
    /// The distance below which gravity fades
    #[arg(long, default_value_t = 0.05, value_parser = support::positive)]
    softening: f64,
}

pub fn run(device: &Device, Options { input, output, steps, dt, softening }: Options) -> support::Result<String> {
    support::check_output(&output, "npy", &[&input])?;
    let (mut bodies, is_matrix) = match device.load_npy_cast::<[f64; 7], 1>(&input) {
        Ok(rows) => (rows.eval(|rows| rows.map(from_row))?, true),
        Err(as_rows) => match device.load_npy_cast::<Body, 1>(&input) {
            Ok(bodies) => (bodies, false),
            Err(error) if error.to_string() == as_rows.to_string() => return Err(error.into()),
            Err(error) => return Err(format!("as a matrix, {as_rows}\n  as records, {error}").into()),
        },
    };
    if bodies.is_empty() {
        return Err(format!("{} holds no bodies", input.display()).into());
    }

    let (step, energy) = (device.compile(step)?, device.compile(energy)?);
    let before = energy.run(&bodies, softening)?;
    for _ in 0..steps {
        step.update(&mut bodies, dt, softening)?;
    }
    let after = match energy.run(&bodies, softening) {
        Err(Error::AssertionFailed { .. }) => {
            return Err("the steps overflowed; lower --dt or raise --softening".into());
        }
        after => after?,
    };

    if is_matrix {
        bodies.eval(|bodies| bodies.map(to_row))?.save_npy(&output)?;
    } else {
        bodies.save_npy(&output)?;
    }
    Ok(format!("bodies: {}\nenergy before: {before:.9e}\nenergy after: {after:.9e}", bodies.len()))
}

fn main() -> std::process::ExitCode {
    support::main(run)
}
