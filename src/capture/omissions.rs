//! The launches that were left out, by reason.

use std::collections::{BTreeMap, BTreeSet};

use crate::plural::grouped;

const SHOWN_KERNELS: usize = 4;

#[derive(Default)]
pub(crate) struct Omissions(BTreeMap<String, (u64, BTreeSet<String>)>);

impl Omissions {
    pub fn add(&mut self, kernel: &str, why: &str) {
        let (count, kernels) = self.0.entry(why.into()).or_default();
        *count += 1;
        kernels.extend((kernels.len() <= SHOWN_KERNELS).then(|| format!("`{kernel}`")));
    }

    pub fn count(&self) -> u64 {
        self.0.values().map(|(count, _)| count).sum()
    }

    /// "3 launches of `blur`: why"
    pub fn lines(&self) -> impl Iterator<Item = String> {
        self.0.iter().map(|(why, (count, kernels))| {
            let names: Vec<&str> = kernels.iter().map(String::as_str).take(SHOWN_KERNELS).collect();
            let more = if kernels.len() > SHOWN_KERNELS { " and others" } else { "" };
            let noun = if *count == 1 { "launch" } else { "launches" };
            format!("{} {noun} of {}{more}: {why}", grouped(*count), names.join(", "))
        })
    }
}
