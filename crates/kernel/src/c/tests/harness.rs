//! Compiles and runs a kernel.

use crate::c::{ENTRY, FLAGS, print, widest_vector_element};
use crate::{Builder, Val};
use rand::{Rng, SeedableRng, rngs::SmallRng};
use std::process::Command;
use warpfold_ir::kernel::{BlockShape, Kernel, Special};
use warpfold_ir::{Scalar, ScalarType};

/// The flags that select a way through the library, and the bytes of a vector there.
pub type Machine = (&'static [&'static str], u32);

/// The ways through the library that this host can run.
pub fn machines() -> Vec<Machine> {
    const PORTABLE_AND_STRICT: &[&str] =
        &["-DWARPFOLD_PORTABLE", "-fsanitize=undefined,float-cast-overflow", "-fsanitize-undefined-trap-on-error"];
    let mut machines: Vec<Machine> = vec![(PORTABLE_AND_STRICT, 16)];
    #[cfg(target_arch = "x86_64")]
    {
        machines.push((&["-march=x86-64"], 16));
        if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
            machines.push((&["-march=haswell"], 32));
        }
        if is_x86_feature_detected!("avx512bw") {
            machines.push((&[], 64));
        }
    }
    machines
}

/// The best of [`machines`].
pub fn host() -> Machine {
    machines().pop().unwrap()
}

pub fn kernel(lanes: u32, build: impl FnOnce(&Builder)) -> Kernel {
    let builder = Builder::new("test", BlockShape { sizes: vec![lanes], resident: None });
    build(&builder);
    builder.finish()
}

pub enum Argument<'a> {
    Scalar(Scalar),
    Buffer(*mut u8, std::marker::PhantomData<&'a mut [u8]>),
}

pub fn buffer<T: Copy>(elements: &mut [T]) -> Argument<'_> {
    Argument::Buffer(elements.as_mut_ptr().cast(), std::marker::PhantomData)
}

pub fn scalar(value: impl Into<Scalar>) -> Argument<'static> {
    Argument::Scalar(value.into())
}

/// Values as memory holds them, aligned for any type.
pub fn pack(ty: ScalarType, values: &[Scalar]) -> Vec<u64> {
    let word = |values: &[Scalar]| {
        values.iter().rev().fold(0, |word: u64, value| word.unbounded_shl(ty.bits()) | value.bits())
    };
    values.chunks(8 / ty.size()).map(word).collect()
}

pub fn unpack(ty: ScalarType, words: &[u64], index: usize) -> Scalar {
    let bit = index * ty.bits() as usize;
    Scalar::from_bits(ty, words[bit / 64] >> (bit % 64))
}

/// Builds the kernel as a shared library, in a directory of its own. `CC` names another compiler.
pub fn assemble(kernel: &Kernel, flags: &[&str]) -> tempfile::TempDir {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("kernel.c"), print(kernel)).unwrap();
    let output = Command::new(std::env::var_os("CC").unwrap_or("cc".into()))
        .current_dir(&directory)
        .args(FLAGS.iter().chain(flags))
        .args(["-Werror", "-shared", "-fPIC", "-o", "kernel.so", "kernel.c", "-lm"])
        .output()
        .expect("the tests need a C compiler");
    assert!(output.status.success(), "{flags:?}: {}", String::from_utf8_lossy(&output.stderr));
    directory
}

pub struct Compiled(libloading::Library);

#[allow(unsafe_code)]
impl Compiled {
    pub fn new(kernel: &Kernel, flags: &[&str]) -> Self {
        let directory = assemble(kernel, flags);
        // SAFETY: the library was just built from printed text, which has no initialisers.
        Self(unsafe { libloading::Library::new(directory.path().join("kernel.so")) }.unwrap())
    }

    /// Runs the blocks in order. The kernel must stay within its arguments, and within 4 KiB of shared memory.
    pub fn run(&self, grid: u32, arguments: &[Argument]) {
        #[repr(align(128))]
        struct Shared([u8; 4096]);
        let mut shared = Shared([0; 4096]);
        let word = |argument: &Argument| match *argument {
            Argument::Scalar(value) => value.bits(),
            Argument::Buffer(start, _) => start as u64,
        };
        let words: Vec<_> = arguments.iter().map(word).collect();
        // SAFETY: this is the entry point's signature, the buffers are borrowed, and each test's kernel stays in them.
        unsafe {
            let entry = self.0.get::<unsafe extern "C" fn(*const u64, u32, u32, *mut u8)>(ENTRY).unwrap();
            (0..grid).for_each(|block| entry(words.as_ptr(), block, grid, shared.0.as_mut_ptr()));
        }
    }
}

/// Builds the kernel for each machine, with lanes that fill a register, and hands it and its lanes to `check`.
///
/// It also runs with one lane, and must assemble for AVX-512.
pub fn on_every_machine(build: impl Fn(&Builder), check: impl Fn(&Compiled, u32)) {
    let widest = widest_vector_element(&kernel(2, &build)) as u32;
    for (flags, lanes) in machines().into_iter().map(|(flags, bytes)| (flags, bytes / widest)).chain([(&[][..], 1)]) {
        check(&Compiled::new(&kernel(lanes, &build), flags), lanes);
    }
    if cfg!(target_arch = "x86_64") {
        assemble(&kernel(64 / widest, &build), &["-march=skylake-avx512"]);
    }
}

/// The thread's number in the grid, for a kernel that cannot know its lanes in advance.
pub fn thread(k: &Builder) -> Val<'_> {
    let [block, size, lane] =
        [Special::Block, Special::BlockSize, Special::Thread].map(|which| k.special(which, ScalarType::I64));
    block * size + lane
}

/// Seeded numbers from `range`.
pub fn random(len: usize, range: std::ops::Range<i32>) -> Vec<i32> {
    let mut rng = SmallRng::seed_from_u64(len as u64);
    (0..len).map(|_| rng.random_range(range.clone())).collect()
}
