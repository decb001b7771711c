//! The tuning parameters, and values for them.

use super::replace_file;
use crate::Error;
use std::io::{self, ErrorKind, Read};
use std::{fmt, fs::File, ops::RangeInclusive, path::Path, str::FromStr};
use warpfold_plan::{Class, PARAMETERS};

/// The longest tuning file.
const MAX_BYTES: u64 = 1 << 20;

/// Values for some of the [`TuningParameter`]s. They change how fast a program runs, and at most how its float
/// reductions round.
///
/// It parses from, and prints as, the text of a tuning file, which exported libraries read too. A
/// [`Tuner`](crate::Tuner) finds one, and [`Config::tuned`](crate::Config::tuned) takes it.
///
/// ```
/// # use warpfold::Tuning;
/// let tuning: Tuning = "-- for short rows\nRows.Short = 64\n".parse()?;
/// assert_eq!(tuning.to_string(), "-- warpfold tuning 1\nrows.short=64\n");
/// # Ok::<(), warpfold::Error>(())
/// ```
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Tuning(pub(crate) warpfold_plan::Tuning);

impl Tuning {
    /// Leaves every parameter at its default.
    pub fn new() -> Self {
        Self::default()
    }

    /// Every parameter, by class and then by name.
    ///
    /// ```
    /// # use warpfold::Tuning;
    /// assert!(Tuning::parameters().any(|parameter| parameter.name() == "reduce.block"));
    /// ```
    pub fn parameters() -> impl Iterator<Item = TuningParameter> {
        PARAMETERS.iter().map(TuningParameter)
    }

    /// Sets a parameter, or the [default of a class](ParameterClass). An unknown name or an invalid value is an error.
    ///
    /// ```
    /// let mut tuning = warpfold::Tuning::new();
    /// tuning.set("map.block", 128)?;
    /// assert!(tuning.set("map.block", 100).is_err() && tuning.set("map.blocks", 128).is_err());
    /// assert_eq!(tuning.get("map.block"), Some(128));
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    pub fn set(&mut self, name: &str, value: i64) -> Result<(), Error> {
        self.0.set(name, value).map_err(|reason| Error::InvalidSetting { reason })
    }

    /// The value that has been set under this name.
    pub fn get(&self, name: &str) -> Option<i64> {
        self.iter().find(|setting| setting.0.eq_ignore_ascii_case(name)).map(|setting| setting.1)
    }

    /// What has been set, in the order of the names.
    pub fn iter(&self) -> impl Iterator<Item = (&str, i64)> {
        self.0.values()
    }

    /// Reads a tuning file. One that is wrong anywhere is an [`Error::File`] that gives the line.
    ///
    /// ```
    /// # use warpfold::Tuning;
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let path = folder.path().join("softmax.tuning");
    /// let tuning: Tuning = "default_threshold=1000".parse()?;
    /// tuning.save(&path)?;
    /// assert_eq!(Tuning::load(&path)?, tuning);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        let read = || {
            let (mut bytes, invalid) = (Vec::new(), |reason| io::Error::new(ErrorKind::InvalidData, reason));
            File::open(&path)?.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
            if bytes.len() as u64 > MAX_BYTES {
                return Err(invalid(format!("a tuning file has at most {MAX_BYTES} bytes")));
            }
            if bytes.contains(&0) {
                return Err(invalid("it holds a zero byte; a tuning file is text in UTF-8, not UTF-16".into()));
            }
            String::from_utf8_lossy(&bytes).parse().map(Self).map_err(invalid)
        };
        read().map_err(|error| blame(path.as_ref(), error))
    }

    /// Writes a tuning file. It appears whole, or else what was at `path` stays as it was.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        let write = |file: &mut dyn io::Write| file.write_all(self.to_string().as_bytes());
        replace_file(path.as_ref(), write).map_err(|error| blame(path.as_ref(), error))
    }
}

pub(super) fn blame(path: &Path, error: io::Error) -> Error {
    Error::File { path: path.into(), kind: error.kind(), reason: error.to_string() }
}

impl FromStr for Tuning {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        text.parse().map(Self).map_err(|reason| Error::InvalidSetting { reason })
    }
}

impl fmt::Display for Tuning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Debug for Tuning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}

/// A threshold or a size that a [`Tuning`] can set. It prints as one line that describes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TuningParameter(&'static warpfold_plan::Parameter);

impl TuningParameter {
    /// Such as `rows.short`.
    pub fn name(self) -> &'static str {
        self.0.name
    }

    /// The class whose default it follows, if it is not set itself.
    pub fn class(self) -> ParameterClass {
        match self.0.class {
            Class::Threshold => ParameterClass::Threshold,
            Class::BlockSize => ParameterClass::BlockSize,
            Class::GridSize => ParameterClass::GridSize,
            Class::TileSize => ParameterClass::TileSize,
            Class::RegisterTileSize => ParameterClass::RegisterTileSize,
            Class::Other => ParameterClass::Other,
        }
    }

    /// Its least and its greatest valid value.
    pub fn values(self) -> RangeInclusive<i64> {
        self.0.least..=self.0.most
    }

    /// Whether it may have `value`. The sizes of blocks and tiles must also be powers of two.
    pub fn allows(self, value: i64) -> bool {
        self.0.nearest(value) == value
    }

    /// What it is unless it is set, for people to read: many depend on the device or on the program.
    pub fn about_default(self) -> &'static str {
        self.0.default
    }

    /// What it decides, for people to read.
    pub fn about(self) -> &'static str {
        self.0.about
    }
}

impl fmt::Display for TuningParameter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let warpfold_plan::Parameter { name, default, about, .. } = self.0;
        write!(f, "{name} ({}; {}; default: {default}). {about}", self.class(), self.0.valid())
    }
}

/// A kind of [`TuningParameter`]. The default of a class gives each of its parameters that is not set itself the
/// greatest valid value that is no larger, or else its least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ParameterClass {
    /// A size at which one version of a step takes over from another. Its default is `default_threshold`.
    Threshold,
    /// The threads in a block. Its default is `default_thread_block_size`.
    BlockSize,
    /// The blocks in a grid. Its default is `default_grid_size`.
    GridSize,
    /// The side of what a block works on at once. Its default is `default_tile_size`.
    TileSize,
    /// The side of what a thread works on at once. Its default is `default_reg_tile_size`.
    RegisterTileSize,
    /// It follows no default.
    Other,
}

impl fmt::Display for ParameterClass {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Threshold => "threshold",
            Self::BlockSize => "block size",
            Self::GridSize => "grid size",
            Self::TileSize => "tile size",
            Self::RegisterTileSize => "register tile size",
            Self::Other => "other",
        })
    }
}
