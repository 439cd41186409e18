//! The macros of a typical 64-bit, little-endian device, for when there is no driver to ask.

use crate::source::options::Options;
use crate::syntax::Language;

// Each list holds `NAME=VALUE`, or `NAME` for a 1.
const C: &str = "__STDC__ __STDC_VERSION__=199901L";

const DEVICE: &str = "CL_VERSION_1_0=100 CL_VERSION_1_1=110 CL_VERSION_1_2=120 CL_VERSION_2_0=200 CL_VERSION_3_0=300
    __OPENCL_VERSION__=300 __ENDIAN_LITTLE__";

const EXTENSIONS: &str =
    "__IMAGE_SUPPORT__ cl_khr_fp64 cl_khr_fp16 cl_khr_byte_addressable_store cl_khr_3d_image_writes
    cl_khr_global_int32_base_atomics cl_khr_global_int32_extended_atomics cl_khr_local_int32_base_atomics
    cl_khr_local_int32_extended_atomics cl_khr_int64_base_atomics cl_khr_int64_extended_atomics cl_khr_subgroups";

const FEATURES_OF_3_0: &str = "__opencl_c_3d_image_writes __opencl_c_atomic_order_acq_rel
    __opencl_c_atomic_order_seq_cst __opencl_c_atomic_scope_all_devices __opencl_c_atomic_scope_device __opencl_c_fp64
    __opencl_c_generic_address_space __opencl_c_images __opencl_c_int64 __opencl_c_program_scope_global_variables
    __opencl_c_read_write_images __opencl_c_subgroups __opencl_c_work_group_collective_functions";

const LIMITS: &str = "NULL=((void*)0) CHAR_BIT=8 CHAR_MAX=127 CHAR_MIN=(-128) SCHAR_MAX=127 SCHAR_MIN=(-128)
    UCHAR_MAX=255 SHRT_MAX=32767 SHRT_MIN=(-32768) USHRT_MAX=65535 INT_MAX=2147483647 INT_MIN=(-2147483647-1)
    UINT_MAX=0xffffffff LONG_MAX=0x7fffffffffffffffL LONG_MIN=(-0x7fffffffffffffffL-1) ULONG_MAX=0xffffffffffffffffUL
    FP_ILOGB0=INT_MIN FP_ILOGBNAN=INT_MAX MAXFLOAT=FLT_MAX
    HUGE_VALF=HUGE_VALF HUGE_VAL=HUGE_VAL INFINITY=INFINITY NAN=NAN
    HALF_DIG=3 HALF_MANT_DIG=11 HALF_MAX_10_EXP=4 HALF_MAX_EXP=16 HALF_MIN_10_EXP=-4 HALF_MIN_EXP=-13 HALF_RADIX=2
    HALF_MAX=0x1.ffcp15h HALF_MIN=0x1.0p-14h HALF_EPSILON=0x1.0p-10h
    FLT_DIG=6 FLT_MANT_DIG=24 FLT_MAX_10_EXP=38 FLT_MAX_EXP=128 FLT_MIN_10_EXP=-37 FLT_MIN_EXP=-125 FLT_RADIX=2
    FLT_MAX=0x1.fffffep127f FLT_MIN=0x1.0p-126f FLT_EPSILON=0x1.0p-23f
    DBL_DIG=15 DBL_MANT_DIG=53 DBL_MAX_10_EXP=308 DBL_MAX_EXP=1024 DBL_MIN_10_EXP=-307 DBL_MIN_EXP=-1021 DBL_RADIX=2
    DBL_MAX=0x1.fffffffffffffp1023 DBL_MIN=0x1.0p-1022 DBL_EPSILON=0x1.0p-52";

const FLAGS: &str = "CLK_LOCAL_MEM_FENCE=1 CLK_GLOBAL_MEM_FENCE=2 CLK_NORMALIZED_COORDS_FALSE=0
    CLK_NORMALIZED_COORDS_TRUE=1 CLK_ADDRESS_NONE=0 CLK_ADDRESS_CLAMP_TO_EDGE=2 CLK_ADDRESS_CLAMP=4
    CLK_ADDRESS_REPEAT=6 CLK_ADDRESS_MIRRORED_REPEAT=8 CLK_FILTER_NEAREST=0x10 CLK_FILTER_LINEAR=0x20";

const SINCE_2_0: &str = "CLK_IMAGE_MEM_FENCE=4 ATOMIC_FLAG_INIT=0 ATOMIC_VAR_INIT=ATOMIC_VAR_INIT";

/// Each is numbered on from the first, as in the API.
const ENUMERATIONS: [(u32, &str); 2] = [
    (
        0x10B0,
        "R A RG RA RGB RGBA BGRA ARGB INTENSITY LUMINANCE Rx RGx RGBx DEPTH DEPTH_STENCIL sRGB sRGBx sRGBA sBGRA ABGR",
    ),
    (
        0x10D0,
        "SNORM_INT8 SNORM_INT16 UNORM_INT8 UNORM_INT16 UNORM_SHORT_565 UNORM_SHORT_555 UNORM_INT_101010 SIGNED_INT8
        SIGNED_INT16 SIGNED_INT32 UNSIGNED_INT8 UNSIGNED_INT16 UNSIGNED_INT32 HALF_FLOAT FLOAT UNORM_INT24",
    ),
];

const MATHS: [(&str, f64); 13] = {
    use std::f64::consts::*;
    [
        ("E", E),
        ("LOG2E", LOG2_E),
        ("LOG10E", LOG10_E),
        ("LN2", LN_2),
        ("LN10", LN_10),
        ("PI", PI),
        ("PI_2", FRAC_PI_2),
        ("PI_4", FRAC_PI_4),
        ("1_PI", FRAC_1_PI),
        ("2_PI", FRAC_2_PI),
        ("2_SQRTPI", FRAC_2_SQRT_PI),
        ("SQRT2", SQRT_2),
        ("SQRT1_2", FRAC_1_SQRT_2),
    ]
};

/// As `#define` lines.
pub(super) struct Defaults {
    /// The type checker knows these as constants, so they stay names in the text.
    pub constants: String,
    /// These follow the options, or tell of an extension, which only the preprocessor knows.
    pub settings: String,
}

impl Defaults {
    pub fn new(language: Language, options: &Options) -> Defaults {
        if language == Language::C {
            return Defaults { constants: String::new(), settings: definitions(C) };
        }
        let version = options.for_compiler.language_version().map_or(120, |(major, minor)| 100 * major + 10 * minor);
        let is_relaxed = options.for_compiler.has("-cl-fast-relaxed-math");
        let only_if = |holds, list| if holds { list } else { "" };
        let settings = [
            C,
            EXTENSIONS,
            &format!("__OPENCL_C_VERSION__={version}"),
            only_if(version >= 300, FEATURES_OF_3_0),
            only_if(is_relaxed, "__FAST_RELAXED_MATH__"),
        ];
        let mut constants = [DEVICE, LIMITS, FLAGS, only_if(version >= 200, SINCE_2_0)].map(String::from).to_vec();
        constants
            .extend(MATHS.map(|(name, value)| format!("M_{name}={value} M_{name}_F={value}f M_{name}_H={value}h")));
        for (first, names) in ENUMERATIONS {
            let numbered = names.split_whitespace().zip(first..);
            constants.extend(numbered.map(|(name, value)| format!("CLK_{name}={value:#X}")));
        }
        Defaults { constants: definitions(&constants.join(" ")), settings: definitions(&settings.join(" ")) }
    }
}

impl Options {
    /// The definitions that turn the typical device into one with these extensions.
    pub fn of_extensions(claimed: &str) -> Options {
        let typical = EXTENSIONS.split_whitespace().filter(|name| name.starts_with("cl_"));
        let claimed = claimed.split_whitespace().filter(|name| regex::regex!(r"^cl(es)?_\w+$").is_match(name));
        let definitions = typical.map(|name| format!("-U{name}")).chain(claimed.map(|name| format!("-D{name}")));
        Options { definitions: definitions.collect(), ..Options::default() }
    }
}

fn definitions(list: &str) -> String {
    let define = |entry: &str| {
        let (name, value) = entry.split_once('=').unwrap_or((entry, "1"));
        format!("#define {name} {value}\n")
    };
    list.split_whitespace().map(define).collect()
}
