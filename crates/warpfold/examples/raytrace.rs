//! Traces paths of light through a scene: enums with payloads, `match`, and random numbers.
//!
//! ```text
//! cargo run --release --example raytrace -- OUT.png --samples 1000
//! ```

mod support;

use std::path::PathBuf;
use support::png;
use warpfold::prelude::*;

/// A point, a direction or a colour.
type Vec3 = [f32; 3];

#[derive(Clone, Copy, Element)]
pub enum Shape {
    Floor,
    Ball { centre: Vec3, radius: f32 },
}

#[derive(Clone, Copy, Element)]
pub enum Material {
    Matte(Vec3),
    Tiles(Vec3, Vec3),
    Metal { tint: Vec3, roughness: f32 },
    Glass { index: f32 },
    Lamp(Vec3),
}

/// How far a ray goes before it meets `shape`.
#[staged]
fn distance(shape: Exp<Shape>, from: Exp<Vec3>, along: Exp<Vec3>) -> Exp<Option<f32>> {
    // A ray must not meet the spot that it has just left.
    const NEAR: f32 = 1e-3;
    match shape {
        Shape::Floor => (along[1] < 0.0).then_some(-from[1] / along[1]),
        Shape::Ball { centre, radius } => {
            let middle = centre.minus(from).dot(along);
            let miss = from.plus(along * middle).minus(centre);
            if miss.dot(miss) > radius * radius {
                return None;
            }
            let half_chord = (radius * radius - miss.dot(miss)).sqrt();
            let (entry, exit) = (middle - half_chord, middle + half_chord);
            if entry > NEAR { Some(entry) } else { (exit > NEAR).then_some(exit) }
        }
    }
}

fn unit(vector: Exp<Vec3>) -> Exp<Vec3> {
    vector / vector.norm()
}

/// A random direction, a little short, so that it cannot cancel a unit vector.
fn jitter(rng: &mut Rng) -> Exp<Vec3> {
    let (height, angle) = (rng.between(-1.0f32, 1.0), rng.between(0.0, std::f32::consts::TAU));
    let radius = (1.0 - height * height).sqrt();
    [radius * angle.cos(), height, radius * angle.sin()].times(0.999)
}

/// Dusk: peach at the horizon, blue above, and a broad glow from the left.
fn sky(along: Exp<Vec3>) -> Exp<Vec3> {
    let height = along[1].max(0.0).sqrt();
    let glow = (14.0 * (along.dot([-0.72, 0.6, 0.35]) - 1.0)).exp();
    (val([0.95, 0.6, 0.42]) * (1.0 - height)).plus(val([0.06, 0.14, 0.38]) * height).plus(val([9.0, 7.0, 4.8]) * glow)
}

/// The light that arrives against one ray, by one random path.
#[staged]
fn light(scene: Vector<(Shape, Material)>, mut from: Exp<Vec3>, mut along: Exp<Vec3>, rng: &mut Rng) -> Exp<Vec3> {
    let mut filter = [1.0f32; 3];
    for _ in 0..12 {
        let distances = scene.map(|(shape, _)| distance(shape, from, along).unwrap_or(f32::INFINITY));
        let nearest = distances.argmin();
        if distances[nearest] == f32::INFINITY {
            return filter.times(sky(along));
        }
        let (shape, material) = scene[nearest];
        from = from.plus(along * distances[nearest]);
        let normal = match shape {
            Shape::Floor => [0.0, 1.0, 0.0],
            Shape::Ball { centre, .. } => unit(from.minus(centre)),
        };

        let (cosine, jitter) = (-along.dot(normal), jitter(rng));
        let mirrored = along.plus(2.0 * cosine * normal);
        let fresnel = 0.04 + 0.96 * (1.0 - cosine.abs()).powi(5);
        let (tint, onward) = match material {
            Material::Lamp(colour) => return filter.times(colour),
            Material::Metal { tint, roughness } => (tint, mirrored.plus(jitter * roughness)),
            // All the others are polished.
            _ if rng.uniform::<f32>() < fresnel => ([1.0; 3], mirrored),
            Material::Matte(colour) => (colour, normal.plus(jitter)),
            Material::Tiles(even, odd) => {
                let is_even = (from[0].floor() + from[2].floor()) % 2.0 == 0.0;
                (if is_even { even } else { odd }, normal.plus(jitter))
            }
            Material::Glass { index } => {
                let sideways = along.plus(cosine * normal) * if cosine > 0.0 { 1.0 / index } else { index };
                let forward = (1.0 - sideways.dot(sideways)).max(0.0).sqrt();
                ([1.0; 3], sideways.minus(forward.copysign(cosine) * normal))
            }
        };
        (filter, along) = (filter.times(tint), unit(onward));
    }
    [0.0; 3]
}

#[staged]
fn render(scene: Vector<(Shape, Material)>, shape: [Val<i64>; 2], samples: Val<u32>) -> Matrix<[u8; 3]> {
    let [height, width] = shape.map(|extent| extent as f32);
    Matrix::generate(shape, |[row, column]| {
        let mut rng = Rng::new(1, row * shape[1] + column);
        let mut total = [0.0f32; 3];
        for _ in 0..samples {
            let right = (column as f32 + rng.uniform::<f32>() - width / 2.0) / height;
            let up = (height / 2.0 - row as f32 - rng.uniform::<f32>()) / height;
            total =
                total.plus(light(scene, val([0.3, 2.1, 9.5]), unit([right - 0.07, up - 0.27, val(-2.05)]), &mut rng));
        }
        total.map(|sum| (255.0 * (sum / samples as f32).powf(1.0 / 2.2)).round() as u8)
    })
}

const fn ball(x: f32, z: f32, radius: f32) -> Shape {
    Shape::Ball { centre: [x, radius, z], radius }
}

pub const SCENE: [(Shape, Material); 10] = [
    (Shape::Floor, Material::Tiles([0.62, 0.58, 0.52], [0.07, 0.08, 0.11])),
    (ball(0.0, 0.3, 1.0), Material::Glass { index: 1.5 }),
    (ball(-2.25, -0.9, 1.0), Material::Matte([0.75, 0.06, 0.04])),
    (ball(2.3, -1.0, 1.15), Material::Metal { tint: [0.95, 0.7, 0.3], roughness: 0.03 }),
    (ball(-1.5, 2.2, 0.38), Material::Metal { tint: [0.9, 0.9, 0.92], roughness: 0.0 }),
    (ball(1.35, 2.3, 0.36), Material::Matte([0.02, 0.36, 0.42])),
    (ball(2.35, 1.5, 0.24), Material::Lamp([4.0, 2.2, 0.8])),
    (ball(-2.6, 1.3, 0.28), Material::Matte([0.9, 0.55, 0.05])),
    (ball(0.4, 3.0, 0.2), Material::Matte([0.85, 0.85, 0.8])),
    (ball(-2.2, -6.0, 0.9), Material::Matte([0.08, 0.16, 0.6])),
];

/// Draws balls of glass, metal and paint on a tiled floor.
#[derive(clap::Parser)]
pub struct Options {
    /// The PNG to write
    output: PathBuf,
    #[command(flatten)]
    size: png::Size,
    /// Paths for each pixel; more give less noise
    #[arg(long, default_value_t = 64, value_parser = clap::value_parser!(u32).range(1..=100_000))]
    samples: u32,
}

pub fn run(device: &Device, Options { output, size, samples }: Options) -> support::Result<String> {
    support::check_output(&output, "png", &[])?;
    png::write_rgb(&device.compile(render)?.run(&SCENE, [size.height, size.width], samples)?, &output)?;
    Ok(format!("{}: {} x {}, drawn on {}", output.display(), size.width, size.height, device.name()))
}

fn main() -> std::process::ExitCode {
    support::main(run)
}
