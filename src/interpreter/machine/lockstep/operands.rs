//! The registers that an op reads or writes.

use smallvec::SmallVec;

use crate::interpreter::code::{AddressExpression, Binary, Code, Op, Reg};

#[derive(Default)]
struct Operands(SmallVec<[Reg; 16]>);

impl Operands {
    fn each<const N: usize>(&mut self, registers: [Reg; N]) -> &mut Operands {
        self.0.extend(registers);
        self
    }

    fn row(&mut self, first: Reg, count: impl Into<Reg>) -> &mut Operands {
        self.0.extend(first..first + count.into());
        self
    }

    fn pointer(&mut self, first: Reg) -> &mut Operands {
        self.each([first, first + 1])
    }

    fn address(&mut self, at: AddressExpression) -> &mut Operands {
        self.pointer(at.pointer).each([at.index])
    }

    fn list(&mut self, registers: &[Reg]) -> &mut Operands {
        self.0.extend_from_slice(registers);
        self
    }

    fn call(&mut self, code: &Code, call: u32) -> &mut Operands {
        let call = &code.builtins[call as usize];
        call.arguments.iter().fold(self, |all, (lanes, _)| all.list(lanes)).row(call.to, call.results)
    }
}

pub(super) fn registers_of(op: Op, code: &Code) -> SmallVec<[Reg; 16]> {
    use Op::*;
    let mut all = Operands::default();
    match op {
        Add(operands)
        | Subtract(operands)
        | Multiply(operands)
        | Divide(operands)
        | Remainder(operands)
        | And(operands)
        | Or(operands)
        | Xor(operands)
        | ShiftLeft(operands)
        | ShiftRight(operands)
        | FloatAdd(operands)
        | FloatSubtract(operands)
        | FloatDivide(operands)
        | FloatMultiply { operands, .. }
        | Compare { operands, .. }
        | FloatCompare { operands, .. } => all.each([operands.to, operands.left, operands.right]),
        Move { to, from }
        | Pass { to, from }
        | FloatNegate { to, from, .. }
        | Wrap { to, from, .. }
        | Convert { to, from, .. }
        | Flush { to, from }
        | Query { to, dimension: from, .. } => all.each([to, from]),
        CheckBool(value) | Probe(value) | ProbeArgument(value) | NoteIfWider { value, .. } | Switch { value, .. } => {
            all.each([value])
        }
        Branch { left, right, .. } | CheckDistinct { left, right, .. } => all.each([left, right]),
        Unset { to, count } => all.row(to, count),
        Select { operands: Binary { to, left, right, .. }, condition } => all.each([to, left, right, condition]),
        Reinterpret { to, from, source, target } => all.row(to, target.1).row(from, source.1),
        ExtractLane { to: value, vector, index, lanes } | InsertLane { from: value, vector, index, lanes } => {
            all.each([value, index]).row(vector, lanes)
        }
        Index { to, index, outer, .. } => all.each([to, index, outer]),
        Load { to: value, at, access } | Store { from: value, at, access } => all.row(value, access.lanes).address(at),
        LoadPointer { to: pointer, at, .. } | StorePointer { from: pointer, at, .. } | Offset { to: pointer, at } => {
            all.pointer(pointer).address(at)
        }
        CheckRecord { at, .. } => all.address(at),
        Copy(copy) => all.address(code.copies[copy as usize].to).address(code.copies[copy as usize].from),
        AddressOf { to: pointer, .. } | CheckPromise { pointer, .. } | Restrict { pointer, .. } => all.pointer(pointer),
        Narrow { to, from, .. } | CastPointer { to, from, .. } | CheckRelated { left: to, right: from, .. } => {
            all.pointer(to).pointer(from)
        }
        FromInteger { to: pointer, from: integer } | ToInteger { to: integer, from: pointer } => {
            all.pointer(pointer).each([integer])
        }
        Comparable { to, from, other } => all.each([to, from, other]),
        Join(region) => all.list(&code.assigned[code.regions[region as usize].assigned.clone()]),
        IntegerCall { to, call, .. } => all.call(code, call).each([to]),
        Numeric(call) | Builtin(call) | Meet(call) => all.call(code, call),
        Declare { .. }
        | Kill { .. }
        | Jump { .. }
        | Call { .. }
        | FallOff
        | Return
        | Finish
        | BeginOperands { .. }
        | NextOperand
        | EndOperands
        | InBuiltin(_)
        | Touch { .. }
        | Skip(_)
        | Stop(_) => &mut all,
    };
    all.0
}
