//! A folder of captured cases.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use super::{Converter, Parsed, Step, stem};
use crate::case::Case;
use crate::oracle::Which;
use crate::os::OutputFolder;
use crate::sides::Connections;

pub(super) struct Folders<'a> {
    out: &'a OutputFolder,
    connections: &'a Connections<'a>,
    converter: Converter,
    /// The last number that each name was given.
    numbers: HashMap<String, usize>,
}

impl<'a> Folders<'a> {
    pub fn new(out: &'a OutputFolder, connections: &'a Connections<'a>) -> Folders<'a> {
        Folders { out, connections, converter: Converter::default(), numbers: HashMap::new() }
    }

    pub fn convert(&mut self, step: &mut Step) -> anyhow::Result<(Arc<Parsed>, Case)> {
        let side = || self.connections.on(step.device.as_ref()).ok()?.side(Which::Tested).driver().cloned();
        let parsed = self.converter.parse(step, side)?;
        parsed.case(step).map(|case| (parsed.clone(), case))
    }

    /// Nothing is overwritten. It gives the kernel's path.
    pub fn save(&mut self, parsed: &Parsed, step: &Step, case: &Case) -> anyhow::Result<PathBuf> {
        let stem = stem(step);
        let number = self.numbers.entry(stem.clone()).or_default();
        let names = std::iter::repeat_with(|| {
            *number += 1;
            if *number == 1 { stem.clone() } else { format!("{stem}-{number}") }
        });
        parsed.save(step, case, self.out, names)
    }
}
