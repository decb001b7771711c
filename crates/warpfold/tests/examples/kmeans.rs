//! K-means, against loops.

#[allow(dead_code, reason = "nothing calls its `main`")]
#[path = "../../examples/kmeans.rs"]
mod example;

use crate::{Outcome, Shell, assert_close, on_each_device};
use rand::{Rng, SeedableRng, rngs::SmallRng};

/// The first of the nearest centres, and its squared distance.
fn nearest(centres: &[Vec<f64>], point: &[f64]) -> (usize, f64) {
    let distance = |centre: &Vec<f64>| {
        let (mut sum, mut axis) = (0.0, 0);
        while axis < point.len() {
            sum += (centre[axis] - point[axis]) * (centre[axis] - point[axis]);
            axis += 1;
        }
        sum
    };
    centres.iter().map(distance).enumerate().min_by(|a, b| a.1.total_cmp(&b.1)).unwrap()
}

fn kmeans(points: &[&[f64]], k: usize) -> (Vec<Vec<f64>>, Vec<usize>) {
    let (mut centres, mut labels) = (vec![points[0].to_vec()], Vec::new());
    while centres.len() < k {
        let gaps = points.iter().map(|point| (point, nearest(&centres, point).1));
        centres.push(gaps.min_by(|a, b| b.1.total_cmp(&a.1)).unwrap().0.to_vec());
    }
    loop {
        let next: Vec<_> = points.iter().map(|point| nearest(&centres, point).0).collect();
        if next == labels {
            return (centres, labels);
        }
        labels = next;
        for (cluster, centre) in centres.iter_mut().enumerate() {
            let members: Vec<_> = (0..points.len()).filter(|&i| labels[i] == cluster).map(|i| points[i]).collect();
            for (axis, mean) in centre.iter_mut().enumerate() {
                *mean = members.iter().map(|point| point[axis]).sum::<f64>() / members.len() as f64;
            }
        }
    }
}

fn check(shell: &Shell<example::Options>, name: &str, width: usize, k: usize) -> Outcome {
    let points = shell.load::<f64, 2>(name)?;
    let (centres, labels) = kmeans(&points.chunks(width).collect::<Vec<_>>(), k);
    shell.run(&format!("{name} -k {k} --labels labels.npy --centres centres.npy"))?;
    assert!(shell.load::<u8, 1>("labels.npy")?.into_iter().map(usize::from).eq(labels));
    assert_close(&shell.load::<f64, 2>("centres.npy")?, &centres.concat(), 1e-9);
    Ok(())
}

#[test]
fn scattered_points_match_plain_rust() -> Outcome {
    let mut rng = SmallRng::seed_from_u64(1);
    let points: Vec<[i16; 3]> = (0..70).map(|_| rng.random()).collect();
    on_each_device(example::run, |shell| {
        shell.save("in.npy", &points)?;
        check(shell, "in.npy", 3, 4)?;
        check(shell, "in.npy", 3, 1)?;
        shell.refuses("in.npy -k 71 --labels labels.npy", "the number of points is only 70");
        shell.refuses("in.npy -k 4 --max-steps 1 --labels labels.npy", "no convergence");
        shell.refuses("in.npy -k 4 --centres in.npy", "is an input");
        shell.refuses("in.npy -k 4 --labels labels.npy --centres absent/centres.npy", "cannot write");
        shell.refuses("in.npy -k 0", "0 is not in 1..");
        let bad: [(&[[f64; 2]], _); 3] = [
            (&[], "there are no points"),
            (&[[1.0, 2.0]; 3], "distinct points is only 1"),
            (&[[1.0, 2.0], [3.0, f64::NAN]], "point 1 has a number that is NaN"),
        ];
        for (points, reason) in bad {
            shell.save("bad.npy", points)?;
            shell.refuses("bad.npy -k 2", reason);
        }
        Ok(())
    })
}

#[test]
fn digits_match_plain_rust() -> Outcome {
    on_each_device(
        example::run,
        |shell| {
            if shell.fetch("digits.npy")? { check(shell, "digits.npy", 64, 10) } else { Ok(()) }
        },
    )
}
