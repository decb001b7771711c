//! Conjugate gradients, against a known solution and against the residual in plain Rust.

#[allow(dead_code, reason = "nothing calls its `main`")]
#[path = "../../examples/conjugate_gradient.rs"]
mod example;

use crate::matrix_market::symmetric_rows;
use crate::{Outcome, assert_close, figures, on_each_device};

#[test]
fn a_loaded_string_hangs_in_a_parabola() -> Outcome {
    let entries: String = (1..9).map(|i| format!("{i} {i} 2\n{} {i} -1\n", i + 1)).collect();
    let parabola: Vec<_> = (1..=9).map(|i| f64::from(i * (10 - i)) / 2.0).collect();
    on_each_device(example::run, |shell| {
        shell.write("a.mtx", &format!("%%MatrixMarket matrix coordinate integer symmetric\n9 9 17\n{entries}9 9 2"))?;
        shell.run("a.mtx --output x.npy")?;
        assert_close(&shell.load::<f64, 1>("x.npy")?, &parabola, 1e-9);
        shell.save("b.npy", &[1e-200; 9])?;
        shell.run("a.mtx --rhs b.npy --output x.npy")?;
        assert_close(&shell.load::<f64, 1>("x.npy")?[..1], &[4.5e-200], 1e-209);
        shell.save("b.npy", &[0u8; 9])?;
        assert_eq!(figures(&shell.run("a.mtx --rhs b.npy --output x.npy")?, "relative residual"), [0.0]);
        assert_eq!(shell.load::<f64, 1>("x.npy")?, [0.0; 9]);

        shell.refuses("a.mtx --max-steps 2 --output x.npy", "no convergence");
        shell.save("b.npy", &[1.0; 8])?;
        shell.refuses("a.mtx --rhs b.npy", "b has length 8, but the matrix has size 9");
        shell.save("b.npy", &[f32::NAN; 9])?;
        shell.refuses("a.mtx --rhs b.npy", "b has a number that is NaN");
        for ([a, b, c, d], reason) in [
            ([2, 1, 0, 2], "not symmetric: entries (1, 2) and (2, 1)"),
            ([2, 1, 1, 0], "not positive definite: entry (2, 2) is 0"),
            ([1, -3, -3, 1], "not positive definite: for some p"),
        ] {
            let entries = format!("1 1 {a}\n1 2 {b}\n2 1 {c}\n2 2 {d}");
            shell.write("bad.mtx", &format!("%%MatrixMarket matrix coordinate real general\n2 2 4\n{entries}"))?;
            shell.refuses("bad.mtx --output x.npy", reason);
        }
        Ok(())
    })
}

#[test]
fn a_stiffness_matrix_is_solved() -> Outcome {
    on_each_device(example::run, |shell| {
        if shell.fetch("bcsstk13.mtx")? {
            let report = shell.run("bcsstk13.mtx --output x.npy")?;
            let (rows, x) = (symmetric_rows(&shell.path("bcsstk13.mtx"))?, shell.load::<f64, 1>("x.npy")?);
            let products: Vec<f64> = rows.iter().map(|row| row.iter().map(|&(j, a)| a * x[j]).sum()).collect();
            assert_close(&products, &[1.0; 2003], 1e-6);
            assert!(figures(&report, "relative residual")[0] < 2e-8, "{report}");
            shell.refuses("bcsstk13.mtx --tolerance 1e-14 --output x.npy", "rounding holds the residual");
        }
        Ok(())
    })
}
