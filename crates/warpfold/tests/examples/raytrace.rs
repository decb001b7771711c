//! The ray tracer, against a recursive one with another generator. The two agree up to their noise.

#[allow(dead_code, reason = "nothing calls its `main`")]
#[path = "../../examples/raytrace.rs"]
mod example;

use crate::{Outcome, on_each_device};
use example::{Material, SCENE, Shape};
use rand::{Rng, SeedableRng, rngs::SmallRng};

type Vec3 = [f32; 3];

fn dot(a: Vec3, b: Vec3) -> f32 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

/// `a + scale * b`.
fn add(a: Vec3, scale: f32, b: Vec3) -> Vec3 {
    [a[0] + scale * b[0], a[1] + scale * b[1], a[2] + scale * b[2]]
}

fn unit(a: Vec3) -> Vec3 {
    add([0.0; 3], dot(a, a).sqrt().recip(), a)
}

fn random_direction(rng: &mut SmallRng) -> Vec3 {
    loop {
        let point = add([-1.0; 3], 2.0, [rng.random(), rng.random(), rng.random()]);
        if dot(point, point) < 1.0 {
            return unit(point);
        }
    }
}

fn hit(from: Vec3, along: Vec3) -> Option<(f32, Shape, Material)> {
    let (mut least, mut found) = (f32::INFINITY, None);
    for &(shape, material) in &SCENE {
        let distance = match shape {
            Shape::Floor if along[1] < 0.0 => -from[1] / along[1],
            Shape::Floor => continue,
            Shape::Ball { centre, radius } => {
                let offset = add(from, -1.0, centre);
                let (b, c) = (dot(offset, along), dot(offset, offset) - radius * radius);
                let root = (b * b - c).sqrt();
                if -b - root > 1e-3 { -b - root } else { root - b }
            }
        };
        if distance > 1e-3 && distance < least {
            (least, found) = (distance, Some((distance, shape, material)));
        }
    }
    found
}

fn light(from: Vec3, along: Vec3, bounces: u32, rng: &mut SmallRng) -> Vec3 {
    if bounces == 0 {
        return [0.0; 3];
    }
    let Some((distance, shape, material)) = hit(from, along) else {
        let sky = add([0.95, 0.6, 0.42], along[1].max(0.0).sqrt(), [-0.89, -0.46, -0.04]);
        return add(sky, (14.0 * dot(along, [-0.72, 0.6, 0.35]) - 14.0).exp(), [9.0, 7.0, 4.8]);
    };
    let at = add(from, distance, along);
    let outward = if let Shape::Ball { centre, .. } = shape { unit(add(at, -1.0, centre)) } else { [0.0, 1.0, 0.0] };
    let facing = dot(along, outward);
    let mirrored = add(along, -2.0 * facing, outward);
    let (tint, onward) = match material {
        Material::Lamp(colour) => return colour,
        Material::Metal { tint, roughness } => (tint, add(mirrored, roughness, random_direction(rng))),
        _ if rng.random::<f32>() < 0.04 + 0.96 * (1.0 - facing.abs()).powi(5) => ([1.0; 3], mirrored),
        Material::Matte(colour) => (colour, add(outward, 1.0, random_direction(rng))),
        Material::Tiles(even, odd) => {
            let parity = (at[0].floor() as i64 ^ at[2].floor() as i64) & 1;
            ([even, odd][parity as usize], add(outward, 1.0, random_direction(rng)))
        }
        Material::Glass { index } => {
            let ratio = if facing < 0.0 { index } else { 1.0 / index };
            let bend = (ratio * ratio - 1.0 + facing * facing).max(0.0).sqrt() * facing.signum() - facing;
            ([1.0; 3], add(along, bend, outward))
        }
    };
    let incoming = light(at, unit(onward), bounces - 1, rng);
    [tint[0] * incoming[0], tint[1] * incoming[1], tint[2] * incoming[2]]
}

#[test]
fn the_picture_matches_plain_rust() -> Outcome {
    const SAMPLES: u32 = 1000;
    let (mut rng, mut expected) = (SmallRng::seed_from_u64(1), Vec::new());
    for (row, column) in (0..9u8).flat_map(|row| (0..16u8).map(move |column| (f32::from(row), f32::from(column)))) {
        let mut mean = [0.0; 3];
        for _ in 0..SAMPLES {
            let (x, y) = (column + rng.random::<f32>(), row + rng.random::<f32>());
            let along = unit([(x - 8.0) / 9.0 - 0.07, 0.23 - y / 9.0, -2.05]);
            mean = add(mean, 1.0 / SAMPLES as f32, light([0.3, 2.1, 9.5], along, 12, &mut rng));
        }
        expected.extend(mean.map(|level| 255.0 * level.min(1.0).powf(1.0 / 2.2)));
    }
    on_each_device(example::run, |shell| {
        let (samples, noise) = if shell.is_simulated { (16, 20.0) } else { (4000, 3.0) };
        shell.run(&format!("out.png --width 16 --height 9 --samples {samples}"))?;
        let got = image::open(shell.path("out.png"))?.into_bytes();
        assert_eq!(got.len(), expected.len());
        let errors: Vec<_> = got.iter().zip(&expected).map(|(&got, want)| (f32::from(got) - want).abs()).collect();
        let (mean, worst) = (errors.iter().sum::<f32>() / got.len() as f32, errors.into_iter().fold(0.0, f32::max));
        println!("the levels differ by {mean} on average, and by {worst} at worst");
        assert!(mean < noise && worst < 6.0 * noise);
        Ok(())
    })
}
