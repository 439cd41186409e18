//! The thing that is reduced, the edits that change it, and the order that says which of two is smaller.

mod edit;
mod origins;
mod size;

#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};
use std::hash::Hash;
use std::sync::{Arc, OnceLock};

pub(crate) use edit::{Addition, Change, Edit, Patch};
use origins::Origins;
pub(crate) use size::{Digest, Size};

use crate::launch::{Launch, Value};
use crate::syntax::{Kind, Language, Node, Program, Symbol, token};

/// A source text with its launch and options.
#[derive(Clone)]
pub(crate) struct Case {
    text: Arc<ParsedSource>,
    origins: Origins,
    pub launch: Launch,
}

struct ParsedSource {
    source: String,
    language: Language,
    program: OnceLock<Program>,
}

impl Case {
    pub fn new(source: String, language: Language, launch: Launch) -> Case {
        Case {
            text: Arc::new(ParsedSource { source, language, program: OnceLock::new() }),
            origins: Origins::Unknown,
            launch,
        }
    }

    /// Its tokens have no origins.
    pub fn with_source(&self, source: String) -> Case {
        Case::new(source, self.text.language, self.launch.clone())
    }

    pub fn with_launch(&self, launch: Launch) -> Case {
        Case { text: Arc::clone(&self.text), origins: self.origins.clone(), launch }
    }

    /// The cases that are edited from this one know which of its tokens theirs come from.
    pub fn into_original(self) -> Case {
        Case { origins: Origins::Own, ..self }
    }

    /// With origins that were saved.
    pub fn with_origins(self, origins: Vec<Option<u32>>) -> Case {
        Case { origins: Origins::Listed(origins.into()), ..self }
    }

    /// The original's token that this one comes from, each by its index in `Program::tokens`.
    pub fn origin(&self, token: usize) -> Option<usize> {
        self.origins.of(token)
    }

    pub fn origins(&self) -> impl Iterator<Item = Option<usize>> {
        (0..self.program().tokens().len()).map(|token| self.origin(token))
    }

    /// The same tokens in another text.
    fn respaced(&self, source: String) -> Case {
        Case { origins: self.origins.clone(), ..self.with_source(source) }
    }

    /// To be built, and not launched.
    pub fn without_call(&self) -> Case {
        self.with_launch(Launch { options: self.launch.options.clone(), call: None })
    }

    /// To be kept for long: a tree takes many times the memory of its text.
    pub fn without_tree(&self) -> Case {
        self.respaced(self.source().into())
    }

    pub fn source(&self) -> &str {
        &self.text.source
    }

    pub fn language(&self) -> Language {
        self.text.language
    }

    pub fn program(&self) -> &Program {
        self.text.program.get_or_init(|| Program::parse(&self.text.source, self.text.language))
    }

    /// The function that is launched.
    pub fn kernel(&self) -> Option<Node<'_>> {
        self.program().function(&self.launch.call.as_ref()?.kernel)
    }

    /// The name of the kernel's parameter, or `arg3` if it has none.
    pub fn argument_name(&self, arg: usize) -> String {
        let parameter = self.kernel().and_then(|kernel| kernel.parameters().get(arg)?.declared().next());
        parameter.map_or(format!("arg{arg}"), |parameter| parameter.name.text().into())
    }

    /// Whether the two have the same source and the same range.
    pub fn differs_only_in_data(&self, other: &Case) -> bool {
        let [range, other_range] = [self, other].map(|case| case.launch.call.as_ref().map(|call| &call.range));
        self.source() == other.source() && range == other_range
    }

    /// Laid out to be read, unless that would lose comments: a test script may depend on them.
    pub fn formatted(&self) -> Case {
        if token::comments(self.source()).next().is_some() {
            self.clone()
        } else {
            self.respaced(self.program().format())
        }
    }

    pub fn digest(&self) -> Digest {
        let mut hasher = size::Digester::default();
        token::tokens(self.source()).for_each(|token| token.text.hash(&mut hasher));
        token::comments(self.source()).for_each(|gap| self.source()[gap].trim().hash(&mut hasher));
        self.launch.hash(&mut hasher);
        hasher.digest()
    }

    /// Cheap however long the source is.
    pub fn launch_digest(&self) -> Digest {
        Digest::of(&self.launch)
    }

    /// Whether this case, edited from `earlier`, has no new flaw that is sure to stop it building.
    pub fn may_build_like(&self, earlier: &Case) -> bool {
        let now = self.program();
        let then = earlier.program();
        let strays = |program: &Program| {
            let is_jump = |node: &Node| matches!(node.kind(), Kind::Break | Kind::Continue | Kind::Case);
            program.nodes().filter(is_jump).filter(|jump| jump.jump_target().is_none()).count()
        };
        let mut were_declared: HashSet<&str> = then.symbols().map(Symbol::name).collect();
        for name in then.undeclared_names() {
            were_declared.remove(name);
        }
        // Where the tree is broken, it cannot tell.
        then.errors() > 0
            || (now.errors() == 0
                && (self.kernel().is_some() || earlier.kernel().is_none())
                && strays(now) <= strays(then)
                && now.undeclared_names().all(|name| !were_declared.contains(name)))
    }
}

/// What was seen when a case ran. Passes take these as guesses, for the oracle to judge.
#[derive(Clone, Default)]
pub(crate) struct Observations {
    /// The arguments in which the failure shows.
    pub suspects: Vec<usize>,
    /// For the first wrong value.
    pub value_trace: Option<ValueTrace>,
    /// Whether an access past a buffer's end would be noticed.
    pub bounds_are_checked: bool,
    /// The ids of the statements that never ran.
    pub never_ran: HashSet<usize>,
    /// The expressions that had one value every time, by id.
    pub values: HashMap<usize, Value>,
    /// For each parameter of a called function, by id, what the first calls gave it: a number's bytes, or the private
    /// memory from a pointer on. Anything else has no bytes.
    pub arguments: HashMap<usize, Vec<Vec<u8>>>,
}

/// All that a work-item computes until it stores one value.
#[derive(Clone, Default)]
pub(crate) struct ValueTrace {
    pub item: [usize; 3],
    /// Each scalar expression's id with its value, in the order in which they were computed.
    pub steps: Vec<(usize, Value)>,
    /// The same for the other work-items until then, whose values it may have read.
    pub others: Vec<(usize, Value)>,
}

/// How much a pass needs to have been observed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ObservationLevel {
    /// What the oracle knows already.
    Verdict,
    /// An instrumented run.
    Execution,
}
