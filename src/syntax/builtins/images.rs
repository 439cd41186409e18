//! Image functions.

use super::ImageQuery::*;
use super::Semantics::{ImageQuery, ReadImage, WriteImage};
use super::{Row, row};

macro_rules! reads {
    ($scalar:literal) => {
        concat!(
            $scalar,
            " x4: T(image1d_t,sampler_t,int) T(image1d_t,sampler_t,float) T(image1d_t,int) T(image1d_buffer_t,int)
            T(image1d_array_t,sampler_t,int2) T(image1d_array_t,sampler_t,float2) T(image1d_array_t,int2)
            T(image2d_t,sampler_t,int2) T(image2d_t,sampler_t,float2) T(image2d_t,int2)
            T(image2d_array_t,sampler_t,int4) T(image2d_array_t,sampler_t,float4) T(image2d_array_t,int4)
            T(image3d_t,sampler_t,int4) T(image3d_t,sampler_t,float4) T(image3d_t,int4)"
        )
    };
}

macro_rules! writes {
    ($scalar:literal) => {
        concat!(
            $scalar,
            " x4: void(image1d_t,int,T) void(image1d_buffer_t,int,T) void(image1d_array_t,int2,T)
            void(image2d_t,int2,T) void(image2d_array_t,int4,T) void(image3d_t,int4,T)"
        )
    };
}

const DEPTH_READS: &str = "float: T(image2d_depth_t,sampler_t,int2) T(image2d_depth_t,sampler_t,float2)
    T(image2d_depth_t,int2) T(image2d_array_depth_t,sampler_t,int4) T(image2d_array_depth_t,sampler_t,float4)
    T(image2d_array_depth_t,int4)";
const OF_ANY_IMAGE: &str = "int(image1d_t) int(image1d_buffer_t) int(image1d_array_t) int(image2d_t)
    int(image2d_array_t) int(image2d_depth_t) int(image2d_array_depth_t) int(image3d_t)";

pub(super) static ROWS: &[Row] = &[
    row("read_imagef", reads!("float"), ReadImage),
    row("read_imagef", DEPTH_READS, ReadImage),
    row("read_imageh", reads!("half"), ReadImage),
    row("read_imagei", reads!("int"), ReadImage),
    row("read_imageui", reads!("uint"), ReadImage),
    row("write_imagef", writes!("float"), WriteImage),
    row("write_imagef", "void(image2d_depth_t,int2,float) void(image2d_array_depth_t,int4,float)", WriteImage),
    row("write_imageh", writes!("half"), WriteImage),
    row("write_imagei", writes!("int"), WriteImage),
    row("write_imageui", writes!("uint"), WriteImage),
    row("get_image_width", OF_ANY_IMAGE, ImageQuery(Width)),
    row(
        "get_image_height",
        "int(image2d_t) int(image2d_array_t) int(image2d_depth_t) int(image2d_array_depth_t) int(image3d_t)",
        ImageQuery(Height),
    ),
    row("get_image_depth", "int(image3d_t)", ImageQuery(Depth)),
    row(
        "get_image_dim",
        "int2(image2d_t) int2(image2d_array_t) int2(image2d_depth_t) int2(image2d_array_depth_t) int4(image3d_t)",
        ImageQuery(Dimensions),
    ),
    row(
        "get_image_array_size",
        "size_t(image1d_array_t) size_t(image2d_array_t) size_t(image2d_array_depth_t)",
        ImageQuery(ArraySize),
    ),
    row("get_image_channel_data_type", OF_ANY_IMAGE, ImageQuery(ChannelType)),
    row("get_image_channel_order", OF_ANY_IMAGE, ImageQuery(ChannelOrder)),
];
