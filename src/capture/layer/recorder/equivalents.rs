//! Functions that a trace does not hold, since others make the same objects. Those are recorded in their place.

use std::ffi::CString;

use opencl_sys::*;

use super::super::Handle;
use super::super::driver::{About, device_of_context, list};

pub(super) unsafe fn has_one(name: &str, words: &[usize]) -> bool {
    match name {
        "clCreateBufferWithProperties" | "clCreateImageWithProperties" => {
            (words[1] as *const u64).as_ref().is_none_or(|&key| key == 0)
        }
        "clCreateContextFromType"
        | "clCreateKernelsInProgram"
        | "clCreateImage2D"
        | "clCreateImage3D"
        | "clCreateSamplerWithProperties" => true,
        _ => false,
    }
}

/// For a call that has returned. `record` gets each equivalent's name, arguments and result.
pub(super) unsafe fn each(name: &str, words: &[usize], result: usize, record: impl Fn(&str, &[usize], Handle)) {
    let image = |kind: u32, [width, height, depth]: [usize; 3], pitches: [usize; 2], host: usize| {
        let description = [kind as usize, width, height, depth, 0, pitches[0], pitches[1], 0, 0];
        record("clCreateImage", &[words[0], words[1], words[2], description.as_ptr() as usize, host, 0], result);
    };
    match name {
        "clCreateKernelsInProgram" if result as i32 == CL_SUCCESS => {
            let count: usize = About::Program.get(words[0], CL_PROGRAM_NUM_KERNELS);
            for &kernel in list(words[2] as *const Handle, count.min(words[1]) as u32) {
                let name = CString::new(About::Kernel.text(kernel, CL_KERNEL_FUNCTION_NAME)).unwrap_or_default();
                record("clCreateKernel", &[words[0], name.as_ptr() as usize, 0], kernel);
            }
        }
        _ if result == 0 => {}
        "clCreateContextFromType" => {
            record("clCreateContext", &[0, 1, [device_of_context(result)].as_ptr() as usize, 0, 0, 0], result)
        }
        "clCreateBufferWithProperties" | "clCreateImageWithProperties" => {
            record(name.trim_end_matches("WithProperties"), &[&words[..1], &words[2..]].concat(), result)
        }
        "clCreateImage2D" => image(CL_MEM_OBJECT_IMAGE2D, [words[3], words[4], 0], [words[5], 0], words[6]),
        "clCreateImage3D" => {
            image(CL_MEM_OBJECT_IMAGE3D, [words[3], words[4], words[5]], [words[6], words[7]], words[8])
        }
        "clCreateSamplerWithProperties" => {
            let modes = [CL_SAMPLER_NORMALIZED_COORDS, CL_SAMPLER_ADDRESSING_MODE, CL_SAMPLER_FILTER_MODE];
            let [normalized, addressing, filter] = modes.map(|mode| About::Sampler.get::<u32>(result, mode) as usize);
            record("clCreateSampler", &[words[0], normalized, addressing, filter, 0], result);
        }
        _ => {}
    }
}
