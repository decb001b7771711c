//! How a device is opened.

use crate::Folders;
use std::path::PathBuf;

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub cache: Option<PathBuf>,
    pub cache_limit: Option<u64>,
    pub memory_limit: Option<usize>,
    pub logs_launches: bool,
    pub nvrtc: Vec<String>,
    pub source: Folders,
    pub ptx: Folders,
}
