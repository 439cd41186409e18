//! Functions, calls to them, and the program as a whole.

use rustc_hash::FxHashMap;

use super::places::Place;
use super::statements::JumpTarget;
use super::{Address, Home, Label, LoweredValue, Lowering, register_shape, site, value_in};
use crate::interpreter::code::{AddressExpression, Function, ObjectId, Op, Purity, Reg, Region};
use crate::interpreter::finding::FindingKind;
use crate::syntax::{Kind, Node, Program, Qualifiers, Role, Span, Symbol, Type};

/// What callers need of a function.
#[derive(Clone, Copy)]
pub(super) struct Interface {
    entry: Label,
    index: u32,
    result: Option<Home>,
}

/// The function that is being lowered.
#[derive(Default)]
pub(super) struct Body<'a> {
    pub function: Option<Node<'a>>,
    pub index: u32,
    /// The innermost object whose address may be kept.
    pub live: ObjectId,
    /// The open blocks, each with what was alive before it.
    pub scopes: Vec<(Node<'a>, ObjectId)>,
    pub exit: Option<JumpTarget>,
    pub breaks: Vec<JumpTarget>,
    pub continues: Vec<JumpTarget>,
    pub switches: Vec<usize>,
    /// The temporaries whose address may be kept, and which end with their statement.
    pub temporaries: Vec<ObjectId>,
    /// By labelled statement.
    pub labels: FxHashMap<usize, Label>,
    /// The counters of the loops that `goto` makes, likewise.
    pub rounds: FxHashMap<usize, Reg>,
}

/// Where `#pragma OPENCL FP_CONTRACT OFF` holds.
pub(super) fn unfused_spans(program: &Program) -> Vec<Span> {
    let mut spans: Vec<Span> = Vec::new();
    for pragma in program.directives().iter().filter(|span| program.source()[(*span).clone()].contains("FP_CONTRACT")) {
        if let Some(earlier) = spans.last_mut() {
            earlier.end = earlier.end.min(pragma.start);
        }
        if program.source()[pragma.clone()].ends_with("OFF") && spans.len() < 64 {
            let block = program.all(Kind::Block).rfind(|block| block.span().contains(&pragma.start));
            spans.push(pragma.start..block.map_or(usize::MAX, |block| block.span().end));
        }
    }
    spans
}

impl<'a> Lowering<'a> {
    pub(super) fn may_fuse(&self) -> bool {
        let at = || self.program.node(self.site.0 as usize).span().start;
        self.style.always_fuses || !self.unfused.iter().any(|span| span.contains(&at()))
    }

    pub(super) fn program(&mut self, kernel: Node<'a>) {
        self.permanent(2);
        self.code.regions.push(Region { parent: 0, joins: true, may_store: true, assigned: 0..0, round: None });
        self.object(kernel, "nothing".into(), &Type::Bool, Qualifiers::default());
        self.code.objects[0].size = 0;
        self.effects.analyse(kernel);

        self.or_stop(kernel, |this| this.launch(kernel));
        self.emit(Op::Finish);
        while let Some(function) = self.queue.pop() {
            self.at(function, |this| this.function(function, function == kernel));
        }
        self.body = Body::default();
        self.code.startup = self.code.instructions.len() as u32;
        self.retargetable = self.code.instructions.len();
        // Each is a routine, and they run in source order: one initial value may read an earlier variable.
        let mut done = Vec::new();
        while let Some((object, value)) = self.statics.pop() {
            let start = self.label();
            let end = self.label();
            self.jump(end);
            self.bind(start);
            self.or_stop(value.unwrap_or(kernel), |this| this.fill(object, value));
            self.emit(Op::Return);
            self.bind(end);
            done.push((value.map(Node::id), start));
        }
        done.sort_by_key(|(position, _)| *position);
        done.into_iter().for_each(|(_, start)| self.emit(Op::Call { target: start.0, function: 0, is_used: false }));
        self.emit(Op::Finish);
    }

    /// Calls the kernel with the launch's arguments.
    fn launch(&mut self, kernel: Node<'a>) -> Option<()> {
        let mut arguments = Vec::new();
        for parameter in kernel.parameters() {
            let first = self.permanent(register_shape(parameter.ty()).map_or(2, |(_, width)| width));
            self.code.arguments.push(first);
            let address = Address {
                location: AddressExpression::at(first),
                object: None,
                alignment: 0,
                may_alias: true,
                is_part: false,
            };
            arguments.push(value_in(first, parameter.ty()).unwrap_or(LoweredValue::Record(address)));
        }
        self.invoke(kernel, arguments, false).map(drop)
    }

    fn interface(&mut self, function: Node<'a>) -> Option<Interface> {
        if let Some(interface) = self.functions.get(&function.id()) {
            return Some(*interface);
        }
        let index = self.code.functions.len() as u32;
        let ty = function.result_type();
        let purities = [("const", Purity::Const), ("pure", Purity::Pure)];
        let purity = purities.iter().find(|(name, _)| function.has_attribute(name));
        self.code.functions.push(Function {
            site: site(function.declared().next()?.name),
            purity: purity.map_or(Purity::Impure, |found| found.1),
        });
        // Its result and its parameters are its own, though a caller is the first to name them.
        let caller = std::mem::replace(&mut self.body.index, index);
        let result = match register_shape(ty) {
            _ if *ty == Type::Void => Some(None),
            Some((_, width)) => Some(Some(Home::Registers(self.permanent(width)))),
            None => self
                .object(function.declared().next()?.name, "a function's result".into(), ty, Qualifiers::default())
                .map(|object| Some(Home::Memory(object))),
        };
        let parameters = function
            .parameters()
            .into_iter()
            .filter_map(Node::declared_symbol)
            .try_for_each(|parameter| self.variable(parameter).map(drop));
        self.body.index = caller;
        let interface = Interface { entry: self.label(), index, result: parameters.and(result)? };
        self.functions.insert(function.id(), interface);
        self.queue.push(function);
        Some(interface)
    }

    fn function(&mut self, function: Node<'a>, is_launched: bool) {
        let Interface { entry, index, result } = self.functions[&function.id()];
        self.registers.forget_temporaries();
        self.body = Body { function: Some(function), index, ..Body::default() };
        self.bind(entry);
        self.check_obstacle(function);
        self.in_region(None, |this| {
            let end = this.label();
            this.body.exit = Some(this.exit_at(end));
            for (index, parameter) in function.parameters().into_iter().enumerate() {
                this.at(parameter, |this| {
                    this.begin_parameter(function, index, parameter.declared_symbol()?, is_launched)
                });
            }
            function.child(Role::Body).into_iter().for_each(|body| this.statement(body));
            if result.is_some() {
                this.emit(Op::FallOff);
            }
            this.kill_until(0);
            this.bind(end);
        });
        if function.has_attribute("noreturn") || function.has_qualifier("Noreturn") {
            self.site = self.code.functions[index as usize].site;
            self.stop(FindingKind::FalseAssumption, "this function returns, though it is declared `noreturn`");
        }
        self.emit(Op::Return);
        self.registers.forget_temporaries();
    }

    pub(super) fn return_from(&mut self, node: Node<'a>) -> Option<()> {
        let function = self.body.function?;
        match (node.child(Role::Value), self.functions[&function.id()].result) {
            (Some(value), Some(result)) => {
                let given = self.value_as(value, function.result_type())?;
                self.at(value, |this| this.pass(result, function.result_type(), given))?;
            }
            (Some(value), None) => self.discard(value),
            (None, Some(_)) => self.emit(Op::FallOff),
            (None, None) => {}
        }
        self.exit(self.body.exit?);
        Some(())
    }

    /// Hands a value to or from a function.
    fn pass(&mut self, home: Home, ty: &Type, value: LoweredValue) -> Option<()> {
        let is_scalar = ty.vector().is_none();
        if let Home::Memory(object) = home {
            self.emit(Op::Declare { object, image: None });
        }
        match (self.home_place(home, ty, None)?, value.first().filter(|_| is_scalar)) {
            (Place::Registers { lanes, .. }, Some(from)) if lanes.len() == 1 => {
                self.code.assigned.push(lanes[0]);
                self.emit(Op::Pass { to: lanes[0], from });
            }
            (place, checked) => {
                if let Some(from) = checked {
                    self.compute(|to| Op::Pass { to, from });
                }
                self.initialise(place, ty, value)?;
            }
        }
        Some(())
    }

    pub(super) fn call_function(&mut self, call: Node<'a>, function: Node<'a>) -> Option<LoweredValue> {
        let nodes = call.arguments().collect::<Vec<_>>();
        let parameters = function.parameters();
        if nodes.len() != parameters.len() {
            return None;
        }
        let arguments = self.unsequenced(&nodes, |this, index| {
            let value = this.value_as(nodes[index], parameters[index].ty())?;
            this.settled(value, nodes[index])
        });
        let arguments: Vec<LoweredValue> = arguments.into_iter().collect::<Option<_>>()?;
        if self.style.probes {
            self.probe_arguments(&parameters, &arguments);
        }
        let is_used = self.is_used(call);
        let result = self.invoke(function, arguments, is_used)?;
        let Some(result) = result.filter(|_| is_used) else { return Some(LoweredValue::Void) };
        // The next call overwrites the function's own result.
        let place = self.home_place(result, call.ty(), None)?;
        match self.read(&place, call.ty())? {
            value @ LoweredValue::Record(_) => {
                let copy = self.scratch(call)?;
                self.initialise(Place::Memory(copy), call.ty(), value)
            }
            value => Some(self.snapshot(value)),
        }
    }

    fn probe_arguments(&mut self, parameters: &[Node<'a>], arguments: &[LoweredValue]) {
        for (&parameter, argument) in parameters.iter().zip(arguments).filter(|(_, value)| value.first().is_some()) {
            let first = self.gathered(&argument.registers());
            self.at(parameter, |this| this.emit(Op::ProbeArgument(first)));
        }
    }

    /// Gives where the result is.
    fn invoke(&mut self, function: Node<'a>, arguments: Vec<LoweredValue>, is_used: bool) -> Option<Option<Home>> {
        let Interface { entry, index, result } = self.interface(function)?;
        let call = self.program.node(self.site.0 as usize);
        let places = call.arguments().chain(std::iter::repeat(call));
        for ((parameter, value), place) in function.parameters().into_iter().zip(arguments).zip(places) {
            if let Some(variable) = parameter.declared_symbol().filter(|variable: &Symbol| variable.is_variable()) {
                let home = self.variable(variable)?;
                self.at(place, |this| this.pass(home, variable.ty(), value))?;
            }
        }
        self.emit(Op::Call { target: entry.0, function: index, is_used });
        Some(result)
    }
}
