//! Loads, stores and atomics. None touches the element of a lane that is not active.

use super::printer::{Printer, Text, Value};
use super::scalar::c_type;
use super::uniformity::Class;
use super::vector::cast;
use warpfold_ir::kernel::{Access, Address, AtomicOp, Memory, Reg};
use warpfold_ir::{ScalarOp, ScalarType};

pub fn array_name(memory: Memory) -> String {
    match memory {
        Memory::Global(param) => format!("g{param}"),
        Memory::Shared(array) => format!("s{array}"),
    }
}

/// An access to neighbouring elements.
struct Contiguous {
    /// The address of the lowest element, which only the active lanes need keep within the array.
    start: String,
    is_reversed: bool,
    /// When the index does not wrap between lanes, unless that is sure.
    condition: Option<String>,
}

impl Printer<'_> {
    /// The element that a uniform index names.
    fn element(&self, address: Address) -> String {
        format!("{}[{}]", array_name(address.memory), self.reg(address.index).name)
    }

    fn contiguous(&self, address: Address, access: Access) -> Option<Contiguous> {
        let index = self.reg(address.index);
        let stride = index.class.stride().filter(|stride| stride.abs() == 1 && access != Access::Relaxed)?;
        let lowest = if stride == 1 { index.name.clone() } else { index.at("(LANES - 1)") };
        // A 64-bit index wraps just as an address does. A narrower one may jump between two valid elements.
        let may_jump = index.ty.size() < 8 && (self.mask.is_some() || !index.ty.is_signed());
        let condition = may_jump.then(|| format!("{lowest} <= {}", index.ty.range().1 - i128::from(self.lanes - 1)));
        let start = format!("ADDRESS({}, {lowest})", array_name(address.memory));
        Some(Contiguous { start, is_reversed: stride == -1, condition })
    }

    /// Turns the order of lanes into the order of memory, or back.
    fn ordered(&self, run: &Contiguous, ty: ScalarType, vector: &str) -> String {
        if run.is_reversed { self.permute(ty, vector, |lane| Some(self.lanes - 1 - lane)) } else { vector.into() }
    }

    /// Prints the statement `fast`, with `slow` in its place where there is a `condition` and it fails.
    fn fast_path(&mut self, condition: Option<String>, fast: String, slow: impl FnOnce(&mut Self)) {
        let Some(condition) = condition else { return self.line(fast) };
        self.line(format!("if (LIKELY({condition})) {fast}"));
        self.braces("else", slow);
    }

    pub fn load(&mut self, result: Reg, from: Address, access: Access) {
        let (result, index) = (self.reg(result), self.reg(from.index));
        let read = |this: &Self| match access {
            Access::Relaxed => format!("load_relaxed_{}(&{})", c_type(result.ty), this.element(from)),
            Access::Plain | Access::Streaming => this.element(from),
        };
        if index.class.is_uniform() {
            return self.declare(&result, Text::Scalar(read(self)));
        }
        let (name, ty) = (&result.name, c_type(result.ty));
        let assignment = |loaded: &str| format!("{name} = {};", cast(ty, result.ty, loaded));
        let lane_by_lane = |this: &mut Self| this.collect_lanes(&result, read);
        self.line(format!("{} {name};", self.vector_type(result.ty)));
        if access == Access::Relaxed {
            return lane_by_lane(self);
        }
        if let Some(run) = self.contiguous(from, access) {
            let loaded = match &self.mask {
                Some(mask) => {
                    format!("load_masked_{ty}({}, {})", run.start, self.ordered(&run, ScalarType::Bool, mask))
                }
                None => format!("load_{ty}({})", run.start),
            };
            let fast = assignment(&self.ordered(&run, ty, &loaded));
            return self.fast_path(run.condition, fast, lane_by_lane);
        }
        let array = array_name(from.memory);
        if index.class == Class::Varying {
            let indices = match &self.mask {
                Some(mask) => format!("only_active_{}({}, {mask})", index.ty, index.name),
                None => index.name,
            };
            return self.line(assignment(&format!("gather_{ty}_{}({array}, {indices})", index.ty)));
        }
        let elements = self.list(|lane| format!("{array}[{}]", index.at(&lane.to_string())));
        let all_active = self.mask.as_ref().map(|mask| format!("ALL({mask}_bits)"));
        self.fast_path(all_active, assignment(&format!("((vec_{ty}){{{elements}}})")), lane_by_lane);
    }

    /// Assigns to the vector `result` the scalar that `expression` gives for each active lane.
    fn collect_lanes(&mut self, result: &Value, expression: impl Fn(&Self) -> String) {
        let (ty, lanes) = (c_type(result.ty), format!("{}_lanes", result.name));
        self.line(format!("{ty} {lanes}[LANES] = {{0}};"));
        self.for_active_lanes(false, |this| this.line(format!("{lanes}[lane] = {};", expression(this))));
        self.assign(result, Text::Vector(cast(ty, result.ty, &format!("load_{ty}({lanes})"))));
    }

    pub fn store(&mut self, value: Reg, to: Address, access: Access) {
        let stored = self.reg(value);
        let ty = c_type(stored.ty);
        let write = |this: &mut Self| {
            let (element, value) = (this.element(to), this.reg(value).name);
            this.line(match access {
                Access::Relaxed => format!("store_relaxed_{ty}(&{element}, {value});"),
                Access::Plain | Access::Streaming => format!("{element} = {value};"),
            });
        };
        if stored.class.is_uniform() && self.reg(to.index).class.is_uniform() {
            return write(self);
        }
        let Some(run) = self.contiguous(to, access) else {
            return self.for_active_lanes(!self.reg(to.index).class.is_uniform(), write);
        };
        let (start, vector) = (&run.start, self.ordered(&run, ty, &cast(stored.ty, ty, &self.vector(&stored))));
        let fast = match &self.mask {
            Some(mask) => {
                format!("store_masked_{ty}({start}, {vector}, {});", self.ordered(&run, ScalarType::Bool, mask))
            }
            // A line that is updated in place is in the cache already.
            None if access == Access::Streaming && self.kernel.overlapping.is_empty() => {
                format!("stream_{ty}({start}, {vector});")
            }
            None => format!("store_{ty}({start}, {vector});"),
        };
        self.fast_path(run.condition, fast, |this| this.for_active_lanes(false, write));
    }

    pub fn atomic(&mut self, result: Reg, op: AtomicOp, to: Address, value: Reg) {
        let result = self.reg(result);
        let update = |this: &Self| {
            let (ty, element, value) = (c_type(result.ty), this.element(to), this.reg(value).name);
            match op {
                AtomicOp::Combine(op) => format!("atomic_{}_{ty}(&{element}, {value})", ScalarOp::from(op)),
                AtomicOp::Exchange => format!("__atomic_exchange_n(&{element}, {value}, __ATOMIC_RELAXED)"),
                AtomicOp::CompareExchange { expected } => {
                    format!("compare_exchange_{ty}(&{element}, {}, {value})", this.reg(expected).name)
                }
            }
        };
        if result.class.is_uniform() {
            self.declare(&result, Text::Scalar(update(self)));
        } else {
            self.line(format!("{} {};", self.vector_type(result.ty), result.name));
            self.collect_lanes(&result, update);
        }
    }

    pub fn prefetch(&mut self, address: Address) {
        let index = self.reg(address.index);
        let in_one_place = index.class.is_uniform() || index.class.stride().is_some_and(|stride| stride.abs() <= 1);
        for lane in 0..if in_one_place { 1 } else { self.lanes } {
            let (array, index) = (array_name(address.memory), index.at(&lane.to_string()));
            self.line(format!("__builtin_prefetch(ADDRESS({array}, {index}));"));
        }
    }
}
