use warpfold::prelude::*;

#[derive(Clone, Copy)]
struct Point {
    x: f32,
}

fn sizes(device: Device) {
    let _ = device.compile(|xs: Vector<usize>| xs);
}

fn no_derive(device: Device) {
    let _ = device.compile(|points: Vector<Point>| points);
}

fn strings(xs: Vector<f32>) {
    xs.map(|_| String::new());
}

fn main() {}
