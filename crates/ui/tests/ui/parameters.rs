use warpfold::prelude::*;

fn plain_type(device: Device) {
    let _ = device.compile(|x: f32| x * 2.0);
}

fn slice(device: Device) {
    let _ = device.compile(|xs: &[f32]| val(xs[0]));
}

fn untyped(device: Device) {
    let _ = device.compile(|xs| xs.sum());
}

fn plain_item(xs: Vector<f32>) -> Vector<f32> {
    xs.map(|x: f32| x * 2.0)
}

fn main() {}
