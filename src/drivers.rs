//! What we know of each driver, as data.

/// A cached binary would hide the compiler that is under test. These are set before the driver is known.
pub(crate) const NO_CACHES: [(&str, &str); 5] = [
    ("POCL_KERNEL_CACHE", "0"),
    ("CUDA_CACHE_DISABLE", "1"),
    ("MESA_SHADER_CACHE_DISABLE", "true"),
    ("AMD_COMGR_CACHE", "0"),
    ("NEO_CACHE_PERSISTENT", "0"),
];

/// Names the folder where PoCL writes what it compiles, even with its cache off.
pub(crate) const WORK_FOLDER: &str = "POCL_CACHE_DIR";

struct Known {
    /// A word in the platform's name.
    platform: &'static str,
    is_gpu: bool,
    compiles_at_launch: bool,
    switches: &'static [&'static str],
    /// Older targets, which any x86 CPU that the driver supports can run.
    x86_switches: &'static [&'static str],
}

const KNOWN: [Known; 3] = [
    Known {
        platform: "Portable",
        is_gpu: false,
        compiles_at_launch: true,
        switches: &["POCL_WORK_GROUP_METHOD=loops"],
        x86_switches: &["POCL_KERNELLIB_NAME=sse2"],
    },
    Known {
        platform: "Intel",
        is_gpu: false,
        compiles_at_launch: false,
        switches: &["CL_CONFIG_USE_VECTORIZER=false"],
        x86_switches: &["CL_CONFIG_CPU_TARGET_ARCH=corei7", "CL_CONFIG_CPU_TARGET_ARCH=corei7-avx"],
    },
    Known {
        platform: "NVIDIA",
        is_gpu: true,
        compiles_at_launch: false,
        switches: &["-cl-nv-opt-level=0"],
        x86_switches: &[],
    },
];

fn known(platform: &str, is_gpu: bool) -> Option<&'static Known> {
    KNOWN.iter().find(|known| platform.contains(known.platform) && known.is_gpu == is_gpu)
}

/// Whether it generates code once a kernel is enqueued, and marks the event as running when that is done.
pub(crate) fn compiles_at_launch(platform: &str, is_gpu: bool) -> bool {
    known(platform, is_gpu).is_some_and(|known| known.compiles_at_launch)
}

/// Settings that change how it compiles: `KEY=VALUE` for the environment, or a build option, which starts with `-`.
pub(crate) fn switches(platform: &str, is_gpu: bool) -> Vec<&'static str> {
    let Some(known) = known(platform, is_gpu) else { return Vec::new() };
    [known.switches, if cfg!(target_arch = "x86_64") { known.x86_switches } else { &[] }].concat()
}

#[test]
fn a_platform_s_cpu_and_gpu_are_different_drivers() {
    let pocl = "Portable Computing Language";
    assert!(compiles_at_launch(pocl, false) && !compiles_at_launch(pocl, true));
    assert_eq!(switches("Intel(R) OpenCL", false)[0], "CL_CONFIG_USE_VECTORIZER=false");
    assert!(switches("Intel(R) OpenCL Graphics", true).is_empty());
    assert_eq!(switches("NVIDIA CUDA", true), ["-cl-nv-opt-level=0"]);
}
