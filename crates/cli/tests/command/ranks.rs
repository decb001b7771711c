//! The command and `warpfold::mpi`, under Open MPI's `mpirun`. `.ci/mpi` runs these.

use crate::Folder;
use crate::split::{FIVE, flat};
use std::path::Path;
use std::process::Command;
use warpfold::mpi::{self, World};
use warpfold::{Chunks, Config, Error, NpyFile, prelude::*};

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

const WARPFOLD: &str = env!("CARGO_BIN_EXE_warpfold");

/// The ranks stay on this machine, and a hang is a failure.
const ON_ONE_MACHINE: &str = "--oversubscribe --allow-run-as-root --bind-to none --timeout 120 --mca plm isolated \
    --mca pml ob1 --mca btl self,vader --mca btl_vader_single_copy_mechanism none --mca oob_tcp_if_include lo \
    --mca mpi_yield_when_idle 1 --mca orte_abort_on_non_zero_status 0";

impl Folder {
    /// Starts so many ranks with each line, in which `@` is `program`. Gives what they print, and their errors.
    fn mpirun(&self, program: &Path, groups: &[(usize, &str)]) -> (String, String) {
        let mut command = self.start(Command::new("mpirun"), ON_ONE_MACHINE);
        for (number, (ranks, line)) in groups.iter().enumerate() {
            command.args((number > 0).then_some(":")).args(["-n", &ranks.to_string()]);
            command.args(line.split(' ').map(|word| if word == "@" { program } else { Path::new(word) }));
        }
        let ending = command.output().expect("Open MPI is installed");
        let [printed, errors] = [ending.stdout, ending.stderr].map(|text| String::from_utf8(text).unwrap());
        assert!(!errors.contains("time limit"), "{errors}");
        (printed, errors)
    }
}

#[test]
fn any_number_of_ranks_writes_what_one_process_does() -> Outcome {
    let folder = Folder::for_splits()?;
    // No number of ranks divides the first, and the second leaves some with nothing.
    for (numbers, rows) in [(1001, 37), (1, 2)] {
        folder.write_rows(numbers, rows)?;
        let whole = (folder.run(&format!("{FIVE} -d interpreter")), folder.take_results());
        for ranks in 1..=4 {
            let line = format!("@ {FIVE} --split 0,1 --chunk-rows 8");
            let (printed, errors) = folder.mpirun(WARPFOLD.as_ref(), &[(ranks, &line)]);
            assert!(printed == whole.0 && folder.take_results() == whole.1, "{ranks} ranks: {printed} {errors}");
        }
    }
    let (printed, _) = folder.mpirun(WARPFOLD.as_ref(), &[(3, "@ run split.wf -e share 12 [1,2,3,4] --split 1")]);
    assert_eq!(printed, "[12i64, 6i64, 4i64, 3i64]\n");
    Ok(())
}

#[test]
fn a_failure_on_one_rank_ends_the_command_on_all_and_costs_no_file() -> Outcome {
    let folder = Folder::for_splits()?;
    Device::interpreter()?.upload(&[1i64, 2, 3, 4, 5, 0])?.save_npy(folder.path("xs.npy"))?;
    folder.write("kept.npy", "as it was");
    let (before, line) = (folder.names(), "@ run split.wf -e share 1 xs.npy --split 1 -o kept.npy");
    for (second, cause) in [
        (line.into(), "rank 2: crates/cli/tests/command/split.rs:"),
        (line.replace("xs.npy", "none.npy"), "rank 1: `none.npy`: No such file"),
        (line.replace("kept.npy", "other.npy"), "rank 1: other.npy: all ranks write one file"),
    ] {
        let (_, errors) = folder.mpirun(WARPFOLD.as_ref(), &[(1, line), (1, &second), (1, line)]);
        let messages = Vec::from_iter(errors.lines().filter_map(|line| line.strip_prefix("warpfold: rank")));
        assert!(messages.len() == 3 && messages == [messages[0]; 3] && errors.contains(cause), "{errors}");
        assert_eq!((&folder.names(), &folder.read("kept.npy")[..]), (&before, &b"as it was"[..]));
    }
    Ok(())
}

/// True in each of the three ranks that this starts to run the calling test, and false once all have passed it.
fn is_rank() -> bool {
    if std::env::var_os("OMPI_COMM_WORLD_SIZE").is_some() {
        return true;
    }
    let line = format!("@ --exact {}", std::thread::current().name().unwrap());
    let (printed, errors) = Folder::new().mpirun(&std::env::current_exe().unwrap(), &[(3, &line)]);
    assert_eq!(printed.matches("1 passed").count(), 3, "{printed}{errors}");
    false
}

#[track_caller]
fn assert_blames<T>(outcome: Result<T, Error>, culprit: usize, cause: &str) {
    let error = outcome.err().expect("it fails on every rank");
    assert!(
        matches!(&error, Error::MpiRank { rank, message, .. } if *rank == culprit && message.contains(cause)),
        "{error}"
    );
}

fn with_shards(world: &World) -> Outcome {
    let (device, rank) = (world.open(&Config::default())?, world.rank());
    assert_eq!((world.ranks(), world.local_rank(), world.share(7)), (3, rank, [0..3, 3..5, 5..7][rank].clone()));
    let all = Vec::from_iter(1..=20i64);
    let own = &all[[0..3, 3..3, 3..20][rank].clone()];
    let (hash, totals, kept) = Device::interpreter()?.compile(flat)?.run(&all)?;
    let expected = (hash, totals.to_vec()?, kept.to_vec()?);
    let split = device.compile_split(flat, &[0])?;
    let call = || split.call().on(world);

    // Each failure leaves the ranks in step for the next call.
    let breaks = (0..1).map(|_| if rank == 2 { panic!("no more") } else { own });
    assert_blames(call().run(Chunks::new(breaks)), 2, "panicked: no more");
    assert_blames(call().output(0, &mut [0i64; 3][..]).run(own), 2, "has room for 3");
    assert_blames(world.gather(&device.upload((vec![0u8; rank], [1, rank]))?), 0, "that of rank 1 does not");
    let each_its_own = device.compile_split(|xs: Vector<i64>| (xs * (2 + rank as i64)).sum(), &[0])?;
    assert_blames(each_its_own.call().on(world).run(own), 0, "give each the same program");
    let shard = device.upload(own)?;
    assert_blames(world.save_npy(&shard, "none/xs.npy"), 0, "No such file");

    world.save_npy(&shard, "xs.npy")?;
    let file = NpyFile::<i64, 1>::open("xs.npy")?;
    assert_eq!(world.load(&device, &file)?.to_vec()?, all[world.share(20)]);
    for (hash, totals, kept) in
        [call().run(own)?, call().run(&shard)?, call().run(&file)?, call().run(Chunks::new([own]))?]
    {
        assert_eq!((hash, world.gather(&totals)?.to_vec()?, world.gather(&kept)?.to_vec()?), expected);
    }
    call().output(1, "kept.npy").run(&shard)?;
    assert_eq!(device.load_npy::<i64, 1>("kept.npy")?.to_vec()?, expected.2);
    Ok(())
}

#[test]
fn shards_of_any_kind_give_one_result_or_one_error() -> Outcome {
    if is_rank() {
        mpi::run(with_shards)?;
        assert!(mpi::run(|_| Ok(())).is_err());
    }
    Ok(())
}

/// Rank 1 leaves by `leave`, while the others go on calling.
fn outlive(leave: fn() -> Outcome, cause: &str) {
    if !is_rank() {
        return;
    }
    let mut heard = Vec::new();
    let outcome = mpi::run(|world| {
        if world.rank() == 1 {
            return leave();
        }
        let shard = Device::interpreter()?.upload(&[1i64])?;
        heard.extend([world.gather(&shard), world.gather(&shard)]);
        Ok(())
    });
    heard.into_iter().for_each(|outcome| assert_blames(outcome, 1, cause));
    assert_blames(outcome, 1, cause);
}

#[test]
fn a_rank_that_panics_holds_up_no_other() {
    outlive(|| panic!("on purpose"), "panicked: on purpose");
}

#[test]
fn a_rank_that_returns_early_holds_up_no_other() {
    outlive(|| Ok(()), "it has finished while rank 0 is gathering data");
}
