//! What a device says of itself, and which one to use.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::drivers::KnownDriver;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum DeviceKind {
    Cpu,
    Gpu,
    #[default]
    Other,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Device {
    pub name: String,
    pub kind: DeviceKind,
    pub platform: String,
    pub driver_version: String,
    pub version: String,
    pub platform_version: String,
    pub extensions: String,
    pub has_images: bool,
    pub memory_bytes: u64,
    pub max_buffer_bytes: u64,
    pub local_bytes: u64,
    pub max_group_items: usize,
    /// The versions of OpenCL C that it takes.
    pub languages: Vec<(u32, u32)>,
    pub address_bits: u32,
    pub is_little_endian: bool,
    #[serde(default)]
    pub is_embedded: bool,
    #[serde(default)]
    pub lacks_doubles: bool,
    /// The optional features of OpenCL C 3.0 that it offers, by their macros.
    #[serde(default)]
    pub features: Vec<String>,
    /// Empty unless it lists them, as Intel's extension has it do.
    #[serde(default)]
    pub sub_group_sizes: Vec<usize>,
    /// The largest `constant` argument. It is 0 if that is not known.
    #[serde(default)]
    pub constant_bytes: u64,
}

/// Drivers pad their names.
pub(crate) fn single_spaced(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

impl Device {
    /// Where the driver tells it.
    pub fn llvm_version(&self) -> Option<&str> {
        let mut texts = [&self.platform_version, &self.name, &self.driver_version].into_iter();
        texts.find_map(|text| Some(regex::regex!(r"LLVM (\d+(\.\d+)*)").captures(text)?.get(1)?.as_str()))
    }

    pub fn claims(&self, extension: &str) -> bool {
        self.extensions.split(' ').any(|claimed| claimed == extension)
    }

    pub fn is_oclgrind(&self) -> bool {
        self.platform.contains("Oclgrind")
    }

    pub fn known_driver(&self) -> Option<&'static KnownDriver> {
        KnownDriver::of(&self.platform, self.may_freeze())
    }

    /// Whether a kernel that never ends could freeze the machine's screen, or outlive its process.
    pub fn may_freeze(&self) -> bool {
        self.kind != DeviceKind::Cpu && !self.is_oclgrind()
    }

    /// `wanted` is an index, a whole description, or part of a name. By default: the first GPU, else the first device, never Oclgrind.
    pub fn choose(devices: &[Device], wanted: Option<&str>) -> Option<usize> {
        let first = |accept: &dyn Fn(&Device) -> bool| devices.iter().position(accept);
        match wanted.map(str::to_lowercase) {
            Some(wanted) => wanted.parse().ok().filter(|index| *index < devices.len()).or_else(|| {
                let is_stray_index = wanted.len() < 3 && wanted.parse::<usize>().is_ok();
                first(&|device| device.to_string().to_lowercase() == wanted)
                    .or_else(|| first(&|device| device.name.to_lowercase().contains(&wanted)))
                    .or_else(|| first(&|device| device.platform.to_lowercase().contains(&wanted)))
                    .filter(|_| !is_stray_index)
            }),
            None => first(&|device| device.kind == DeviceKind::Gpu && !device.is_oclgrind())
                .or_else(|| first(&|device| !device.is_oclgrind())),
        }
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} ({}, driver {})", self.name, self.platform, self.driver_version)
    }
}

#[test]
fn prefers_a_real_gpu_and_takes_indices_or_names() {
    let device = |name: &str, platform: &str, kind| Device {
        name: name.into(),
        platform: platform.into(),
        kind,
        ..Device::default()
    };
    let devices = [
        device("Simulator", "Oclgrind", DeviceKind::Gpu),
        device("znver3", "PoCL", DeviceKind::Cpu),
        device("RTX 3090", "CUDA", DeviceKind::Gpu),
    ];
    let chosen = [None, Some("1"), Some("rtx"), Some("3090"), Some("pocl"), Some("3"), Some("arc")]
        .map(|wanted| Device::choose(&devices, wanted));
    assert_eq!(chosen, [Some(2), Some(1), Some(2), Some(2), Some(1), None, None]);
    assert_eq!(Device::choose(&devices[..2], None), Some(1));
    assert_eq!(Device::choose(&devices[..1], None), None);
}
