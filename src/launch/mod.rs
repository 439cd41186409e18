//! How a kernel is built and run: options, sizes and arguments with their data.

pub(crate) mod clsmith;
mod contents;
mod data;
mod fast_math;
mod fill;
mod image;
pub(crate) mod infer;
mod mend;
mod npy;
mod options;
mod read;
mod refit;
pub(crate) mod signature;
mod slips;
mod trust;
mod value;
mod write;

#[cfg(test)]
pub(crate) mod tests;

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

pub(crate) use contents::LaunchContext;
pub(crate) use data::{Bytes, Component, Data, Element};
pub(crate) use fast_math::{Licence, is_fast_math};
pub(crate) use fill::random as random_data;
pub(crate) use image::{Image, Sampler};
pub(crate) use options::BuildOptions;
pub(crate) use read::LaunchFile;
pub(crate) use refit::refit;
pub(crate) use value::Value;
pub(crate) use write::WrittenLaunch;

#[derive(Clone, Debug, Default, PartialEq, Hash, Serialize, Deserialize)]
pub(crate) struct Launch {
    /// Build options that both sides get.
    pub options: BuildOptions,
    /// `None` means: build, and launch nothing.
    pub call: Option<Call>,
}

#[derive(Clone, Debug, PartialEq, Hash, Serialize, Deserialize)]
pub(crate) struct Call {
    pub kernel: String,
    pub range: Range,
    pub args: Vec<Arg>,
}

#[derive(Clone, Debug, PartialEq, Hash, Serialize, Deserialize)]
pub(crate) struct Range {
    pub global: Vec<usize>,
    pub local: Option<Vec<usize>>,
    pub offset: Option<Vec<usize>>,
}

#[derive(Clone, Debug, PartialEq, Hash, Serialize, Deserialize)]
pub(crate) enum Arg {
    Memory(MemoryObject),
    Value(Data),
    /// This many bytes of local memory.
    Local(usize),
    Sampler(Sampler),
    Null,
    /// The buffer or image of the earlier argument with this index.
    SameAs(usize),
}

/// Where an application made a launch.
#[derive(Default, Deserialize)]
pub(crate) struct LaunchOrigin {
    /// As `clreduce devices` lists it.
    pub device: Option<String>,
    /// Among all of the application's launches, from 1.
    pub number: Option<u64>,
}

/// A buffer or an image.
#[derive(Clone, Debug, PartialEq, Hash, Serialize, Deserialize)]
pub(crate) struct MemoryObject {
    pub data: Data,
    pub image: Option<Image>,
    pub access: AccessFlag,
    pub ulps: Option<u64>,
    pub expected: Option<Expected>,
}

/// What a kernel may do with a buffer or an image: the flag that the host made it with.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum AccessFlag {
    #[default]
    ReadWrite,
    ReadOnly,
    WriteOnly,
}

impl AccessFlag {
    /// OpenCL's name, in lower case and without `CL_MEM_`.
    pub fn name(self) -> &'static str {
        match self {
            AccessFlag::ReadWrite => "read_write",
            AccessFlag::ReadOnly => "read_only",
            AccessFlag::WriteOnly => "write_only",
        }
    }
}

/// The output that a launch file expects.
#[derive(Clone, Debug, PartialEq, Hash, Serialize, Deserialize)]
pub(crate) struct Expected {
    pub data: Data,
    /// The components that may have any value, by index.
    pub any: BTreeSet<usize>,
}

impl Launch {
    pub fn args(&self) -> &[Arg] {
        self.call.as_ref().map_or(&[], |call| &call.args)
    }

    /// Of all its buffers and images.
    pub fn data_bytes(&self) -> u64 {
        self.memories().map(|(_, memory)| memory.data.bytes.len() as u64).sum()
    }

    /// The buffers and images, each with the index of its argument.
    pub fn memories(&self) -> impl Iterator<Item = (usize, &MemoryObject)> {
        self.args().iter().enumerate().filter_map(|(index, arg)| Some((index, arg.memory()?)))
    }

    pub fn items(&self) -> usize {
        self.call.as_ref().map_or(0, |call| call.range.items())
    }
}

impl Call {
    /// Keeps shared buffers shared: if others refer to the argument, the first of them takes its place.
    pub fn remove_arg(&mut self, index: usize) {
        let heir = self.args.iter().position(|arg| *arg == Arg::SameAs(index));
        if let Some(heir) = heir {
            self.args.swap(index, heir);
        }
        self.args.remove(index);
        for arg in &mut self.args {
            if let Arg::SameAs(owner) = arg {
                let before = if *owner == index { heir.unwrap_or(index) } else { *owner };
                *owner = before - usize::from(before > index);
            }
        }
    }
}

impl Range {
    pub fn single() -> Range {
        Range { global: vec![1], local: Some(vec![1]), offset: None }
    }

    pub fn items(&self) -> usize {
        self.global.iter().fold(1, |items, size| items.saturating_mul(*size))
    }

    /// The same range with a work-group size that divides it and holds at most `most` items.
    pub fn with_explicit_local(&self, mut most: usize) -> Range {
        let mut largest_divisor = |&size: &usize| {
            let divisor = (1..=most.max(1)).rev().find(|divisor| size % divisor == 0).unwrap_or(1);
            most /= divisor;
            divisor
        };
        let local = self.local.clone().unwrap_or_else(|| self.global.iter().map(&mut largest_divisor).collect());
        Range { local: Some(local), ..self.clone() }
    }

    /// What makes this range one that no device can run.
    pub fn problem(&self) -> Option<String> {
        let dimensions = self.global.len();
        if !(1..=3).contains(&dimensions) {
            return Some(format!("`global` has {dimensions} sizes; give one, two or three"));
        }
        for (name, sizes) in [("local", &self.local), ("offset", &self.offset)] {
            if let Some(sizes) = sizes.as_ref().filter(|sizes| sizes.len() != dimensions) {
                return Some(format!("`{name}` has {} sizes, but `global` has {dimensions}", sizes.len()));
            }
        }
        let product = |sizes: &Vec<usize>| sizes.iter().try_fold(1usize, |items, size| items.checked_mul(*size));
        let mut ends =
            self.global.iter().zip(self.offset.iter().flatten()).map(|(size, offset)| size.checked_add(*offset));
        if self.local.iter().chain([&self.global]).any(|sizes| product(sizes).is_none())
            || ends.any(|end| end.is_none())
        {
            return Some(format!("the number of work-items overflows the limit of {} bits", usize::BITS));
        }
        self.global.iter().chain(self.local.iter().flatten()).any(|&size| size == 0).then(|| "a work size is 0".into())
    }
}

impl Arg {
    pub fn buffer(data: Data) -> Arg {
        Arg::Memory(MemoryObject { data, image: None, access: AccessFlag::ReadWrite, ulps: None, expected: None })
    }

    pub fn memory(&self) -> Option<&MemoryObject> {
        match self {
            Arg::Memory(memory) => Some(memory),
            _ => None,
        }
    }

    pub fn data(&self) -> Option<&Data> {
        match self {
            Arg::Memory(MemoryObject { data, .. }) | Arg::Value(data) => Some(data),
            _ => None,
        }
    }

    /// The same kind of argument with other data, and no expected output.
    pub fn with_data(&self, data: Data) -> Arg {
        match self {
            Arg::Memory(memory) => Arg::Memory(MemoryObject { data, expected: None, ..memory.clone() }),
            _ => Arg::Value(data),
        }
    }
}
