//! NVIDIA's run-time compiler. It needs no GPU.

#![allow(unsafe_code, reason = "it calls a C library")]

use crate::Error;
use cudarc::nvrtc::{result, sys};
use std::ffi::{CStr, CString};

/// The first version that gives machine code, and that knows the instructions that kernels use.
const OLDEST: (i32, i32) = (11, 8);

pub(super) struct Nvrtc {
    version: (i32, i32),
    options: Vec<String>,
}

impl Nvrtc {
    /// A compiler for the architecture `sm_<architecture>`.
    pub fn find(architecture: u32) -> Result<Self, Error> {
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
        Ok(Self { version, options })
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

    /// Gives a cubin, which loads faster than PTX and does not depend on the driver's version of that.
    pub fn compile(&self, text: &str) -> Result<Vec<u8>, Error> {
        let source = CString::new(text).expect("generated text has no NUL");
        let program = Program(result::create_program(&source, None).map_err(failed)?);
        // SAFETY: the program is live, and each buffer has the size that NVRTC asks for; the log ends in a NUL.
        unsafe {
            if let Err(error) = result::compile_program(program.0, &self.options) {
                let log = result::get_program_log(program.0).map_err(failed)?;
                return Err(Error::Compiler(format!(
                    "{:?}: {}",
                    error.0,
                    CStr::from_ptr(log.as_ptr()).to_string_lossy()
                )));
            }
            let mut size = 0;
            sys::nvrtcGetCUBINSize(program.0, &mut size).result().map_err(failed)?;
            let mut cubin = vec![0u8; size];
            sys::nvrtcGetCUBIN(program.0, cubin.as_mut_ptr().cast()).result().map_err(failed)?;
            Ok(cubin)
        }
    }
}

fn failed(error: result::NvrtcError) -> Error {
    Error::Compiler(format!("{:?}", error.0))
}

struct Program(sys::nvrtcProgram);

impl Drop for Program {
    fn drop(&mut self) {
        // SAFETY: this is the program's only owner.
        _ = unsafe { result::destroy_program(self.0) };
    }
}
