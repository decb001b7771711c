//! A run of commands as a CUDA graph: a chain of nodes, each updated before a launch if its command has changed.

use super::stream::{Stream, Work, pointers};
use crate::Error;
use crate::driver::{Command, Recording};
use cudarc::driver::result::DriverError;
use cudarc::driver::sys::{self, CUgraphNode, CUmemorytype::CU_MEMORYTYPE_UNIFIED};
use std::{ffi::c_void, ptr::null_mut, sync::Arc};

pub(super) struct Graph {
    /// Updates name its nodes, so it lives as long as `executable`.
    template: sys::CUgraph,
    executable: sys::CUgraphExec,
    nodes: Vec<(CUgraphNode, Work)>,
    stream: Arc<Stream>,
}

// SAFETY: the driver's handles may be used from any thread on which their context is current.
unsafe impl Send for Graph {}

enum Parameters {
    /// With the list that it points to.
    Launch(sys::CUDA_KERNEL_NODE_PARAMS, #[expect(dead_code, reason = "the driver reads it")] Vec<*mut c_void>),
    Zero(sys::CUDA_MEMSET_NODE_PARAMS),
    Copy(sys::CUDA_MEMCPY3D),
}

impl Parameters {
    /// They point into `work`.
    fn of(work: &Work) -> Self {
        match *work {
            Work::Launch { function, grid, block, shared_bytes, ref words } => {
                let mut pointers = pointers(words);
                let launch = sys::CUDA_KERNEL_NODE_PARAMS {
                    func: function,
                    gridDimX: grid,
                    gridDimY: 1,
                    gridDimZ: 1,
                    blockDimX: block,
                    blockDimY: 1,
                    blockDimZ: 1,
                    sharedMemBytes: shared_bytes,
                    kernelParams: pointers.as_mut_ptr(),
                    extra: null_mut(),
                    kern: null_mut(),
                    ctx: null_mut(),
                };
                Self::Launch(launch, pointers)
            }
            Work::Zero { to, bytes } => Self::Zero(sys::CUDA_MEMSET_NODE_PARAMS {
                dst: to,
                pitch: 0,
                value: 0,
                elementSize: 1,
                width: bytes,
                height: 1,
            }),
            Work::Copy { to, from, bytes } => {
                let mut copy = std::mem::MaybeUninit::<sys::CUDA_MEMCPY3D>::zeroed();
                // SAFETY: zero is a value of every field but these two.
                let blank = unsafe {
                    (&raw mut (*copy.as_mut_ptr()).srcMemoryType).write(CU_MEMORYTYPE_UNIFIED);
                    (&raw mut (*copy.as_mut_ptr()).dstMemoryType).write(CU_MEMORYTYPE_UNIFIED);
                    copy.assume_init()
                };
                Self::Copy(sys::CUDA_MEMCPY3D {
                    srcDevice: from,
                    dstDevice: to,
                    WidthInBytes: bytes,
                    Height: 1,
                    Depth: 1,
                    ..blank
                })
            }
        }
    }
}

impl Graph {
    pub fn new(stream: &Arc<Stream>, commands: &[Command]) -> Result<Self, DriverError> {
        stream.enter()?;
        let context = stream.handle.context().cu_ctx();
        let mut graph =
            Self { template: null_mut(), executable: null_mut(), nodes: Vec::new(), stream: stream.clone() };
        // SAFETY: the context is current, every pointer is to something live, and nothing runs yet.
        unsafe {
            sys::cuGraphCreate(&mut graph.template, 0).result()?;
            for command in commands {
                let (work, mut node, template) = (stream.translate(command), null_mut(), graph.template);
                let (after, count) = graph.nodes.last().map_or((std::ptr::null(), 0), |last| (&raw const last.0, 1));
                match &Parameters::of(&work) {
                    Parameters::Launch(launch, _) => {
                        sys::cuGraphAddKernelNode_v2(&mut node, template, after, count, launch)
                    }
                    Parameters::Zero(zero) => {
                        sys::cuGraphAddMemsetNode(&mut node, template, after, count, zero, context)
                    }
                    Parameters::Copy(copy) => {
                        sys::cuGraphAddMemcpyNode(&mut node, template, after, count, copy, context)
                    }
                }
                .result()?;
                graph.nodes.push((node, work));
            }
            sys::cuGraphInstantiateWithFlags(&mut graph.executable, graph.template, 0).result()?;
        }
        Ok(graph)
    }
}

impl Recording for Graph {
    fn replay(&mut self, commands: &[Command]) -> Result<bool, Error> {
        let (stream, context, executable) =
            (self.stream.enter()?, self.stream.handle.context().cu_ctx(), self.executable);
        for ((node, known), command) in self.nodes.iter_mut().zip(commands) {
            let work = self.stream.translate(command);
            if work == *known {
                continue;
            }
            // SAFETY: the node is of this kind, and an update leaves earlier launches as they were.
            let updated = unsafe {
                match &Parameters::of(&work) {
                    Parameters::Launch(launch, _) => sys::cuGraphExecKernelNodeSetParams_v2(executable, *node, launch),
                    Parameters::Zero(zero) => sys::cuGraphExecMemsetNodeSetParams(executable, *node, zero, context),
                    Parameters::Copy(copy) => sys::cuGraphExecMemcpyNodeSetParams(executable, *node, copy, context),
                }
            };
            if updated.result().is_err() {
                return Ok(false);
            }
            *known = work;
        }
        // SAFETY: every node now does what its command says, so this is as safe as submitting them.
        match unsafe { sys::cuGraphLaunch(executable, stream) } {
            // Its first launch uploads it.
            sys::CUresult::CUDA_ERROR_OUT_OF_MEMORY => Ok(false),
            other => Ok(other.result().map(|()| true)?),
        }
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        // SAFETY: this is the only owner. The driver refuses a null handle, and lets a launch that is under way finish.
        _ = self
            .stream
            .enter()
            .map(|_| unsafe { (sys::cuGraphExecDestroy(self.executable), sys::cuGraphDestroy(self.template)) });
    }
}
