//! The folders through which a kernel's text passes on its way to the compiler.

use crate::Error;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

/// Where one kind of text is written for people to read, and where the files that stand in for it are.
#[derive(Clone, Debug, Default)]
pub struct Folders {
    pub dump: Option<PathBuf>,
    pub load: Option<PathBuf>,
}

/// The file for what the kernel `name` is built from: `text`, and whatever else is in that.
pub(crate) fn file_name(name: &str, text: &str, extension: &str) -> String {
    format!("{name}-{:.12}.{extension}", blake3::hash(text.as_bytes()).to_hex().as_str())
}

impl Folders {
    pub fn is_used(&self) -> bool {
        self.dump.is_some() || self.load.is_some()
    }

    /// Builds a kernel from the text that stands in for `file`, if there is one.
    pub(crate) fn build_edited<T>(
        &self,
        file: &str,
        build: impl FnOnce(&str) -> Result<T, Error>,
    ) -> Result<Option<T>, Error> {
        let Some(path) = self.load.as_ref().map(|folder| folder.join(file)) else { return Ok(None) };
        let text = match std::fs::read_to_string(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            read => read.map_err(|error| failed(&path, error))?,
        };
        let invalid = |reason: String| failed(&path, io::Error::new(io::ErrorKind::InvalidData, reason));
        if text.contains('\0') {
            return Err(invalid("it holds a zero byte; save it as UTF-8".into()));
        }
        tracing::debug!(?path, "loading a kernel");
        build(text.trim_start_matches('\u{feff}')).map(Some).map_err(|error| match error {
            Error::Compiler(reason) | Error::Driver(reason) => invalid(reason),
            other => other,
        })
    }

    /// Writes `file`, unless it is there: then it is the same, or has been edited.
    pub(crate) fn dump(&self, file: &str, text: impl FnOnce() -> Result<String, Error>) -> Result<(), Error> {
        let Some(folder) = self.dump.as_ref().filter(|folder| !folder.join(file).exists()) else { return Ok(()) };
        let (path, text) = (folder.join(file), text()?);
        let write = || {
            std::fs::create_dir_all(folder)?;
            let mut new = tempfile::Builder::new().make_in(folder, |path| std::fs::File::create_new(path))?;
            new.write_all(text.as_bytes())?;
            new.persist_noclobber(&path).map(drop).map_err(io::Error::from)
        };
        write().or_else(|error| if path.exists() { Ok(()) } else { Err(failed(&path, error)) })
    }

    /// Builds the kernel `name` from its generated source, or from what stands in for that.
    pub(crate) fn build<T>(
        &self,
        (name, extension): (&str, &str),
        text: &str,
        build: impl Fn(&str) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let file = file_name(name, text, extension);
        self.dump(&file, || Ok(text.into()))?;
        self.build_edited(&file, &build)?.map_or_else(|| build(text), Ok)
    }
}

fn failed(path: &Path, error: io::Error) -> Error {
    Error::File { path: path.into(), kind: error.kind(), reason: error.to_string() }
}
