//! A few threads that wait for devices on behalf of futures.

use crate::{Array, Error, device::get_or_make, driver::STREAMS};
use async_task::Runnable;
use rayon::{ThreadPool, ThreadPoolBuilder};
use std::sync::OnceLock;

/// Resolves once [`Array::wait`] has returned for all of `arrays`. The wait starts at once.
pub fn ready(arrays: &[Array]) -> impl Future<Output = Result<(), Error>> + Send + use<> {
    let pending: Vec<_> = arrays.iter().filter(|array| array.may_be_pending()).cloned().collect();
    let start = |threads: &'static ThreadPool| {
        let wait = async move { pending.iter().try_for_each(Array::wait) };
        let schedule = |job: Runnable| threads.spawn_fifo(|| _ = job.run());
        let (job, task) = async_task::Builder::new().propagate_panic(true).spawn(|()| wait, schedule);
        job.schedule();
        task
    };
    let task = arrays.iter().any(Array::may_be_pending).then(|| threads().map(start));
    async move {
        match task {
            Some(task) => task?.await,
            None => Ok(()),
        }
    }
}

/// One for each stream, so that a long wait seldom holds up a short one. They are apart from those that compute.
fn threads() -> Result<&'static ThreadPool, Error> {
    static THREADS: OnceLock<ThreadPool> = OnceLock::new();
    get_or_make(&THREADS, || {
        let builder = ThreadPoolBuilder::new().num_threads(STREAMS).thread_name(|_| "warpfold-waiter".into());
        builder.build().map_err(|error| Error::Driver(format!("no thread could be started to wait for it: {error}")))
    })
}
