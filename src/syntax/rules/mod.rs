//! What OpenCL C forbids of a program that has types: the specification's restrictions, for one version of it.
//!
//! Drivers differ in what they let pass, so code that builds on one may rightly be rejected by another. The type checker
//! is as lax as the laxest, so that such code can still be run. These rules are held against it afterwards.

mod declarations;
mod expressions;
mod opaque_types;
mod pointers;
mod specifiers;

#[cfg(test)]
mod tests;

use super::{Flaw, Node, Program, token};

/// The language that a program is held to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Dialect {
    pub version: (u32, u32),
    pub has_generic_space: bool,
    /// Whether a variable that lasts as long as the program may be `global`.
    pub has_global_variables: bool,
    /// Whether `0.5` is a `double`, and not a `float`.
    pub has_double_literals: bool,
}

/// What the rules know of a program.
#[derive(Clone, Copy)]
struct Rules {
    dialect: Dialect,
    /// Whether `half` is a type of values, and not only one to point to.
    has_half_values: bool,
    /// GNU's vectors convert by their bits, and types do not tell them from OpenCL's own.
    has_gnu_vectors: bool,
}

/// A rule is a function from a node to what is wrong with it, if anything is.
type Violation = Option<String>;

fn forbid(is_broken: bool, message: &str) -> Violation {
    is_broken.then(|| message.into())
}

impl Program {
    /// Those that a pragma enables.
    pub fn enabled_extensions(&self) -> impl Iterator<Item = &str> {
        self.directives.iter().filter_map(|span| {
            let words: Vec<&str> =
                token::directive_tokens(&self.source[span.clone()]).map(|token| token.text).collect();
            if let ["pragma", "OPENCL", "EXTENSION", name, ":", "enable"] = words[..] { Some(name) } else { None }
        })
    }

    /// In source order.
    pub fn violations(&self, dialect: Dialect) -> Vec<Flaw<'_>> {
        let rules = Rules {
            dialect,
            has_half_values: dialect.version >= (3, 0) || self.enabled_extensions().any(|name| name == "cl_khr_fp16"),
            has_gnu_vectors: self.source.contains("vector_size"),
        };
        let mut found = Vec::new();
        for item in self.root().children() {
            let result = item.result_type();
            for node in item.subtree() {
                let mut add = |node: Node, violation: Violation| {
                    found.extend(violation.map(|message| Flaw {
                        node: self.node(node.id()),
                        message,
                        is_invalid: true,
                    }))
                };
                add(
                    node,
                    rules
                        .specifier(node)
                        .or_else(|| rules.declaration(node))
                        .or_else(|| rules.expression(node, result)),
                );
                node.visit_conversions(result, |value, to| add(value, rules.conversion(value, to)));
            }
        }
        found
    }
}

impl Rules {
    fn is_before(self, version: (u32, u32)) -> bool {
        self.dialect.version < version
    }

    /// The message for something that came with OpenCL C 2.0, and is optional in 3.0.
    fn needs_newer(self, what: &str) -> String {
        match self.dialect.version {
            (major @ ..2, minor) => {
                format!("{what} is not part of OpenCL C {major}.{minor}; build with -cl-std=CL2.0 or -cl-std=CL3.0")
            }
            _ => format!("{what} is optional in OpenCL C 3.0, and the device does not offer it"),
        }
    }
}
