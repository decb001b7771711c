//! A kernel together with the host values that it is launched with.

use crate::Job;
use warpfold_ir::kernel::{BlockShape, Kernel};
use warpfold_kernel::Builder;
use warpfold_plan::{Argument, Buffer, Host, HostVal, Step, Unsupported};

/// The few things that a lane does differently on the two kinds of machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    Gpu,
    Cpu,
}

/// A buffer, and how many of its elements each lane needs.
pub(crate) type Workspace<'h> = (Buffer, HostVal<'h>);

/// A kernel that is not in the plan yet.
pub struct Draft<'h> {
    pub kernel: Kernel,
    pub(crate) host: &'h Host,
    pub(crate) arguments: Vec<Argument>,
    pub(crate) workspaces: Vec<Workspace<'h>>,
}

impl<'h> Draft<'h> {
    /// Builds a kernel for `step`, whose code after the prologue is what `write` adds.
    pub fn new(
        step: &'h Step,
        host: &'h Host,
        style: Style,
        name: &str,
        shape: BlockShape,
        write: impl FnOnce(&Job<'h, '_>),
    ) -> Result<Self, Unsupported> {
        let k = Builder::new(name, shape);
        let job = Job::new(&k, step, host, style);
        write(&job);
        let (arguments, workspaces) = job.finish()?;
        Ok(Self { kernel: k.finish(), host, arguments, workspaces })
    }

    /// Adds the kernel to the plan, and has the host pick its block size.
    pub fn fit(self) -> Ready<'h> {
        let Self { kernel, host, arguments, workspaces } = self;
        let kernel = host.add_kernel(kernel);
        let (block, resident) = host.fit(kernel, &arguments);
        Ready { block, resident, host, kernel, arguments, workspaces }
    }
}

/// A kernel whose block size is known.
pub struct Ready<'h> {
    pub block: HostVal<'h>,
    /// How many blocks the device runs at once.
    pub resident: HostVal<'h>,
    host: &'h Host,
    kernel: usize,
    arguments: Vec<Argument>,
    workspaces: Vec<Workspace<'h>>,
}

impl<'h> Ready<'h> {
    pub fn launch(self, grid: HostVal<'h>) {
        for (buffer, len) in self.workspaces {
            self.host.allocate(buffer, len.saturating_mul(grid * self.block));
        }
        self.host.launch(self.kernel, self.arguments, grid, self.block);
    }
}
