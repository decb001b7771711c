use warpfold::prelude::*;

#[staged]
fn counts_in_usize(xs: Vector<f32>) -> Val<u64> {
    let mut count = 0usize;
    for _ in xs {
        count += 1;
    }
    val(count as u64)
}

#[staged]
fn collects(xs: Vector<f32>) {
    let mut kept = Vec::<Val<f32>>::new();
    for x in xs {
        kept.push(x);
    }
}

#[staged]
fn swaps_references(x: Val<f32>, mut a: &mut Val<f32>) {
    if x > 0.0 {
        let _ = std::mem::replace(&mut a, Box::leak(Box::new(x)));
    }
}

#[staged]
fn prints(x: Val<f32>) {
    if x < 0.0 {
        println!("negative");
    }
}

fn main() {}
