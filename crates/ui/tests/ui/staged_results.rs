use warpfold::prelude::*;

#[staged]
fn returns_a_result(x: Val<f32>) -> Result<Val<f32>, String> {
    if x < 0.0 {
        return Err("negative".into());
    }
    Ok(x.sqrt())
}

#[staged]
fn chooses_a_string(x: Val<f32>) {
    let _sign = if x < 0.0 { "minus" } else { "plus" };
}

#[staged]
fn returns_a_plain_type(x: Val<f32>) -> f32 {
    x * 2.0
}

fn main() {}
