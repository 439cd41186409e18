//! Makes numbers plainer: without a suffix, or 1 or 2.
//!
//! `0x7f3a9c01u` → `1`

use crate::case::Edit;
use crate::passes::Subject;
use crate::syntax::{Kind, Node};

pub(crate) fn propose(subject: &Subject) -> Vec<Edit> {
    let numbers: Vec<Node> = subject
        .program
        .all(Kind::Literal)
        .filter(|literal| literal.text().starts_with(|c: char| c.is_ascii_digit() || c == '.'))
        .filter(|literal| literal.parent().kind() != Kind::Attribute)
        .collect();
    let plain = numbers.iter().filter_map(|number| Some((number, number.value()?.to_string())));
    let small = |value: i128| {
        numbers
            .iter()
            .filter(move |number| number.value().is_none_or(|own| own > value))
            .map(move |number| (number, value.to_string()))
    };
    // An argument of a built-in may need its type, to pick an overload.
    let typed = numbers.iter().filter(|number| number.parent().builtin().is_some() && number.value() > Some(1));
    let typed = typed.filter_map(|number| Some((number, number.ty().literal(1).filter(|one| one != "1")?)));
    let shorter = plain
        .filter(|(number, text)| text.len() < number.text().len())
        .chain(typed)
        .chain(small(1))
        .chain(small(2).filter(|(number, _)| number.text().len() > 1));
    let strings = subject
        .program
        .all(Kind::Literal)
        .filter(|literal| literal.text().starts_with('"') && literal.text().len() > 2);
    shorter
        .map(|(number, text)| Edit::new().replace(number.span(), text))
        .chain(strings.map(|string| Edit::new().replace(string.span(), "\"\"")))
        .collect()
}

#[test]
fn only_simplifies() {
    use crate::passes::testing::*;
    offers_in_kernel(propose, "*o = 0x10u;", "*o = 16;");
    offers_in_kernel(propose, "*o = 0.37f;", "*o = 1;");
    offers_in_kernel(propose, "*o = max(0u, 77u);", "*o = max(0u, 1u);");
    offers_nothing(propose, &in_kernel("o[0] = 1;"));
}
