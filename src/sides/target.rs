//! What the devices say of themselves, in the interpreter's terms.

use crate::interpreter::Target;
use crate::worker::Device;

/// With no device, it is the one that the interpreter assumes.
pub(crate) fn target_of(devices: &[&Device]) -> Target {
    let all = |has: &dyn Fn(&Device) -> bool| devices.iter().all(|device| has(device));
    let offer = |feature: &str| all(&|device| device.features.iter().any(|own| own == feature));
    let are_sizes_known = all(&|device| !device.sub_group_sizes.is_empty());
    let sizes = devices.iter().filter(|_| are_sizes_known).flat_map(|device| &device.sub_group_sizes);
    let largest_group = devices.iter().map(|device| device.max_group_items).max();
    let optional = ["__opencl_c_generic_address_space", "__opencl_c_program_scope_global_variables"];
    // Only a device of OpenCL 3.0 lists features.
    let lacks_some = |device: &&Device| {
        !device.features.is_empty() && !optional.iter().all(|feature| device.features.iter().any(|own| own == feature))
    };
    Target {
        has_doubles: all(&|device| !device.lacks_doubles),
        is_embedded: !all(&|device| !device.is_embedded),
        has_narrow_addresses: !all(&|device| device.address_bits != 32),
        is_big_endian: !all(&|device| device.is_little_endian),
        has_generic_space: offer(optional[0]),
        has_global_variables: offer(optional[1]),
        disclaims_version_two: devices.iter().any(lacks_some),
        max_group_items: largest_group.unwrap_or(Target::default().max_group_items),
        sub_group_sizes: sizes.copied().collect::<std::collections::BTreeSet<_>>().into_iter().collect(),
        obeys_required_sub_group_size: all(&|device| device.claims("cl_intel_required_subgroup_size")),
    }
}
