//! Carrying argument data over when an edit changes the types of a kernel's parameters.

use std::collections::HashMap;

use super::{Call, Component, Data, Element};
use crate::syntax::{Layout, Node, Program};

/// Converts each argument to its parameter's new type, field by field and lane by lane.
pub(crate) fn refit(call: &mut Call, before: &Program, after: &Program) {
    let parameters = |program| Program::function(program, &call.kernel).map(Node::parameters).unwrap_or_default();
    let old_parameters = parameters(before);
    let new_parameters = parameters(after);
    if old_parameters.len() != new_parameters.len() {
        return;
    }
    let layout = |parameter: Node| parameter.program().layout(parameter.ty().element().unwrap_or(parameter.ty()));
    for (arg, (old, new)) in call.args.iter_mut().zip(old_parameters.into_iter().zip(new_parameters)) {
        if let (Some(data), Some(old), Some(new)) = (arg.data(), layout(old), layout(new))
            && Element::from_layout(&old) != Element::from_layout(&new)
            && data.bytes.len() >= old.size
        {
            let data = convert(data, (before, &old), (after, &new));
            *arg = arg.with_data(data);
            if let super::Arg::Memory(memory) = arg {
                memory.ulps = memory.ulps.filter(|_| memory.data.element.has_floats());
            }
        }
    }
}

fn convert(data: &Data, (before, old): (&Program, &Layout), (after, new): (&Program, &Layout)) -> Data {
    let sources: HashMap<_, _> = labelled(before, old).collect();
    // A lone number has no field to go by, so it stands for the first part of the other type.
    let first = labelled(before, old).next().map(|(_, component)| component);
    let pairs: Vec<(Component, Component)> =
        labelled(after, new).filter_map(|(label, to)| Some((sources.get(&label).copied().or(first)?, to))).collect();
    let mut bytes = vec![0; data.bytes.len() / old.size * new.size];
    for (source, target) in data.bytes.chunks_exact(old.size).zip(bytes.chunks_exact_mut(new.size)) {
        pairs.iter().for_each(|(from, to)| to.write(target, from.read(source)));
    }
    Data { element: Element::from_layout(new), bytes: bytes.into() }
}

/// Each lane of a type, labelled by its field's name, which occurrence of that field it is, and its lane.
fn labelled<'a>(
    program: &'a Program,
    layout: &'a Layout,
) -> impl Iterator<Item = ((&'a str, usize, usize), Component)> {
    let mut seen = HashMap::new();
    layout.parts.iter().flat_map(move |part| {
        let name = part.field.map_or("", |field| program.symbol(field).name());
        let occurrence = *seen.entry(name).and_modify(|count| *count += 1).or_insert(0);
        let scalar = part.number.scalar;
        (0..part.number.lanes).map(move |lane| {
            (
                (name, occurrence, lane),
                Component { offset: part.offset + lane * scalar.size(), scalar, is_padding: false },
            )
        })
    })
}
