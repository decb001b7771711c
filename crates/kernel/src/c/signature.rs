//! The two functions around a kernel's statements: one with typed parameters, because compilers heed `restrict` only
//! there, and the entry point that unpacks the arguments for it.

use super::ENTRY;
use super::memory::array_name;
use super::scalar::c_type;
use warpfold_ir::kernel::{ALIGNMENT, Access, Kernel, Length, Memory, Param, Stmt, walk};

pub fn wrap(kernel: &Kernel, lanes: u32, body: &str) -> String {
    let mut streams = false;
    walk(&kernel.body, &mut |stmt| streams |= matches!(stmt, Stmt::Store { access: Access::Streaming, .. }));
    let has_fence = kernel.has_fence();
    let mut params = vec![("u32 block".to_string(), "block".to_string()), ("u32 grid".into(), "grid".into())];
    for ((position, param), is_mutable) in (0..).zip(&kernel.params).zip(kernel.mutable_params()) {
        params.push(match *param {
            Param::Scalar(reg) => {
                let ty = c_type(kernel.type_of(reg));
                (format!("{ty} r{}", reg.0), format!("bitcast_{}_{ty}(args[{position}])", ty.unsigned()))
            }
            Param::Buffer(element) => {
                let restrict =
                    if has_fence || kernel.overlapping.contains(&(position as usize)) { "" } else { "restrict " };
                let (constant, name) = (if is_mutable { "" } else { "const " }, array_name(Memory::Global(position)));
                (format!("{constant}{} *{restrict}{name}", c_type(element)), format!("(void *)args[{position}]"))
            }
        });
    }
    let mut offsets = String::new();
    for (position, array) in (0..).zip(&kernel.shared) {
        let name = array_name(Memory::Shared(position));
        let len = match array.len {
            Length::Param(param) => format!("args[{param}]"),
            Length::Fixed(_) | Length::PerWarp(_) => format!("{}ull", array.len.elements(lanes, |_| 0)),
        };
        let padded = format!("({len} * {} + {}) & -{ALIGNMENT}ull", array.element.size(), ALIGNMENT - 1);
        offsets += &format!("  void *{name} = shared;\n  shared = (u8 *)shared + ({padded});\n");
        params.push((format!("{} *restrict {name}", c_type(array.element)), name));
    }
    let (declarations, arguments): (Vec<_>, Vec<_>) = params.into_iter().unzip();
    let (name, declarations, arguments) = (&kernel.name, declarations.join(", "), arguments.join(", "));
    let finish = if streams { "  finish_streams();\n" } else { "" };
    format!(
        "// {name}\nINLINE void run_block({declarations}) {{\n{body}}}\n\n\
         void {ENTRY}(const u64 *args, u32 block, u32 grid, void *shared) {{\n\
         {offsets}  run_block({arguments});\n{finish}}}\n"
    )
}
