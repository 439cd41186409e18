//! What a kernel's parameters ask of a launch.

use super::{Arg, Element};
use crate::syntax::{Kind, Node, Number, Space, Symbol, Type};

pub(crate) struct Parameter<'a> {
    pub node: Node<'a>,
    pub name: &'a str,
    pub wants: ExpectedArg<'a>,
}

/// An element of `None` is a type whose layout is not known, such as `void`.
pub(crate) enum ExpectedArg<'a> {
    Buffer(Option<Element>),
    Local(Option<Element>),
    Value(Option<Element>),
    /// With its shape, such as `2d`.
    Image(&'a str),
    Sampler,
    /// Something that clreduce cannot supply.
    Unsupported(&'static str),
}

impl<'a> Parameter<'a> {
    pub fn symbol(&self) -> Option<Symbol<'a>> {
        self.node.declared_symbol()
    }

    /// As the source declares it, on one line.
    pub fn declaration(&self) -> String {
        self.node.text().split_whitespace().collect::<Vec<_>>().join(" ")
    }

    /// Its table in a launch file, under a comment that names it.
    pub(super) fn table(&self, keys: &str) -> String {
        let declaration: String = self.declaration().chars().filter(|c| !c.is_control()).collect();
        format!("\n[[arg]] # {declaration}\n{keys}")
    }

    /// Why `arg` cannot be passed here.
    fn misfit(&self, arg: &Arg) -> Option<String> {
        let wanted = match (&self.wants, arg) {
            (ExpectedArg::Buffer(_), Arg::Null)
            | (ExpectedArg::Local(_), Arg::Local(_))
            | (ExpectedArg::Sampler, Arg::Sampler(_)) => {
                return None;
            }
            (ExpectedArg::Buffer(_), Arg::Memory(memory)) if memory.image.is_none() => return None,
            (ExpectedArg::Image(shape), Arg::Memory(memory))
                if memory.image.as_ref().is_some_and(|image| image.shape().name == *shape) =>
            {
                return None;
            }
            (ExpectedArg::Value(None), _) => return None,
            (ExpectedArg::Value(Some(element)), Arg::Value(data)) if is_compatible(element, &data.element) => {
                return None;
            }
            (ExpectedArg::Unsupported(what), _) => return Some(format!("{what} are not supported")),
            (ExpectedArg::Buffer(_), _) => "`buffer`".into(),
            (ExpectedArg::Local(_), _) => "`local = BYTES`".into(),
            (ExpectedArg::Sampler, _) => "`sampler`".into(),
            (ExpectedArg::Image(shape), _) => format!("`image = \"{shape}\"`"),
            (ExpectedArg::Value(Some(element)), _) => {
                format!("`scalar = \"{}\"`, of {} bytes", element.name(), element.size())
            }
        };
        Some(format!("it needs {wanted}"))
    }
}

/// Each buffer whose elements are not what its parameter points to, with its index. Such a launch runs, on other values.
pub(crate) fn reinterpreted(kernel: Node, args: &[Arg]) -> Vec<(usize, String)> {
    let check = |(index, (parameter, arg)): (usize, (Parameter, &Arg))| {
        let ExpectedArg::Buffer(Some(Element::Number(wanted))) = parameter.wants else { return None };
        let data = arg.data().filter(|data| data.bytes.iter().any(|&byte| byte != 0))?;
        // Bytes are how data of any type is given, and how it is read.
        let given = data.element.number().filter(|given| given.scalar.size() > 1 && wanted.scalar.size() > 1)?;
        let kind = |number: Number| (number.scalar.is_float(), number.scalar.size());
        let declaration = parameter.declaration();
        let why = format!("argument {index} is a buffer of {given}, whose bytes `{declaration}` reads as {wanted}");
        (kind(given) != kind(wanted)).then_some((index, why))
    };
    parameters(kernel).into_iter().zip(args).enumerate().filter_map(check).collect()
}

fn is_compatible(wanted: &Element, given: &Element) -> bool {
    let is_struct = wanted.number().is_none() || given.number().is_none();
    wanted.size() == given.size() && (is_struct || wanted.has_floats() == given.has_floats())
}

pub(crate) fn parameters(kernel: Node<'_>) -> Vec<Parameter<'_>> {
    kernel.parameters().into_iter().map(parameter).collect()
}

fn parameter(node: Node<'_>) -> Parameter<'_> {
    let element = |ty: &Type| node.program().layout(ty).map(|layout| Element::from_layout(&layout));
    let wants = match node.ty() {
        _ if node.tokens().take(3).any(|token| token == "pipe")
            && node.token_count() > 2
            && !node.ty().is_pointer() =>
        {
            ExpectedArg::Unsupported("pipes")
        }
        Type::Pointer(to, _) if to.is_pointer() => {
            ExpectedArg::Unsupported("pointers to pointers (shared virtual memory)")
        }
        Type::Pointer(to, qualifiers) if qualifiers.space == Space::Local => ExpectedArg::Local(element(to)),
        Type::Pointer(to, _) => ExpectedArg::Buffer(element(to)),
        Type::Opaque(name) => match name.strip_prefix("image").and_then(|rest| rest.strip_suffix("_t")) {
            Some(shape) if shape.contains("msaa") => ExpectedArg::Unsupported("multi-sample images"),
            Some(shape) => ExpectedArg::Image(shape.trim_end_matches("_depth")),
            None if &**name == "sampler_t" => ExpectedArg::Sampler,
            None => ExpectedArg::Unsupported("device-side queues and events"),
        },
        ty => ExpectedArg::Value(element(ty)),
    };
    Parameter { node, name: node.declared().next().map_or("", |declared| declared.name.text()), wants }
}

/// Why a kernel cannot be launched by clreduce at all.
pub(crate) fn unsupported(kernel: Node) -> Option<String> {
    let in_parameter = parameters(kernel).into_iter().find_map(|parameter| match parameter.wants {
        ExpectedArg::Unsupported(what) => Some(format!("`{}`: {what} are not supported", parameter.declaration())),
        _ => None,
    });
    let enqueues = kernel.all(Kind::Name).any(|name| name.text() == "enqueue_kernel");
    in_parameter.or(enqueues.then(|| "`enqueue_kernel`: device-side enqueue is not supported".into()))
}

/// The first argument that does not fit its parameter, and why.
pub(crate) fn first_misfit(kernel: Node, args: &[Arg]) -> Option<(usize, String)> {
    let parameters = parameters(kernel);
    for (index, (parameter, arg)) in parameters.iter().zip(args).enumerate() {
        let passed = if let Arg::SameAs(owner) = arg { &args[*owner] } else { arg };
        if let Some(why) = parameter.misfit(passed) {
            return Some((index, format!("argument {index} does not fit `{}`: {why}", parameter.declaration())));
        }
    }
    let counts = format!("the kernel has {} parameters, and the launch {} arguments", parameters.len(), args.len());
    match parameters.get(args.len()) {
        Some(next) => {
            Some((args.len(), format!("argument {}, for `{}`, is missing: {counts}", args.len(), next.declaration())))
        }
        None => (args.len() > parameters.len())
            .then(|| (parameters.len(), format!("argument {} is one too many: {counts}", parameters.len()))),
    }
}
