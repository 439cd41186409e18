//! What the interpreter must know of the devices that it stands beside.

use crate::launch::BuildOptions;
use crate::syntax::Dialect;

/// With two devices, it has only what both have.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Target {
    pub has_doubles: bool,
    pub is_embedded: bool,
    pub has_narrow_addresses: bool,
    pub is_big_endian: bool,
    /// These two are optional in OpenCL C 3.0.
    pub has_generic_space: bool,
    pub has_global_variables: bool,
    /// Whether it says that it lacks a part of OpenCL C 2.0. Its compiler may accept that version all the same.
    pub disclaims_version_two: bool,
    /// The largest group that a driver may choose.
    pub max_group_items: usize,
    /// The sizes that a sub-group may have. It is empty if the device does not say.
    pub sub_group_sizes: Vec<usize>,
    pub obeys_required_sub_group_size: bool,
}

/// Those of today's GPUs, with the one that a run takes first.
const USUAL_SUB_GROUP_SIZES: [usize; 4] = [16, 8, 32, 64];

impl Default for Target {
    /// The device that is assumed where there is none to ask.
    fn default() -> Target {
        Target {
            has_doubles: true,
            is_embedded: false,
            has_narrow_addresses: false,
            is_big_endian: false,
            has_generic_space: true,
            has_global_variables: true,
            disclaims_version_two: false,
            max_group_items: 1024,
            sub_group_sizes: Vec::new(),
            obeys_required_sub_group_size: true,
        }
    }
}

impl Target {
    pub(super) fn dialect(&self, options: &BuildOptions) -> Dialect {
        let version = options.language_version().unwrap_or((1, 2));
        let offers = |is_claimed: bool| version == (2, 0) || (version > (2, 0) && is_claimed);
        Dialect {
            version,
            has_generic_space: offers(self.has_generic_space),
            has_global_variables: offers(self.has_global_variables),
            has_double_literals: self.has_doubles && !options.has("-cl-single-precision-constant"),
        }
    }

    /// There is at least one, and a run takes the first.
    pub(super) fn likely_sub_group_sizes(&self) -> Vec<usize> {
        let mut sizes = self.sub_group_sizes.clone();
        sizes.retain(|size| *size > 0);
        sizes.sort_by_key(|size| size.abs_diff(USUAL_SUB_GROUP_SIZES[0]));
        if sizes.is_empty() { USUAL_SUB_GROUP_SIZES.into() } else { sizes }
    }
}
