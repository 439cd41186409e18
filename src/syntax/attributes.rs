//! Reading GNU attributes.

use super::{Declared, Kind, Node, Role, Symbol, SymbolKind};

/// The attributes that are honoured, or that cannot change what a valid program computes.
const UNDERSTOOD: &str = "aligned Alignas packed ext_vector_type vector_size overloadable const pure \
    reqd_work_group_size intel_reqd_sub_group_size work_group_size_hint vec_type_hint intel_vec_len_hint opencl_unroll_hint nosvm \
    always_inline noinline inline gnu_inline flatten artificial unused used maybe_unused deprecated nothrow noreturn \
    convergent noconvergent noduplicate nodebug optnone optimize hot cold leaf fallthrough may_alias nonnull format \
    warn_unused_result visibility weak annotate noescape internal_linkage minsize nomerge \
    amdgpu_flat_work_group_size amdgpu_waves_per_eu amdgpu_num_sgpr amdgpu_num_vgpr max_work_group_size \
    max_constant_size intel_reqd_workgroup_walk_order num_simd_work_items num_compute_units max_global_work_dim \
    xcl_pipeline_loop xcl_pipeline_workitems xcl_array_partition xcl_dataflow";

/// One attribute in an `__attribute__((...))`, by the node of its name.
#[derive(Clone, Copy)]
pub(super) struct Attribute<'a>(pub Node<'a>);

impl<'a> Attribute<'a> {
    pub fn name(self) -> &'a str {
        self.0.text().trim_matches('_')
    }

    pub fn arguments(self) -> impl Iterator<Item = Node<'a>> {
        std::iter::successors(self.0.next_sibling(), |node| node.next_sibling())
            .take_while(|node| node.role() == Role::Argument)
    }

    pub fn is_understood(self) -> bool {
        is_understood_attribute(self.name())
    }
}

pub(crate) fn is_understood_attribute(name: &str) -> bool {
    UNDERSTOOD.split_ascii_whitespace().any(|known| known == name)
}

impl<'a> Node<'a> {
    /// Whether an attribute or a pragma stands just before this loop.
    pub fn has_loop_hint(self) -> bool {
        let program = self.program();
        let previous = self.token_range().start.checked_sub(1).map_or(0, |token| program.tokens()[token].end);
        self.parent().kind() == Kind::Attributed || program.source()[previous..self.span().start].contains('#')
    }

    /// The attributes in an `Attribute` node.
    pub(super) fn listed_attributes(self) -> impl Iterator<Item = Attribute<'a>> + Clone {
        self.children_as(Role::Item).filter(|name| name.kind() == Kind::Name).map(Attribute)
    }

    /// The attributes among this node's children.
    pub(super) fn own_attributes(self) -> impl Iterator<Item = Attribute<'a>> + Clone {
        attributes_among(self.children())
    }

    /// The attributes that hold for one declarator of this declaration.
    pub(super) fn attributes_for(self, declarator: Option<Node<'a>>) -> impl Iterator<Item = Attribute<'a>> {
        let layers = declarator.into_iter().flat_map(Node::declarator_chain);
        attributes_among(self.specifiers()).chain(layers.flat_map(Node::own_attributes))
    }

    /// This definition of a function, and its prototypes. Those of an overloaded one are not told from the others'.
    pub fn with_prototypes(self) -> impl Iterator<Item = Declared<'a>> {
        let function =
            self.declared_symbol().filter(|symbol| symbol.kind() == SymbolKind::Function && !symbol.is_overloaded());
        self.declared().chain(function.into_iter().flat_map(Symbol::declarations))
    }

    /// The arguments of an attribute of this function or declaration, or of a prototype of it.
    pub fn attribute_values(self, name: &str) -> Option<Vec<i128>> {
        self.with_prototypes().find_map(|declared| declared.attribute(name))?.arguments().map(Node::value).collect()
    }

    pub fn has_attribute(self, name: &str) -> bool {
        self.with_prototypes().any(|declared| declared.attribute(name).is_some())
    }

    /// Whether this function promises that its parameter at `index` is never null.
    pub fn promises_non_null(self, index: usize) -> bool {
        self.with_prototypes().any(|declared| {
            let attributes = declared.declaration.attributes_for(Some(declared.declarator));
            let covers = |attribute: Attribute| {
                let mut listed = attribute.arguments().peekable();
                listed.peek().is_none() || listed.any(|position| position.value() == Some(index as i128 + 1))
            };
            let says_so = |parameter: &Node| {
                parameter.tokens().any(|token| matches!(token.trim_matches('_'), "nonnull" | "Nonnull"))
            };
            attributes.filter(|attribute| attribute.name() == "nonnull").any(covers)
                || declared.declaration.parameters().get(index).is_some_and(says_so)
        })
    }
}

fn attributes_among<'a>(nodes: impl Iterator<Item = Node<'a>> + Clone) -> impl Iterator<Item = Attribute<'a>> + Clone {
    nodes.filter(|node| node.kind() == Kind::Attribute).flat_map(Node::listed_attributes)
}

impl<'a> Declared<'a> {
    pub(super) fn attribute(self, name: &str) -> Option<Attribute<'a>> {
        self.declaration.attributes_for(Some(self.declarator)).find(|attribute| attribute.name() == name)
    }
}
