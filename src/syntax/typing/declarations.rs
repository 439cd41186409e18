//! The types that specifiers and declarators name.

use super::{DEEPEST_TYPE, Typed};
use crate::syntax::attributes::Attribute;
use crate::syntax::declared::MAX_SPECIFIERS;
use crate::syntax::flaws::{CheckError, Checked, invalid, unsupported};
use crate::syntax::initialiser::Walk;
use crate::syntax::resolve::{Namespace, Resolver};
use crate::syntax::{Kind, Language, Node, Qualifiers, Role, Space, SymbolKind, Type};

const UNQUALIFIED: Qualifiers = Qualifiers {
    space: Space::Generic,
    is_const: false,
    is_volatile: false,
    is_restrict: false,
    may_alias: false,
    alignment: None,
};

/// What a bare `aligned` asks for.
const DEFAULT_ALIGNMENT: u32 = 16;

impl<'a> Resolver<'a> {
    pub(super) fn check_type(&mut self, node: Node<'a>) -> Checked<()> {
        let (ty, qualifiers) = match node.kind() {
            Kind::Builtin if node.tokens().any(|word| word == "__int128") => {
                return unsupported("`__int128` is not supported");
            }
            Kind::Record => {
                let tag = self.facts.symbol_at(node.child(Role::Tag).unwrap_or(node));
                let definition =
                    tag.and_then(|tag| self.facts.symbols[tag].definition).map(|id| node.program().node(id));
                let may_alias =
                    definition.is_some_and(|whole| whole.own_attributes().any(|one| one.name() == "may_alias"));
                (self.facts.ty(node).clone(), Qualifiers { may_alias, ..UNQUALIFIED })
            }
            Kind::Name if node.is_type_keyword() => return Ok(()),
            Kind::Builtin => (Type::from_words(node.tokens()), qualified(UNQUALIFIED, node.tokens())),
            Kind::Typeof => {
                let inner = node.children().next().ok_or(CheckError::Consequence)?;
                let mut qualifiers = self.facts.qualifiers[inner.id()].unwrap_or(UNQUALIFIED);
                if inner.is_expression() {
                    qualifiers.alignment = None;
                }
                (self.facts.ty(inner).clone(), qualifiers)
            }
            Kind::Name => match self.facts.symbol_at(node).map(|index| &self.facts.symbols[index]) {
                Some(symbol)
                    if symbol.kind != SymbolKind::Typedef && node.role() == Role::Type && !node.is_queried() =>
                {
                    return unsupported(format!("`{}` is not a type", node.text()));
                }
                Some(symbol) => {
                    // An attribute's argument may be a value as well as a type.
                    self.facts.values.extend(symbol.value.map(|value| (node.id(), value)));
                    (symbol.ty.clone(), symbol.qualifiers)
                }
                None if node.role() != Role::Type => return Ok(()),
                None => match Type::predefined(node.text()) {
                    Some(ty) => (ty, UNQUALIFIED),
                    None => return unsupported(format!("the type `{}` is not known", node.text())),
                },
            },
            // A named parameter was typed with its declarator.
            _ => match node.declared().next() {
                Some(declared) => (self.facts.ty(declared.name).clone(), UNQUALIFIED),
                None => self.declared_type(node, node.child(Role::Declarator))?,
            },
        };
        self.facts.types[node.id()] = ty;
        self.facts.qualifiers[node.id()] = Some(qualifiers);
        Ok(())
    }

    /// A name has its type once its whole declarator has been read, and before its initial value is.
    pub(super) fn finish_declarator(&mut self, declarator: Node<'a>) {
        let parent = declarator.parent();
        if declarator.kind() == Kind::Initialised || (parent.is_declarator() && parent.kind() != Kind::Initialised) {
            return;
        }
        let declaration = if parent.kind() == Kind::Initialised { parent.parent() } else { parent };
        let Some(name) = declarator.declarator_chain().last().filter(|_| declaration.kind() != Kind::Enumerator) else {
            return;
        };
        let Some(index) = self.facts.symbol_at(name).filter(|_| !declaration.declares_labels()) else { return };
        let checked = self.declared_type(declaration, Some(declarator));
        let (mut ty, mut qualifiers) = self.report(name, checked).unwrap_or((Type::Unknown, UNQUALIFIED));
        let symbol = &mut self.facts.symbols[index];
        if symbol.kind == SymbolKind::Variable {
            symbol.is_static = qualifiers.space == Space::Constant
                || (qualifiers.space != Space::Local && (symbol.depth == 0 || declaration.has_qualifier("static")));
        }
        if symbol.kind != SymbolKind::Typedef && qualifiers.space == Space::Generic {
            qualifiers.space = if symbol.is_static { Space::Global } else { Space::Private };
        }
        if matches!((&ty, &symbol.ty), (Type::Array(_, None), Type::Array(..))) {
            ty = symbol.ty.clone();
        }
        symbol.ty = ty.clone();
        symbol.qualifiers = qualifiers;
        let kind = symbol.kind;
        self.facts.types[name.id()] = ty;
        match kind {
            SymbolKind::Function => self.declare_function(index, name),
            SymbolKind::Variable if !declaration.has_qualifier("extern") => {
                let checked = self.check_complete(self.facts.ty(name));
                self.report(name, checked);
            }
            _ => {}
        }
    }

    fn check_complete(&self, ty: &Type) -> Checked<()> {
        match ty {
            Type::Void => invalid("a variable cannot be `void`"),
            Type::Record(index) if !self.facts.records.contains_key(index) && self.around.function.is_some() => {
                invalid("this struct or union is not defined")
            }
            _ => Ok(()),
        }
    }

    fn declared_type(&self, declaration: Node<'a>, declarator: Option<Node<'a>>) -> Checked<(Type, Qualifiers)> {
        if declaration.specifiers().count() > MAX_SPECIFIERS {
            return unsupported(format!("a declaration may have at most {MAX_SPECIFIERS} qualifiers and attributes"));
        }
        let specifier = declaration.child(Role::Type).ok_or(CheckError::Consequence)?;
        let mut ty = self.facts.ty(specifier).clone();
        let mut qualifiers = self.facts.qualifiers[specifier.id()].unwrap_or(UNQUALIFIED);
        qualifiers = qualified(qualifiers, qualifier_words(declaration));
        let is_parameter = declaration.kind() == Kind::Parameter;
        let before = specifier.token_range().start.checked_sub(1).map(|at| &declaration.program.tokens[at]);
        if is_parameter && before.is_some_and(|span| &declaration.program.source[span.clone()] == "pipe") {
            return unsupported("pipes are not supported");
        }
        for attribute in declaration.attributes_for(declarator) {
            if matches!(attribute.name(), "ext_vector_type" | "vector_size") {
                ty = self.custom_vector(&ty, attribute)?;
            }
        }
        let layers = || declarator.into_iter().flat_map(Node::declarator_chain);
        if ty.layers().count() + layers().count() > DEEPEST_TYPE {
            return unsupported(format!("a type may have at most {DEEPEST_TYPE} levels"));
        }
        for layer in layers() {
            match layer.kind() {
                Kind::PointerTo if layer.operator() == "^" => return unsupported("blocks are not supported"),
                Kind::PointerTo => {
                    ty = Type::Pointer(ty.into(), qualifiers);
                    qualifiers = qualified(UNQUALIFIED, qualifier_words(layer));
                }
                Kind::ArrayOf => ty = Type::Array(ty.into(), self.array_length(layer, is_parameter)?),
                Kind::FunctionOf => {
                    ty = Type::Function(ty.into());
                    qualifiers = UNQUALIFIED;
                }
                _ => {}
            }
        }
        if let (true, Type::Array(element, _)) = (is_parameter, &ty) {
            let brackets = layers().filter(|layer| layer.kind() == Kind::ArrayOf).last();
            let words = brackets.into_iter().flat_map(Node::children).filter(|word| word.kind() == Kind::Qualifier);
            return Ok((
                Type::Pointer(element.clone(), qualifiers),
                qualified(UNQUALIFIED, words.map(Node::qualifier_word)),
            ));
        }
        let mut attributes = declaration.attributes_for(declarator);
        qualifiers.may_alias |= declaration.kind() == Kind::Typedef && attributes.any(|one| one.name() == "may_alias");
        // A field's alignment is settled with its record's.
        if declaration.kind() != Kind::Field
            && let Some(bytes) = self.requested_alignment(declaration.attributes_for(declarator))?
        {
            qualifiers.alignment = (Some(bytes as usize) != self.facts.align_of(&ty)).then_some(bytes);
        }
        Ok((ty, qualifiers))
    }

    fn array_length(&self, layer: Node<'a>, is_parameter: bool) -> Checked<Option<usize>> {
        let Some(size) = layer.child(Role::Size) else { return Ok(None) };
        match self.facts.value(size).map(usize::try_from) {
            Some(Ok(length)) => Ok(Some(length)),
            Some(Err(_)) => invalid("the length of this array is negative"),
            // C has arrays of variable length.
            None if is_parameter || layer.program().language() == Language::C => Ok(None),
            None if *self.facts.ty(size) == Type::Unknown => Ok(None),
            None => unsupported("the length of this array is not known to be a constant"),
        }
    }

    fn custom_vector(&self, element: &Type, attribute: Attribute) -> Checked<Type> {
        let (Type::Number(number), Some(count)) = (element, attribute.arguments().next()) else {
            return unsupported("this vector type is not supported");
        };
        let unit = if attribute.name() == "vector_size" { number.size() as i128 } else { 1 };
        match self.facts.value(count).map(|count| count / unit) {
            Some(lanes @ (2 | 3 | 4 | 8 | 16)) => Ok(Type::Number(number.with_lanes(lanes as usize))),
            _ => unsupported("a vector must have 2, 3, 4, 8 or 16 components"),
        }
    }

    /// The greatest alignment that these attributes ask for.
    pub(super) fn requested_alignment(&self, attributes: impl Iterator<Item = Attribute<'a>>) -> Checked<Option<u32>> {
        let mut greatest = None;
        for attribute in attributes.filter(|attribute| matches!(attribute.name(), "aligned" | "Alignas")) {
            let bytes = attribute.arguments().next().map_or(Some(DEFAULT_ALIGNMENT), |argument| {
                let of_type = || self.alignment_of(argument).filter(|_| attribute.name() == "Alignas");
                self.facts.value(argument).or_else(|| Some(of_type()? as i128))?.try_into().ok()
            });
            match bytes {
                Some(bytes) if bytes.is_power_of_two() => greatest = greatest.max(Some(bytes)),
                _ => return unsupported("this alignment is not known to be a power of two"),
            }
        }
        Ok(greatest)
    }

    pub(super) fn check_initialised(&mut self, declarator: Node<'a>) -> Checked<()> {
        let (Some(index), Some(value)) = (self.initialised(declarator), declarator.child(Role::Value)) else {
            return Ok(());
        };
        if declarator.parent().child(Role::Type).is_some_and(|ty| ty.text() == "__auto_type") {
            self.facts.symbols[index].ty = self.facts.decayed_type(value);
        }
        let ty = self.initialise(self.facts.symbols[index].ty.clone(), value);
        let inner = if value.kind() == Kind::List { value.children().next() } else { Some(value) };
        let constant = inner.and_then(|inner| self.facts.value(inner));
        let variable = &mut self.facts.symbols[index];
        let Qualifiers { space, is_const, is_volatile, .. } = variable.qualifiers;
        if (is_const || space == Space::Constant) && !is_volatile && ty.is_integer() {
            variable.value = constant.zip(ty.scalar()).map(|(value, scalar)| match ty {
                Type::Bool => (value != 0).into(),
                _ => scalar.wrap(value),
            });
        }
        variable.ty = ty.clone();
        if let Some(name) = declarator.declarator_chain().last() {
            self.facts.types[name.id()] = ty;
        }
        Ok(())
    }

    /// Checks an initial value, and gives the type with its length completed.
    pub(super) fn initialise(&mut self, ty: Type, value: Node<'a>) -> Type {
        let mut walk = Walk::new(&self.facts, |record, name| self.find((Namespace::Members(record), name.text())));
        let outcome = walk.run(value, &ty);
        let Walk { leaves, designators, length, .. } = walk;
        for (record, name) in designators {
            self.select(record, name);
        }
        for leaf in leaves {
            let checked = self.check_initial_value(leaf.value, &leaf.ty);
            self.report(leaf.value, checked);
        }
        match (outcome, ty) {
            (Ok(()), Type::Array(element, None)) => Type::Array(element, Some(length)),
            (Ok(()), ty) => ty,
            (Err((item, problem)), ty) => {
                self.report::<()>(item, Err(problem));
                ty
            }
        }
    }

    pub(super) fn compound_literal(&mut self, node: Node<'a>) -> Checked<Typed> {
        let (named, ty) = self.typed_child(node, Role::Type)?;
        let ty = self.initialise(ty.clone(), node.child(Role::Value).ok_or(CheckError::Consequence)?);
        let mut qualifiers = self.facts.qualifiers[named.id()].unwrap_or(UNQUALIFIED);
        if qualifiers.space == Space::Generic {
            qualifiers.space = if self.around.function.is_some() { Space::Private } else { Space::Global };
        }
        Ok(Typed(ty, Some(qualifiers)))
    }
}

fn qualifier_words<'a>(node: Node<'a>) -> impl Iterator<Item = &'a str> {
    node.specifiers().filter(|child| child.kind() == Kind::Qualifier).map(Node::qualifier_word)
}

fn qualified<'a>(mut qualifiers: Qualifiers, words: impl Iterator<Item = &'a str>) -> Qualifiers {
    for word in words {
        match word.trim_matches('_') {
            "const" => qualifiers.is_const = true,
            "volatile" => qualifiers.is_volatile = true,
            "restrict" => qualifiers.is_restrict = true,
            word => qualifiers.space = Space::named(word).unwrap_or(qualifiers.space),
        }
    }
    qualifiers
}
