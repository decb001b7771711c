use warpfold::prelude::*;

fn main() -> Result<(), warpfold::Error> {
    let scale = Device::auto()?.compile(|xs: Vector<f32>, k: Val<f32>| xs * k)?;
    scale.run(&[1.0f64], 2.0)?;
    scale.run(&[1.0], 2)?;
    let total = Device::auto()?.compile(|m: Matrix<f32>| m.sum())?;
    total.run(&[1.0f32])?;
    Ok(())
}
