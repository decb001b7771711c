//! PageRank, against ranks worked out by hand and against a loop over neighbours.

#[allow(dead_code, reason = "nothing calls its `main`")]
#[path = "../../examples/pagerank.rs"]
mod example;

use crate::matrix_market::symmetric_rows;
use crate::{Outcome, assert_close, figures, on_each_device};

#[test]
fn links_have_a_direction_and_a_dead_end_jumps() -> Outcome {
    on_each_device(example::run, |shell| {
        shell.write("in.mtx", "%%MatrixMarket matrix coordinate pattern general\n3 3 3\n1 2\n1 3\n2 3\n")?;
        let report = shell.run("in.mtx --damping 0.5 --output out.npy")?;
        // If jumps bring j to each page, the ranks are j, j + j/4, and j + j/4 + 5j/8.
        assert_close(&shell.load::<f64, 1>("out.npy")?, &[8.0 / 33.0, 10.0 / 33.0, 15.0 / 33.0], 1e-11);
        assert!(report.ends_with("\n3: 4.545455e-1\n2: 3.030303e-1\n1: 2.424242e-1"), "{report}");

        shell.write("none.mtx", "%%MatrixMarket matrix coordinate pattern general\n2 2 0\n")?;
        assert_eq!(figures(&shell.run("none.mtx")?, "2"), [0.5]);
        shell.refuses("in.mtx --damping 1", "below 1");
        if !shell.is_simulated {
            shell.write("cycle.mtx", "%%MatrixMarket matrix coordinate pattern general\n3 3 3\n1 2\n2 1\n3 1\n")?;
            shell.refuses("cycle.mtx --damping 0.99999 --output out.npy", "no convergence");
        }
        Ok(())
    })
}

#[test]
fn a_mesh_matches_plain_rust() -> Outcome {
    on_each_device(example::run, |shell| {
        if shell.fetch("jagmesh7.mtx")? {
            let rows = symmetric_rows(&shell.path("jagmesh7.mtx"))?;
            let mut ranks = vec![0.0; rows.len()];
            for _ in 0..100 {
                for (page, row) in rows.iter().enumerate() {
                    let inflow: f64 = row.iter().map(|&(other, _)| ranks[other] / rows[other].len() as f64).sum();
                    ranks[page] = 0.15 / rows.len() as f64 + 0.85 * inflow;
                }
            }
            assert_eq!(figures(&shell.run("jagmesh7.mtx --output out.npy")?, "links"), [7450.0]);
            assert_close(&shell.load::<f64, 1>("out.npy")?, &ranks, 1e-11);
        }
        Ok(())
    })
}
