//! NVIDIA's run-time compiler. It needs no GPU.

#![allow(unsafe_code, reason = "it calls a C library")]

use super::Module;
use crate::folders::{Folders, file_name};
use crate::{Error, Options, cache::Cache};
use cudarc::nvrtc::{result, sys};
use std::ffi::{CStr, CString};
use std::{panic::resume_unwind, sync::Arc, thread};
use warpfold_ir::kernel::Kernel;

/// The first version that compiles the prelude.
const OLDEST: (i32, i32) = (12, 0);
/// NVRTC recurses along each chain of operations, so it gets a stack that grows with the text.
const STACK_BYTES: usize = 16 << 20;
const STACK_BYTES_PER_CHARACTER: usize = 128;

pub(super) struct Nvrtc {
    version: (i32, i32),
    options: Vec<String>,
    source: Folders,
    ptx: Folders,
}

impl Nvrtc {
    /// A compiler for the architecture `sm_<architecture>`.
    pub fn find(architecture: u32, given: &Options) -> Result<Self, Error> {
        // SAFETY: it loads NVIDIA's library, whose initialisers are sound to run.
        if !unsafe { sys::is_culib_present() } {
            return Err(Error::NoNvrtc("libnvrtc was not found".into()));
        }
        let mut version = (0, 0);
        // SAFETY: the library is there, and the pointers are to live integers.
        unsafe { sys::nvrtcVersion(&mut version.0, &mut version.1) }.result().map_err(failed)?;
        if version < OLDEST {
            return Err(Error::NoNvrtc(format!(
                "version {}.{} is older than {}.{}",
                version.0, version.1, OLDEST.0, OLDEST.1
            )));
        }
        let mut options = vec![format!("--gpu-architecture=sm_{architecture}"), "--fmad=false".into()];
        if version >= (12, 9) {
            // Its own cache would duplicate ours, and stay on when ours is turned off.
            options.push("--no-cache".into());
        }
        // NVRTC refuses an option that comes twice, so the user's replace ours.
        options.retain(|own| !given.nvrtc.iter().any(|option| key(option) == key(own)));
        options.extend_from_slice(&given.nvrtc);
        Ok(Self { version, options, source: given.source.clone(), ptx: given.ptx.clone() })
    }

    /// The same compiler, for checking text rather than for making fast code.
    pub fn hasty(mut self) -> Self {
        self.options.extend((self.version >= (12, 9)).then(|| "--Ofast-compile=max".into()));
        self
    }

    /// Everything besides the source that affects the output.
    pub fn identity(&self) -> String {
        format!("nvrtc {:?} {:?}", self.version, self.options)
    }

    /// Builds `kernel`, or the source or the PTX that stands in for it. `load` takes a cubin, or PTX and a NUL.
    pub fn module(
        &self,
        cache: &Cache,
        kernel: &Kernel,
        load: impl Fn(&[u8]) -> Result<Arc<dyn Module>, Error>,
    ) -> Result<Arc<dyn Module>, Error> {
        self.source.build((&kernel.name, "cu"), &warpfold_kernel::cuda::print(kernel), |text| {
            if self.ptx.is_used() {
                let file = file_name(&kernel.name, &(self.identity() + text), "ptx");
                self.ptx.dump(&file, || self.compile(text)?.ptx())?;
                let build = |ptx: &str| cache.module(ptx, || Ok([ptx.as_bytes(), &[0]].concat()), &load);
                if let Some(module) = self.ptx.build_edited(&file, build)? {
                    return Ok(module);
                }
            }
            cache.module(text, || self.compile(text)?.cubin(), &load)
        })
    }

    fn compile(&self, text: &str) -> Result<Program, Error> {
        let bytes = STACK_BYTES + STACK_BYTES_PER_CHARACTER * text.len();
        thread::scope(|scope| {
            let thread = thread::Builder::new().stack_size(bytes).spawn_scoped(scope, || self.compile_here(text));
            let failed = |error| Error::Compiler(format!("NVRTC got no thread with a stack of {bytes} bytes: {error}"));
            thread.map_err(failed)?.join().unwrap_or_else(|panic| resume_unwind(panic))
        })
    }

    fn compile_here(&self, text: &str) -> Result<Program, Error> {
        let source = CString::new(text).expect("a kernel's text has no NUL");
        let program = Program(result::create_program(&source, None).map_err(failed)?);
        // SAFETY: the program is live, and the log ends in a NUL.
        unsafe {
            if let Err(error) = result::compile_program(program.0, &self.options) {
                let log = result::get_program_log(program.0).map_err(failed)?;
                return Err(Error::Compiler(format!(
                    "{:?}: {}",
                    error.0,
                    CStr::from_ptr(log.as_ptr()).to_string_lossy()
                )));
            }
        }
        Ok(program)
    }
}

/// What an option sets, under its long name.
fn key(option: &str) -> &str {
    match option.trim_start_matches('-').split(['=', ' ']).next() {
        Some("arch") => "gpu-architecture",
        name => name.unwrap_or_default(),
    }
}

fn failed(error: result::NvrtcError) -> Error {
    Error::Compiler(format!("{:?}", error.0))
}

struct Program(sys::nvrtcProgram);

// SAFETY: any thread may use a program, as long as no other does at once.
unsafe impl Send for Program {}

impl Program {
    /// It loads faster than PTX, and does not depend on the driver's version of that.
    fn cubin(&self) -> Result<Vec<u8>, Error> {
        let mut size = 0;
        // SAFETY: the program is live, and the buffer has the size that NVRTC asks for.
        unsafe {
            sys::nvrtcGetCUBINSize(self.0, &mut size).result().map_err(failed)?;
            if size == 0 {
                return Err(Error::Compiler(
                    "NVRTC gave no machine code; an architecture must start with `sm_`".into(),
                ));
            }
            let mut cubin = vec![0u8; size];
            sys::nvrtcGetCUBIN(self.0, cubin.as_mut_ptr().cast()).result().map_err(failed)?;
            Ok(cubin)
        }
    }

    fn ptx(&self) -> Result<String, Error> {
        // SAFETY: the program is live, and the text ends in a NUL.
        unsafe { Ok(CStr::from_ptr(result::get_ptx(self.0).map_err(failed)?.as_ptr()).to_string_lossy().into()) }
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        // SAFETY: this is the program's only owner.
        _ = unsafe { result::destroy_program(self.0) };
    }
}
