//! Statements.

use super::{Label, LoweredValue, Lowering};
use crate::interpreter::code::{Binary, ObjectId, Op, Reg, RegionId, SwitchTable, ZERO};
use crate::syntax::{Kind, Node, Role, Scalar, Symbol, Type};

/// Somewhere that `break` or `continue` leads.
#[derive(Clone, Copy)]
pub(super) struct JumpTarget {
    pub label: Label,
    pub region: RegionId,
    /// The innermost object that is still alive there.
    pub live: ObjectId,
}

impl<'a> Lowering<'a> {
    pub(super) fn statement(&mut self, node: Node<'a>) {
        self.full_expression(|this| this.or_stop(node, |this| this.try_statement(node)));
    }

    /// A branch or the body of a loop is a block, even without braces (C99 6.8.4p3).
    fn substatement(&mut self, node: Node<'a>) {
        self.scoped(node, |this| this.statement(node));
    }

    fn try_statement(&mut self, node: Node<'a>) -> Option<()> {
        if self.style.probes && node.is_statement() {
            self.emit(Op::Probe(ZERO));
        }
        self.check_obstacle(node);
        match node.kind() {
            Kind::Typedef => {}
            Kind::Declaration => self.declaration(node),
            Kind::Evaluate => node.child(Role::Value).into_iter().for_each(|value| self.evaluate(value)),
            Kind::Block => self.block(node, Self::statement),
            Kind::If => self.scoped(node, |this| this.in_region(None, |this| this.if_else(node)))?,
            Kind::While | Kind::Do | Kind::For => self.scoped(node, |this| this.repeat(node))?,
            Kind::Switch => self.scoped(node, |this| this.in_region(None, |this| this.switch(node)))?,
            Kind::Case => self.case(node)?,
            Kind::Break => self.exit(*self.body.breaks.last()?),
            Kind::Continue => self.exit(*self.body.continues.last()?),
            Kind::Return => self.return_from(node)?,
            Kind::Goto => self.goto(node)?,
            Kind::Asm => self.assembly(node)?,
            Kind::Labelled | Kind::Attributed => {
                if node.kind() == Kind::Labelled {
                    let label = self.label_of(node);
                    self.bind(label);
                }
                node.children_as(Role::Body)
                    .filter(|body| body.kind() != Kind::Attribute)
                    .for_each(|body| self.statement(body));
            }
            _ if node.is_expression() => self.discard(node),
            _ => return None,
        }
        Some(())
    }

    fn evaluate(&mut self, node: Node<'a>) {
        if node.kind() == Kind::Asm { self.statement(node) } else { self.discard(node) }
    }

    /// Ends the objects that `work` declares, after it.
    fn scoped<T>(&mut self, node: Node<'a>, work: impl FnOnce(&mut Self) -> T) -> T {
        let live = self.body.live;
        self.body.scopes.push((node, live));
        let result = work(self);
        self.kill_until(live);
        self.body.scopes.pop();
        self.body.live = live;
        result
    }

    pub(super) fn block(&mut self, node: Node<'a>, mut each: impl FnMut(&mut Self, Node<'a>)) {
        if self.effects_of(node).has_label {
            self.unset_variables_of(node);
        }
        self.scoped(node, |this| this.sequence(&node.children().collect::<Vec<_>>(), &mut each));
    }

    fn sequence(&mut self, mut statements: &[Node<'a>], each: &mut impl FnMut(&mut Self, Node<'a>)) {
        while let Some(&first) = statements.first() {
            let length = self.loop_of_gotos(statements);
            match length {
                None => each(self, first),
                Some(length) => {
                    let counter = self.compute(|to| Op::Move { to, from: ZERO });
                    self.body.rounds.insert(first.id(), counter);
                    self.in_region(Some(counter), |this| {
                        each(this, first);
                        this.at(first, |this| this.sequence(&statements[1..length], each));
                    });
                }
            }
            statements = &statements[length.unwrap_or(1)..];
        }
    }

    /// How many of these statements make a loop by going back to the first, if work-items meet in it and it has no
    /// other way in.
    fn loop_of_gotos(&mut self, statements: &[Node<'a>]) -> Option<usize> {
        let gotos =
            |labelled: Node<'a>| labelled.child(Role::Label).and_then(Node::symbol).into_iter().flat_map(Symbol::uses);
        let first = statements[0];
        (first.kind() == Kind::Labelled && self.effects_of(first.parent()).meets && !self.is_exhausted())
            .then_some(())?;
        let last = gotos(first).last()?;
        let inside = &statements[..statements.partition_point(|statement| statement.id() <= last.id())];
        let end = inside.last().filter(|end| end.contains(last))?.subtree().next_back()?.id();
        self.work += end - first.id();
        let mut entries = inside.iter().flat_map(|statement| statement.all(Kind::Labelled)).flat_map(gotos);
        let has_case = inside.iter().any(|statement| statement.kind() == Kind::Case);
        (!has_case && entries.all(|goto| (first.id()..=end).contains(&goto.id()))).then_some(inside.len())
    }

    fn count_round(&mut self, counter: Option<Reg>) {
        if let Some(counter) = counter {
            let right = self.constant(1);
            self.emit(Op::Add(Binary { to: counter, left: counter, right, scalar: Scalar::Ulong }));
        }
    }

    pub(super) fn statement_expression(&mut self, node: Node<'a>) -> Option<LoweredValue> {
        let block = node.children().next()?;
        let ty = &node.ty().decayed();
        if *ty == Type::Void {
            self.statement(block);
            return Some(LoweredValue::Void);
        }
        let result = self.result_place(node)?;
        self.block(block, |this, mut statement| {
            let is_last = statement.next_sibling().is_none();
            while let Some(body) = statement.child(Role::Body).filter(|_| is_last && statement.kind() == Kind::Labelled)
            {
                let label = this.label_of(statement);
                this.bind(label);
                statement = body;
            }
            match statement.child(Role::Value) {
                Some(value) if is_last && statement.kind() == Kind::Evaluate => {
                    this.or_stop(value, |this| {
                        this.value_as(value, ty).and_then(|value| this.initialise(result.clone(), ty, value))
                    });
                }
                _ => this.statement(statement),
            }
        });
        self.read(&result, ty)
    }

    fn if_else(&mut self, node: Node<'a>) -> Option<()> {
        let condition = node.child(Role::Condition)?;
        let then = node.child(Role::Then)?;
        let mut end = self.label();
        self.branch(condition, false, end);
        self.substatement(then);
        if let Some(otherwise) = node.child(Role::Else) {
            let other = std::mem::replace(&mut end, self.label());
            self.jump(end);
            self.bind(other);
            self.substatement(otherwise);
        }
        self.bind(end);
        Some(())
    }

    pub(super) fn exit_at(&mut self, label: Label) -> JumpTarget {
        JumpTarget { label, region: self.region, live: self.body.live }
    }

    pub(super) fn exit(&mut self, exit: JumpTarget) {
        self.kill_until(exit.live);
        self.leave_for(exit.region);
        self.jump(exit.label);
    }

    /// The test comes last, so that a round takes one jump.
    fn repeat(&mut self, node: Node<'a>) -> Option<()> {
        let body = node.child(Role::Body)?;
        let [start, next, test, end] = [(); 4].map(|()| self.label());
        node.child(Role::Start).into_iter().for_each(|start| self.statement(start));
        let round = self.effects_of(node).meets.then(|| self.compute(|to| Op::Move { to, from: ZERO }));
        self.in_region(round, |this| {
            if node.kind() != Kind::Do {
                this.jump(test);
            }
            this.bind(start);
            this.count_round(round);
            let to_end = this.exit_at(end);
            let to_next = this.exit_at(next);
            this.body.breaks.push(to_end);
            this.body.continues.push(to_next);
            this.substatement(body);
            this.body.breaks.pop();
            this.body.continues.pop();
            this.bind(next);
            node.child(Role::Update).into_iter().for_each(|update| this.discard(update));
            this.bind(test);
            match node.child(Role::Condition) {
                Some(condition) => this.branch(condition, true, start),
                None => this.jump(start),
            }
            this.bind(end);
        });
        Some(())
    }

    fn switch(&mut self, node: Node<'a>) -> Option<()> {
        let condition = node.child(Role::Condition)?;
        let body = node.child(Role::Body)?;
        let end = self.label();
        let scalar = condition.ty().scalar().filter(|scalar| !scalar.is_float())?.max(Scalar::Int);
        let value = self.lanes_as(condition, scalar.into())?[0];
        let cases = body.children().filter(|child| child.kind() == Kind::Case);
        cases.flat_map(Node::children).try_for_each(|value| value.value().map(drop))?;
        self.unset_variables_of(body);
        let table = self.code.switches.len();
        let to_end = self.exit_at(end);
        self.code.switches.push(SwitchTable { cases: Vec::new(), default: end.0, scalar });
        self.at(condition, |this| this.emit(Op::Switch { value, table: table as u32 }));
        self.body.switches.push(table);
        self.body.breaks.push(to_end);
        self.statement(body);
        self.body.breaks.pop();
        self.body.switches.pop();
        self.code.switches[table].cases.sort_unstable();
        self.bind(end);
        Some(())
    }

    fn case(&mut self, node: Node) -> Option<()> {
        let label = self.label();
        self.bind(label);
        let table = &mut self.code.switches[*self.body.switches.last()?];
        let values: Vec<i128> =
            node.children().map(|value| Some(table.scalar.wrap(value.value()?))).collect::<Option<_>>()?;
        match values.first().zip(values.last()) {
            Some((&first, &last)) => table.cases.push((first, last, label.0)),
            None => table.default = label.0,
        }
        Some(())
    }

    fn label_of(&mut self, labelled: Node) -> Label {
        self.body.labels.get(&labelled.id()).copied().unwrap_or_else(|| {
            let label = self.label();
            self.body.labels.insert(labelled.id(), label);
            label
        })
    }

    fn goto(&mut self, node: Node<'a>) -> Option<()> {
        let target = node.child(Role::Label)?.symbol()?.definition()?;
        let kept = self.body.scopes.partition_point(|(scope, _)| scope.contains(target));
        self.kill_until(self.body.scopes.get(kept).map_or(self.body.live, |(_, live)| *live));
        self.count_round(self.body.rounds.get(&target.id()).copied());
        for entered in target.ancestors().take_while(|outer| !outer.contains(node)) {
            self.unset_variables_of(entered);
        }
        let label = self.label_of(target);
        self.leave_for(self.body.exit?.region);
        self.jump(label);
        Some(())
    }

    /// Assembly that only yields values leaves them unknown. Any other may do anything.
    fn assembly(&mut self, node: Node<'a>) -> Option<()> {
        let is_plain = node.children().all(|operand| !operand.is_expression() || operand.ty().number().is_some());
        node.child(Role::Left).filter(|_| is_plain && !node.tokens().any(|token| token == "\"memory\""))?;
        node.arguments().for_each(|input| self.discard(input));
        for output in node.children_as(Role::Left) {
            let place = self.place(output)?;
            let value = self.skip(output.ty().number()?);
            self.write(place, output.ty(), value)?;
        }
        Some(())
    }
}
