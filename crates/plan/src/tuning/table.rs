//! The public tuning parameters.

use Class::{BlockSize, GridSize, Other, RegisterTileSize, Threshold, TileSize};
use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Class {
    Threshold,
    BlockSize,
    GridSize,
    TileSize,
    RegisterTileSize,
    Other,
}

impl Class {
    /// What Futhark calls it.
    pub fn name(self) -> &'static str {
        self.default_name().map_or("other", |name| &name["default_".len()..])
    }

    /// The name that sets every parameter of the class that has no value of its own.
    pub fn default_name(self) -> Option<&'static str> {
        match self {
            Threshold => Some("default_threshold"),
            BlockSize => Some("default_thread_block_size"),
            GridSize => Some("default_grid_size"),
            TileSize => Some("default_tile_size"),
            RegisterTileSize => Some("default_reg_tile_size"),
            Other => None,
        }
    }
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Parameter {
    pub name: &'static str,
    pub class: Class,
    pub least: i64,
    pub most: i64,
    pub is_power_of_two: bool,
    /// For people: many depend on the device or on the step.
    pub default: &'static str,
    pub about: &'static str,
}

const ANY: i64 = i64::MAX;

macro_rules! parameters {
    ($($name:literal: $class:ident $least:literal..=$most:tt, $default:literal, $about:literal;)*) => {
        /// By class, and then by name.
        pub static PARAMETERS: &[Parameter] = &[$(Parameter {
            name: $name,
            class: $class,
            least: $least,
            most: $most,
            is_power_of_two: matches!($class, BlockSize | TileSize | RegisterTileSize),
            default: $default,
            about: $about,
        }),*];
    };
}

parameters! {
    "cpu.cached_bytes": Threshold 0..=ANY, "16777216", "CPU: larger results are stored past the caches";
    "cpu.few_walks": Threshold 0..=ANY, "32", "CPU: more rows that are walked in order go several abreast";
    "distribute.rows": Threshold 0..=ANY, "the multiprocessors; CPU: 16",
        "Fewer rows are distributed, if each has `distribute.work`";
    "distribute.work": Threshold 0..=ANY, "2097152; CPU: 4194304", "The additions in a row that are worth distributing";
    "lines.enough": Threshold 0..=ANY, "half the resident threads",
        "GPU: so many columns are scanned by a thread each";
    "lines.team_len": Threshold 0..=ANY, "4095", "GPU: a longer row is reduced by blocks, not by a team of lanes";
    "pairs.min_len": Threshold 1..=ANY, "1 or 8", "The fewest items that all elements share for which they are staged";
    "patch.min_size": Threshold 0..=ANY, "262144", "GPU: a larger stencil goes in patches";
    "product.min_side": Threshold 1..=ANY, "4; CPU: 4 or 10", "The shortest side of a product that is tiled";
    "rows.few": Threshold 0..=ANY, "a share of the resident threads",
        "GPU: so few rows get a team each, however they lie";
    "rows.longest": Threshold 0..=ANY, "32768; CPU: none", "Longer rows are distributed";
    "rows.short": Threshold 0..=ANY, "32", "GPU: the longest row that one thread gets through shared memory";
    "rows.shortest": Threshold 1..=ANY, "2 or 8; CPU: 1 or 4 vectors", "The shortest row that several lanes share";
    "rows.warp_len": Threshold 0..=ANY, "2048", "GPU: a longer row that is not held gets a block, not a warp";
    "scatter.partition_len": Threshold 0..=ANY, "4194304", "GPU: a large histogram of more elements is partitioned";
    "scatter.private_bytes": Threshold 0..=ANY, "all that fit",
        "GPU: the largest histogram that is kept in shared memory";
    "sort.survey_len": Threshold 0..=ANY, "1048576", "GPU: so long a sort skips the bytes in which no keys differ";
    "transpose.min_row": Threshold 1..=ANY, "12", "GPU: the shortest row of a thin transpose that is tiled";
    "map.block": BlockSize 64..=1024, "by occupancy", "GPU: the threads in a block of a map";
    "reduce.block": BlockSize 64..=1024, "by occupancy", "GPU: those of a reduction";
    "scatter.block": BlockSize 64..=1024, "by occupancy", "GPU: those of a scatter or a histogram";
    "sort.count_block": BlockSize 64..=1024, "by occupancy", "GPU: those that count a sort's digits";
    "grid.blocks": GridSize 1..=16384, "all that are resident; CPU: the threads",
        "The blocks in one wave of a kernel whose blocks loop";
    "cpu.columns": TileSize 32..=4096, "all that fit the cache", "CPU: the most columns that are folded side by side";
    "product.tile": TileSize 16..=128, "by an estimate of the time", "GPU: the longest side of a block's tile of a product";
    "transpose.side": TileSize 16..=64, "64", "GPU: the longest side of a tile that is turned";
    "lines.lane_items": RegisterTileSize 1..=256, "up to 16", "GPU: the elements for each lane that reduces a row";
    "product.register_tile": RegisterTileSize 2..=8, "8", "GPU: the longest side of a thread's tile of a product";
    "rows.lane_items": RegisterTileSize 1..=32, "all that fit", "GPU: the elements for each lane that holds a short row";
    "lines.block_len": Other 256..=1048576, "16384", "GPU: the fewest elements for each block that shares a row";
    "lines.thread_len": Other 4..=4096, "64", "GPU: the fewest elements for each thread that shares a column";
    "lines.waves": Other 1..=64, "16 for rows, 8 for columns", "GPU: the waves that long lines are cut into; very few rows take an eighth";
    "product.part_len": Other 16..=65536, "256; CPU: 2048", "The shortest part that a product's reduction is cut into";
    "reduce.waves": Other 1..=16, "1, or 2 in order", "GPU: the waves of a reduction";
    "rows.lane_bytes": Other 16..=256, "128", "GPU: the bytes of short rows for each thread";
    "segments.waves": Other 1..=16, "3", "GPU: the waves of a reduction of segments";
}

/// Futhark's names for two defaults until 2023.
const FORMER_NAMES: [(&str, Class); 2] = [("default_group_size", BlockSize), ("default_num_groups", GridSize)];

impl Parameter {
    pub fn named(name: &str) -> Option<&'static Self> {
        PARAMETERS.iter().find(|parameter| parameter.name == name)
    }

    pub(crate) fn known(name: &str) -> &'static Self {
        Self::named(name).unwrap_or_else(|| panic!("`{name}` is not in the table"))
    }

    /// The greatest valid value that is no more than `value`, or else the least.
    pub fn nearest(&self, value: i64) -> i64 {
        let value = value.clamp(self.least, self.most);
        if self.is_power_of_two { 1 << value.ilog2() } else { value }
    }

    /// Valid values that span the range, ascending: all of them if they are powers of two.
    pub fn candidates(&self) -> Vec<i64> {
        let powers = (0..=32).step_by(if self.most == ANY { 2 } else { 1 }).map(|power| 1 << power);
        let between = powers.filter(|&value| self.least < value && value < self.most);
        [self.least].into_iter().chain(between).chain([self.most]).collect()
    }

    /// Which values are valid, for people.
    pub fn valid(&self) -> impl fmt::Display {
        fmt::from_fn(|f| match (self.is_power_of_two, self.most) {
            (true, most) => write!(f, "a power of two from {} to {most}", self.least),
            (false, ANY) => write!(f, "{} or more", self.least),
            (false, most) => write!(f, "from {} to {most}", self.least),
        })
    }
}

/// The proper spelling of a name that may have `value`.
pub(super) fn check(name: &str, value: i64) -> Result<&'static str, String> {
    let lower = name.to_ascii_lowercase();
    if let Some(parameter) = Parameter::named(&lower) {
        let invalid = || format!("`{lower}` cannot be {value}; it must be {}", parameter.valid());
        return (parameter.nearest(value) == value).then_some(parameter.name).ok_or_else(invalid);
    }
    let defaults = PARAMETERS.iter().filter_map(|parameter| Some((parameter.class.default_name()?, parameter.class)));
    let Some((_, class)) = defaults.chain(FORMER_NAMES).find(|default| default.0 == lower) else {
        let start: String = name.chars().take(60).collect();
        return Err(format!("there is no tuning parameter {start:?}; `Tuning::parameters` lists them"));
    };
    let least = i64::from(class != Threshold);
    let invalid = || format!("`{lower}` cannot be {value}; it must be {least} or more");
    class.default_name().filter(|_| value >= least).ok_or_else(invalid)
}
