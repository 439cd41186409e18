//! Predefined constants, with the values that clang's headers give them.

use std::f64::consts;

use super::numeric::{epsilon, format, greatest, min_normal};
use crate::syntax::Scalar::{self, *};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Constant {
    pub scalar: Scalar,
    pub value: Option<i128>,
    /// To be rounded to `scalar`.
    pub float: Option<f64>,
    /// Another device may give it another value.
    pub is_device_choice: bool,
}

const INTEGERS: &[(&str, i128)] = &[
    ("CHAR_BIT", 8),
    ("ATOMIC_FLAG_INIT", 0),
    ("CLK_LOCAL_MEM_FENCE", 0x01),
    ("CLK_GLOBAL_MEM_FENCE", 0x02),
    ("CLK_IMAGE_MEM_FENCE", 0x04),
    ("CLK_ADDRESS_NONE", 0),
    ("CLK_ADDRESS_CLAMP_TO_EDGE", 2),
    ("CLK_ADDRESS_CLAMP", 4),
    ("CLK_ADDRESS_REPEAT", 6),
    ("CLK_ADDRESS_MIRRORED_REPEAT", 8),
    ("CLK_NORMALIZED_COORDS_FALSE", 0),
    ("CLK_NORMALIZED_COORDS_TRUE", 1),
    ("CLK_FILTER_NEAREST", 0x10),
    ("CLK_FILTER_LINEAR", 0x20),
    ("CLK_SNORM_INT8", 0x10D0),
    ("CLK_SNORM_INT16", 0x10D1),
    ("CLK_UNORM_INT8", 0x10D2),
    ("CLK_UNORM_INT16", 0x10D3),
    ("CLK_UNORM_SHORT_565", 0x10D4),
    ("CLK_UNORM_SHORT_555", 0x10D5),
    ("CLK_UNORM_INT_101010", 0x10D6),
    ("CLK_SIGNED_INT8", 0x10D7),
    ("CLK_SIGNED_INT16", 0x10D8),
    ("CLK_SIGNED_INT32", 0x10D9),
    ("CLK_UNSIGNED_INT8", 0x10DA),
    ("CLK_UNSIGNED_INT16", 0x10DB),
    ("CLK_UNSIGNED_INT32", 0x10DC),
    ("CLK_HALF_FLOAT", 0x10DD),
    ("CLK_FLOAT", 0x10DE),
    ("CLK_UNORM_INT24", 0x10DF),
    ("CLK_R", 0x10B0),
    ("CLK_A", 0x10B1),
    ("CLK_RG", 0x10B2),
    ("CLK_RA", 0x10B3),
    ("CLK_RGB", 0x10B4),
    ("CLK_RGBA", 0x10B5),
    ("CLK_BGRA", 0x10B6),
    ("CLK_ARGB", 0x10B7),
    ("CLK_INTENSITY", 0x10B8),
    ("CLK_LUMINANCE", 0x10B9),
    ("CLK_Rx", 0x10BA),
    ("CLK_RGx", 0x10BB),
    ("CLK_RGBx", 0x10BC),
    ("CLK_DEPTH", 0x10BD),
    ("CLK_DEPTH_STENCIL", 0x10BE),
    ("CLK_sRGB", 0x10BF),
    ("CLK_sRGBx", 0x10C0),
    ("CLK_sRGBA", 0x10C1),
    ("CLK_sBGRA", 0x10C2),
    ("CLK_ABGR", 0x10C3),
    ("CL_COMPLETE", 0x0),
    ("CL_RUNNING", 0x1),
    ("CL_SUBMITTED", 0x2),
    ("CL_QUEUED", 0x3),
    ("CLK_SUCCESS", 0),
    ("CLK_ENQUEUE_FAILURE", -101),
    ("CLK_INVALID_QUEUE", -102),
    ("CLK_INVALID_NDRANGE", -160),
    ("CLK_INVALID_EVENT_WAIT_LIST", -57),
    ("CLK_DEVICE_QUEUE_FULL", -161),
    ("CLK_INVALID_ARG_SIZE", -51),
    ("CLK_EVENT_ALLOCATION_FAILURE", -100),
    ("CLK_OUT_OF_RESOURCES", -5),
    ("CLK_NULL_QUEUE", 0),
    ("CLK_ENQUEUE_FLAGS_NO_WAIT", 0x0),
    ("CLK_ENQUEUE_FLAGS_WAIT_KERNEL", 0x1),
    ("CLK_ENQUEUE_FLAGS_WAIT_WORK_GROUP", 0x2),
    ("CLK_PROFILING_COMMAND_EXEC_TIME", 0x1),
    ("MAX_WORK_DIM", 3),
    ("memory_order_relaxed", 0),
    ("memory_order_acquire", 2),
    ("memory_order_release", 3),
    ("memory_order_acq_rel", 4),
    ("memory_order_seq_cst", 5),
    ("memory_scope_work_item", 0),
    ("memory_scope_work_group", 1),
    ("memory_scope_device", 2),
    ("memory_scope_all_svm_devices", 3),
    ("memory_scope_all_devices", 3),
    ("memory_scope_sub_group", 4),
    ("CL_VERSION_1_0", 100),
    ("CL_VERSION_1_1", 110),
    ("CL_VERSION_1_2", 120),
    ("CL_VERSION_2_0", 200),
    ("CL_VERSION_3_0", 300),
];

/// With a plausible value for each.
const DEVICE_CHOICES: &[(&str, i128)] = &[
    ("FP_ILOGB0", i32::MIN as i128),
    ("FP_ILOGBNAN", i32::MAX as i128),
    ("__OPENCL_VERSION__", 300),
    ("__OPENCL_C_VERSION__", 120),
    ("__ENDIAN_LITTLE__", 1),
    ("__IMAGE_SUPPORT__", 1),
    ("__clang__", 1),
    ("__llvm__", 1),
    ("__clang_major__", 15),
    ("__clang_minor__", 0),
    ("__clang_patchlevel__", 0),
];

/// Each has a `double` form, and forms that end in `_F` and `_H`.
const MATHEMATICAL: &[(&str, f64)] = &[
    ("M_E", consts::E),
    ("M_LOG2E", consts::LOG2_E),
    ("M_LOG10E", consts::LOG10_E),
    ("M_LN2", consts::LN_2),
    ("M_LN10", consts::LN_10),
    ("M_PI", consts::PI),
    ("M_PI_2", consts::FRAC_PI_2),
    ("M_PI_4", consts::FRAC_PI_4),
    ("M_1_PI", consts::FRAC_1_PI),
    ("M_2_PI", consts::FRAC_2_PI),
    ("M_2_SQRTPI", consts::FRAC_2_SQRT_PI),
    ("M_SQRT2", consts::SQRT_2),
    ("M_SQRT1_2", consts::FRAC_1_SQRT_2),
];

pub(crate) fn constant(name: &str) -> Option<Constant> {
    let (stem, rest) = name.split_once('_').unwrap_or((name, ""));
    match stem {
        "CHAR" | "SCHAR" if rest != "BIT" => integer_limit(Char, rest),
        "UCHAR" => integer_limit(Uchar, rest),
        "SHRT" => integer_limit(Short, rest),
        "USHRT" => integer_limit(Ushort, rest),
        "INT" => integer_limit(Int, rest),
        "UINT" => integer_limit(Uint, rest),
        "LONG" => integer_limit(Long, rest),
        "ULONG" => integer_limit(Ulong, rest),
        "HALF" => float_limit(Half, rest),
        "FLT" => float_limit(Float, rest),
        "DBL" => float_limit(Double, rest),
        "M" => match name.rsplit_once('_')? {
            (name, "H") => Some(float(Half, find(MATHEMATICAL, name)?)),
            (name, "F") => Some(float(Float, find(MATHEMATICAL, name)?)),
            _ => Some(float(Double, find(MATHEMATICAL, name)?)),
        },
        _ => match name {
            "MAXFLOAT" => Some(float(Float, greatest(Float))),
            "INFINITY" | "HUGE_VALF" => Some(float(Float, f64::INFINITY)),
            "HUGE_VAL" => Some(float(Double, f64::INFINITY)),
            "NAN" => Some(float(Float, f64::NAN)),
            _ => find(INTEGERS, name)
                .map(|value| integer(Int, value))
                .or_else(|| Some(Constant { is_device_choice: true, ..integer(Int, find(DEVICE_CHOICES, name)?) })),
        },
    }
}

fn find<T: Copy>(table: &[(&str, T)], name: &str) -> Option<T> {
    table.iter().find(|(known, _)| *known == name).map(|(_, value)| *value)
}

fn integer(scalar: Scalar, value: i128) -> Constant {
    Constant { scalar, value: Some(value), float: None, is_device_choice: false }
}

fn float(scalar: Scalar, value: f64) -> Constant {
    Constant { scalar, value: None, float: Some(value), is_device_choice: false }
}

fn integer_limit(scalar: Scalar, limit: &str) -> Option<Constant> {
    match limit {
        "MIN" if scalar.is_signed_integer() => Some(integer(scalar.max(Int), scalar.range().0)),
        "MAX" => Some(integer(scalar.max(Int), scalar.range().1)),
        _ => None,
    }
}

fn float_limit(scalar: Scalar, limit: &str) -> Option<Constant> {
    let (precision, min_exponent, greatest_exponent) = format(scalar);
    let value = match limit {
        "MAX" => return Some(float(scalar, greatest(scalar))),
        "MIN" => return Some(float(scalar, min_normal(scalar))),
        "EPSILON" => return Some(float(scalar, epsilon(scalar))),
        "RADIX" => 2,
        "MANT_DIG" => precision,
        "MIN_EXP" => min_exponent + 1,
        "MAX_EXP" => greatest_exponent + 1,
        "DIG" => -epsilon(scalar).log10() as i32,
        "MIN_10_EXP" => min_normal(scalar).log10() as i32,
        "MAX_10_EXP" => greatest(scalar).log10() as i32,
        _ => return None,
    };
    Some(integer(Int, value.into()))
}
