//! What we know of each driver, as data. A new driver is one entry; `docs/cause.md` says which have been tried.

/// Names the folder where PoCL writes what it compiles, even with its cache off.
pub(crate) const WORK_FOLDER: &str = "POCL_CACHE_DIR";
/// Leaves PoCL with the one thread that `Forks::OnItsThread` asks for.
pub(crate) const ONE_THREAD: (&str, &str) = ("POCL_MAX_PTHREAD_COUNT", "1");

pub(crate) struct KnownDriver {
    /// A part of the platform's name.
    platform: &'static str,
    /// `None` if that makes no difference.
    is_gpu: Option<bool>,
    /// A cached binary would hide the compiler that is under test.
    pub no_cache: &'static [(&'static str, &'static str)],
    pub compiles: Compiles,
    /// Whether `-cl-opt-disable` stops all of its optimiser.
    pub obeys_opt_disable: bool,
    /// Whether a new process costs as much as dozens of small builds.
    pub starts_slowly: bool,
    /// One that it reads for every build.
    pub header: Option<DriverHeader>,
    /// How a process that has loaded it can be copied, if at all.
    pub forks: Option<Forks>,
    /// Settings that change how it compiles: `KEY=VALUE` for the environment, or a build option, which starts with `-`.
    switches: &'static [&'static str],
    /// Older targets, which any x86 CPU that the driver supports can run. Each follows a word that the platform's version
    /// must hold for the driver to read it.
    x86_switches: &'static [(&'static str, &'static str)],
    /// Those that it has from this major version on.
    later_switches: &'static [(u32, &'static str)],
    /// How LLVM's `-opt-bisect-limit` reaches it.
    pub llvm: Option<Route>,
    /// Settings, as above, that make it write its files into the working folder.
    pub dumps: &'static [&'static str],
    /// How the names of those files end.
    pub dumped: &'static [&'static str],
    pub tracker: &'static str,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Compiles {
    AtBuild,
    /// Once a kernel is enqueued. It marks the event as running when that is done, but for the devices named so.
    AtLaunch {
        unmarked: &'static [&'static str],
    },
    Unknown,
}

pub(crate) struct DriverHeader {
    /// The macro that keeps it from being read.
    pub guard: &'static str,
    pub text: HeaderText,
}

pub(crate) enum HeaderText {
    /// From the prefix that the driver is installed under.
    File(&'static str),
    /// Inside the driver. A source that needs it has one of these words, or else does not build without it.
    Embedded(&'static [&'static str]),
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Forks {
    /// Until its first launch, it has no threads.
    Anywhere,
    /// On the thread that runs its commands, if that is the only one.
    OnItsThread,
}

#[derive(Clone, Copy)]
pub(crate) enum Route {
    /// Each version reads one of these variables.
    Variables(&'static [&'static str]),
    /// A call into the LLVM that this library has loaded.
    Library(&'static str),
}

const LITTLE: KnownDriver = KnownDriver {
    platform: "",
    is_gpu: Some(true),
    no_cache: &[],
    compiles: Compiles::Unknown,
    obeys_opt_disable: false,
    starts_slowly: false,
    header: None,
    forks: None,
    switches: &[],
    x86_switches: &[],
    later_switches: &[],
    llvm: None,
    dumps: &[],
    dumped: &[],
    tracker: "",
};

const KNOWN: [KnownDriver; 6] = [
    KnownDriver {
        platform: "Portable",
        is_gpu: Some(false),
        no_cache: &[("POCL_KERNEL_CACHE", "0")],
        compiles: Compiles::AtLaunch { unmarked: &["basic", "cpu-minimal"] },
        obeys_opt_disable: false,
        starts_slowly: true,
        header: Some(DriverHeader { guard: "_OPENCL_H_", text: HeaderText::File("share/pocl/include/opencl-c.h") }),
        forks: Some(Forks::OnItsThread),
        switches: &["POCL_WORK_GROUP_METHOD=loops"],
        // Any other build has one kernel library, for the CPU that it was built for.
        x86_switches: &[("DISTRO", "POCL_KERNELLIB_NAME=sse2")],
        later_switches: &[(4, "POCL_WORK_GROUP_METHOD=cbs")],
        llvm: Some(Route::Library("libpocl.so.2")),
        // A relative folder, since its path goes into the bitcode.
        dumps: &["POCL_LEAVE_KERNEL_COMPILER_TEMP_FILES=1", "POCL_CACHE_DIR=compiled"],
        dumped: &["program.bc", "parallel.bc"],
        tracker: "https://github.com/pocl/pocl/issues",
    },
    KnownDriver {
        platform: "Intel",
        is_gpu: Some(false),
        compiles: Compiles::AtBuild,
        header: Some(DriverHeader {
            guard: "_OPENCL_CTH_",
            text: HeaderText::Embedded(&["sub_group", "intel", "half"]),
        }),
        obeys_opt_disable: true,
        forks: Some(Forks::Anywhere),
        switches: &["CL_CONFIG_USE_VECTORIZER=false"],
        x86_switches: &[("", "CL_CONFIG_CPU_TARGET_ARCH=corei7")],
        llvm: Some(Route::Variables(&["CL_CONFIG_LLVM_OPTIONS", "VOLCANO_LLVM_OPTIONS"])),
        dumps: &["CL_CONFIG_DUMP_ASM=True"],
        dumped: &[".s", ".asm"],
        tracker: "https://community.intel.com/t5/OpenCL-for-CPU/bd-p/opencl",
        ..LITTLE
    },
    KnownDriver {
        // Intel's FPGA platforms, the emulator among them, are no CPUs either. They start with "Intel(R) FPGA".
        platform: "Intel(R) OpenCL",
        no_cache: &[("NEO_CACHE_PERSISTENT", "0")],
        switches: &["-cl-intel-256-GRF-per-thread"],
        dumps: &["IGC_ShaderDumpEnable=1", "IGC_DumpToCurrentDir=1"],
        dumped: &[".ll", ".asm"],
        tracker: "https://github.com/intel/intel-graphics-compiler/issues",
        ..LITTLE
    },
    KnownDriver {
        platform: "NVIDIA",
        no_cache: &[("CUDA_CACHE_DISABLE", "1")],
        switches: &["-cl-nv-opt-level=0"],
        tracker: "https://forums.developer.nvidia.com",
        ..LITTLE
    },
    KnownDriver {
        platform: "AMD",
        no_cache: &[("AMD_COMGR_CACHE", "0")],
        switches: &["-O1"],
        dumps: &["AMD_OCL_BUILD_OPTIONS_APPEND=-save-temps-all"],
        dumped: &[".bc", ".s"],
        tracker: "https://github.com/ROCm/ROCm/issues",
        ..LITTLE
    },
    KnownDriver {
        platform: "rusticl",
        is_gpu: None,
        no_cache: &[("MESA_SHADER_CACHE_DISABLE", "true")],
        tracker: "https://gitlab.freedesktop.org/mesa/mesa/-/issues",
        ..LITTLE
    },
];

/// For all drivers, since these are set before the driver is known.
/// The variables that give a driver a cache in this folder, for when its compiler is not what is tested.
pub(crate) fn cache_in(folder: &std::path::Path) -> [(String, String); 2] {
    [("POCL_KERNEL_CACHE".into(), "1".into()), (WORK_FOLDER.into(), folder.display().to_string())]
}

pub(crate) fn no_caches() -> impl Iterator<Item = (&'static str, &'static str)> {
    KNOWN.iter().flat_map(|known| known.no_cache).copied()
}

impl KnownDriver {
    pub fn of(platform: &str, is_gpu: bool) -> Option<&'static KnownDriver> {
        KNOWN.iter().find(|known| platform.contains(known.platform) && known.is_gpu.is_none_or(|own| own == is_gpu))
    }

    /// Whether the time that a kernel runs on this device can be told from the time that it is compiled.
    pub fn tells_stages(&self, device: &str) -> bool {
        match self.compiles {
            Compiles::AtLaunch { unmarked } => !unmarked.iter().any(|name| device.starts_with(name)),
            compiles => compiles == Compiles::AtBuild,
        }
    }

    pub fn switches(&self, driver_version: &str, platform_version: &str) -> Vec<&'static str> {
        let major = driver_version.split('.').next().and_then(|major| major.parse().ok());
        let later = self.later_switches.iter().filter(|(since, _)| major >= Some(*since)).map(|(_, switch)| *switch);
        let is_read = |word: &str| cfg!(target_arch = "x86_64") && platform_version.contains(word);
        let targets = self.x86_switches.iter().filter(|(word, _)| is_read(word)).map(|(_, switch)| *switch);
        later.chain(self.switches.iter().copied()).chain(targets).collect()
    }
}

#[test]
fn a_platform_s_cpu_and_gpu_are_different_drivers() {
    let pocl = KnownDriver::of("Portable Computing Language", false).unwrap();
    assert!(pocl.tells_stages("pthread-znver3") && !pocl.tells_stages("basic-znver3"));
    assert!(KnownDriver::of("Portable Computing Language", true).is_none());
    assert_eq!(
        KnownDriver::of("Intel(R) OpenCL", false).unwrap().switches("2026.2", "OpenCL 3.0 LINUX")[0],
        "CL_CONFIG_USE_VECTORIZER=false"
    );
    assert!(KnownDriver::of("Intel(R) OpenCL Graphics", true).unwrap().llvm.is_none());
    assert!(KnownDriver::of("rusticl", false).is_some() && no_caches().count() == 5);
}

#[test]
fn intel_s_fpga_platforms_are_not_its_gpu_runtime() {
    assert!(KnownDriver::of("Intel(R) OpenCL HD Graphics", true).is_some());
    assert!(KnownDriver::of("Intel(R) FPGA Emulation Platform for OpenCL(TM)", true).is_none());
    assert!(KnownDriver::of("Intel(R) FPGA SDK for OpenCL(TM)", true).is_none());
}

#[test]
fn pocl_gets_only_the_switches_that_its_build_reads() {
    let pocl = KnownDriver::of("Portable Computing Language", false).unwrap();
    let has = |version, build, word| pocl.switches(version, build).iter().any(|switch| switch.contains(word));
    assert!(!has("3.1+debian", "", "cbs"));
    assert!(has("4.0", "", "cbs"));
    assert!(!has("7.1", "LLVM 19.1.7, SLEEF", "KERNELLIB"));
    assert_eq!(has("7.1", "LLVM 19.1.7, SLEEF, DISTRO", "KERNELLIB"), cfg!(target_arch = "x86_64"));
}
