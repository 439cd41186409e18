//! What a run was asked. A saved case is of use only for the same question.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::case::Case;
use crate::check::Query;
use crate::launch::Launch;
use crate::oracle::Which;
use crate::sides::{Side, Sides};
use crate::syntax::token;

/// A digest for each part of a question, by the name that an error gives it.
pub(crate) type Identity = BTreeMap<String, String>;

pub(crate) enum Question<'a> {
    ByDriver {
        case: &'a Case,
        sides: &'a Sides,
        query: &'a Query,
        no_guard: bool,
        /// What would be guessed, if the launch comes from the kernel's first line.
        guess: &'a dyn Fn() -> Option<Launch>,
    },
    ByScript {
        source: &'a str,
        script: &'a [u8],
    },
}

/// Of the value as compact JSON, which is the same in every release.
fn digest(value: Value) -> String {
    blake3::hash(value.to_string().as_bytes()).to_hex()[..32].to_owned()
}

pub(super) fn tokens(case: &Case) -> Vec<&str> {
    token::tokens(case.source()).map(|token| token.text).collect()
}

/// Fit to be stored. A launch file's text names its data by digest.
pub(crate) fn digest_of_case(case: &Case) -> String {
    digest(json!([tokens(case), case.launch.write().text]))
}

impl Question<'_> {
    pub(super) fn identity(&self) -> Identity {
        let side = |side: &dyn Side| {
            let spec = side.spec();
            json!([spec.driver, spec.options, spec.env, side.device().to_string()])
        };
        let parts = match self {
            Question::ByDriver { case, sides, query, no_guard, .. } => vec![
                ("input", json!(tokens(case))),
                ("launch", json!(case.launch.write().text)),
                ("tested side", side(sides.side(Which::Tested))),
                ("reference side", side(sides.side(Which::Reference))),
                ("oracle's --match", json!(query.pattern.as_ref().map(regex::Regex::as_str))),
                ("guard's setting", json!([no_guard, query.allows_faults])),
            ],
            Question::ByScript { source, script } => vec![("input", json!(source)), ("oracle", json!(script))],
        };
        parts.into_iter().map(|(what, value)| (what.to_owned(), digest(value))).collect()
    }
}
