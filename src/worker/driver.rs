//! The calls into OpenCL.
//!
//! It uses opencl3's thin functions, not its objects: those panic when a release fails, and here a failing
//! call is a finding.

use std::cell::OnceCell;
use std::ffi::{CString, c_void};
use std::ptr::{null, null_mut};

use opencl3::context::context::{create_context, release_context};
use opencl3::device::{CL_DEVICE_TYPE_ALL, CL_DEVICE_TYPE_CPU, CL_DEVICE_TYPE_GPU};
use opencl3::platform::Platform;
use opencl3::types::{cl_command_queue, cl_context, cl_image_format, cl_int, cl_kernel, cl_mem, cl_program};
use opencl3::{command_queue as queue, error_codes, kernel, memory, program};

use super::header::TrimmedHeader;
use super::{Device, DeviceKind, Fate, Start};
use crate::drivers::{Compiles, Forks, KnownDriver};
use crate::launch::{AccessFlag, Arg, Bytes, Call, Image, MemoryObject};

pub(super) type Handle = *mut c_void;
type Called<T> = Result<T, Fate>;

/// `CL_OUT_OF_RESOURCES` for -5.
pub(crate) fn error_name(code: i32) -> String {
    match error_codes::error_text(code) {
        "UNKNOWN_ERROR" => format!("error {code}"),
        name => name.into(),
    }
}

/// Whether the error says that the launch does not suit the kernel or the device.
pub(crate) fn is_misuse(code: i32) -> bool {
    use error_codes::*;
    [
        CL_IMAGE_FORMAT_MISMATCH,
        CL_IMAGE_FORMAT_NOT_SUPPORTED,
        CL_INVALID_ARG_INDEX,
        CL_INVALID_ARG_SIZE,
        CL_INVALID_ARG_VALUE,
        CL_INVALID_BUFFER_SIZE,
        CL_INVALID_GLOBAL_OFFSET,
        CL_INVALID_GLOBAL_WORK_SIZE,
        CL_INVALID_IMAGE_DESCRIPTOR,
        CL_INVALID_IMAGE_FORMAT_DESCRIPTOR,
        CL_INVALID_IMAGE_SIZE,
        CL_INVALID_KERNEL_ARGS,
        CL_INVALID_KERNEL_DEFINITION,
        CL_INVALID_KERNEL_NAME,
        CL_INVALID_MEM_OBJECT,
        CL_INVALID_SAMPLER,
        CL_INVALID_WORK_DIMENSION,
        CL_INVALID_WORK_GROUP_SIZE,
        CL_INVALID_WORK_ITEM_SIZE,
    ]
    .contains(&code)
}

/// Whether the error says that the host or the device has too little of something.
pub(crate) fn is_shortage(code: i32) -> bool {
    use error_codes::*;
    [CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_OUT_OF_HOST_MEMORY, CL_OUT_OF_RESOURCES].contains(&code)
}

fn named<T>(call: &str, result: Result<T, cl_int>) -> Called<T> {
    result.map_err(|code| Fate::Failed { call: call.into(), code })
}

/// In the loader's order.
pub(super) fn platforms() -> Called<Vec<Handle>> {
    named("clGetPlatformIDs", cl3::platform::get_platform_ids())
}

pub(super) fn devices(platform: Handle) -> Vec<(Handle, Device)> {
    let platform = Platform::new(platform);
    let describe = |id: Handle| {
        let device = opencl3::device::Device::new(id);
        let tidy = |text: opencl3::Result<String>| super::single_spaced(&text.unwrap_or_default());
        let kind = match device.dev_type().unwrap_or_default() {
            bits if bits & CL_DEVICE_TYPE_CPU != 0 => DeviceKind::Cpu,
            bits if bits & CL_DEVICE_TYPE_GPU != 0 => DeviceKind::Gpu,
            _ => DeviceKind::Other,
        };
        let described = Device {
            name: tidy(device.name()),
            kind,
            platform: tidy(platform.name()),
            driver_version: tidy(device.driver_version()),
            version: tidy(device.version()),
            platform_version: tidy(platform.version()),
            extensions: tidy(device.extensions()),
            has_images: device.image_support().unwrap_or_default(),
            memory_bytes: device.global_mem_size().unwrap_or(u64::MAX),
            max_buffer_bytes: device.max_mem_alloc_size().unwrap_or(u64::MAX),
            local_bytes: device.local_mem_size().unwrap_or(u64::MAX),
            max_group_items: device.max_work_group_size().unwrap_or(usize::MAX),
            languages: languages(&device),
            address_bits: device.address_bits().unwrap_or(64),
            is_little_endian: device.endian_little().unwrap_or(true),
            is_embedded: tidy(device.profile()) == "EMBEDDED_PROFILE",
            lacks_doubles: device.double_fp_config().unwrap_or_default() == 0,
            features: features(&device),
            sub_group_sizes: sub_group_sizes(id),
            constant_bytes: device.max_constant_buffer_size().unwrap_or_default(),
        };
        (id, described)
    };
    platform.get_devices(CL_DEVICE_TYPE_ALL).unwrap_or_default().into_iter().map(describe).collect()
}

fn features(device: &opencl3::device::Device) -> Vec<String> {
    let name = |bytes: &[u8]| String::from_utf8_lossy(bytes).split('\0').next().unwrap_or_default().to_owned();
    device.opencl_c_features().unwrap_or_default().iter().map(|feature| name(&feature.name)).collect()
}

fn sub_group_sizes(device: cl3::types::cl_device_id) -> Vec<usize> {
    const CL_DEVICE_SUB_GROUP_SIZES_INTEL: u32 = 0x4108;
    let bytes = cl3::device::get_device_data(device, CL_DEVICE_SUB_GROUP_SIZES_INTEL).unwrap_or_default();
    bytes.as_chunks().0.iter().copied().map(usize::from_ne_bytes).collect()
}

/// Before OpenCL 3.0 a device names only its highest version, as in `OpenCL C 1.2`, and takes all below that.
fn languages(device: &opencl3::device::Device) -> Vec<(u32, u32)> {
    let listed = device.opencl_c_all_versions().unwrap_or_default();
    if !listed.is_empty() {
        return listed.iter().map(|language| (language.version >> 22, language.version >> 12 & 0x3ff)).collect();
    }
    let named = device.opencl_c_version().unwrap_or_default();
    let highest = named.split(' ').nth(2).and_then(|version| version.split_once('.'));
    let highest = highest.and_then(|(major, minor)| major.parse().ok().zip(minor.parse().ok())).unwrap_or((1, 2));
    [(1, 0), (1, 1), (1, 2), (2, 0)].into_iter().filter(|version| *version <= highest).collect()
}

pub(super) struct Session {
    device: Handle,
    context: cl_context,
    pub queue: cl_command_queue,
    known: Option<&'static KnownDriver>,
    pub forks: Option<Forks>,
    /// It is read when a warm build first needs it.
    header: OnceCell<Option<TrimmedHeader>>,
    /// The latest last, each with its source and options.
    programs: Vec<((String, String), cl_program)>,
    kernel: Option<cl_kernel>,
    /// By argument.
    memories: Vec<Option<cl_mem>>,
    backing_buffers: Vec<cl_mem>,
    samplers: Vec<Handle>,
}

// SAFETY: OpenCL's calls are thread-safe, and its objects belong to no thread.
unsafe impl Send for Session {}

impl Session {
    pub fn open(device: Handle, described: &Device) -> Called<Session> {
        let context = named("clCreateContext", create_context(&[device], null(), None, null_mut()))?;
        // SAFETY: the context was just made for this device.
        let queue = named("clCreateCommandQueue", unsafe { queue::create_command_queue(context, device, 0) })?;
        let known = described.known_driver();
        let has_one_thread = opencl3::device::Device::new(device).max_compute_units().is_ok_and(|units| units == 1);
        let forks = known.and_then(|known| known.forks).filter(|forks| *forks == Forks::Anywhere || has_one_thread);
        Ok(Session {
            device,
            context,
            queue,
            known,
            forks,
            header: Default::default(),
            programs: Default::default(),
            kernel: Default::default(),
            memories: Default::default(),
            backing_buffers: Default::default(),
            samplers: Default::default(),
        })
    }

    pub fn compiles_at_launch(&self) -> bool {
        self.known.is_some_and(|known| matches!(known.compiles, Compiles::AtLaunch { .. }))
    }

    fn header(&self) -> Option<&TrimmedHeader> {
        // SAFETY: by `cl_khr_icd`, an object starts with the address of its driver's table of functions.
        let library = || crate::os::library_at(unsafe { *self.device.cast::<*const c_void>() });
        self.header.get_or_init(|| TrimmedHeader::find(self.known?.header.as_ref()?, &library()?)).as_ref()
    }

    /// Makes this the program to launch, says whether it had been built before, and gives the log either way.
    pub fn build(&mut self, source: &str, options: &str, start: Start) -> (Called<bool>, String) {
        let key = (format!("{}\n", source.replace('\0', " ")), options.to_owned());
        if let Some(index) =
            self.programs.iter().position(|(built, _)| *built == key).filter(|_| start.reuses_programs())
        {
            self.programs[index..].rotate_left(1);
            return (Ok(true), self.build_log());
        }
        let quick =
            (!start.is_new()).then(|| self.header()).flatten().and_then(|header| header.put_before(&key.0, options));
        // Only the source as it was given can be said not to build.
        let result = match quick.map(|(source, options)| self.compile(&source, &options)) {
            Some(Ok(())) => Ok(()),
            _ => self.compile(&key.0, options),
        };
        if let Some((name, _)) = self.programs.last_mut().filter(|_| result.is_ok()) {
            *name = key;
        }
        (result.map(|()| false), self.build_log())
    }

    fn compile(&mut self, source: &str, options: &str) -> Called<()> {
        let program = named("clCreateProgramWithSource", program::create_program_with_source(self.context, &[source]))?;
        self.programs.push((Default::default(), program));
        match program::build_program(program, &[self.device], &c_string(options), None, null_mut()) {
            Err(error_codes::CL_BUILD_PROGRAM_FAILURE | error_codes::CL_INVALID_BUILD_OPTIONS) => Err(Fate::Rejected),
            other => named("clBuildProgram", other),
        }
    }

    /// Of the last program.
    fn build_log(&self) -> String {
        let log = |(_, built): &(_, _)| {
            program::get_program_build_data(*built, self.device, program::CL_PROGRAM_BUILD_LOG).ok()
        };
        crate::os::decode_text(&self.programs.last().and_then(log).unwrap_or_default())
    }

    /// Keeps the last program from being used again.
    pub fn forget_program(&mut self) {
        self.programs.last_mut().into_iter().for_each(|(key, _)| *key = Default::default());
    }

    /// Of the last program.
    pub fn binary(&self) -> Vec<u8> {
        let binaries = self
            .programs
            .last()
            .and_then(|(_, built)| program::get_program_info(*built, program::CL_PROGRAM_BINARIES).ok());
        binaries.map(Vec::<Vec<u8>>::from).unwrap_or_default().concat()
    }

    pub fn launch(&mut self, call: &Call) -> Called<Launched> {
        let program = self.programs.last().map_or(null_mut(), |(_, program)| *program);
        let kernel =
            *self.kernel.insert(named("clCreateKernel", kernel::create_kernel(program, &c_string(&call.kernel)))?);
        for (index, arg) in call.args.iter().enumerate() {
            let memory = arg.memory().map(|memory| self.allocate(memory)).transpose()?;
            self.memories.push(memory);
            let handle = match arg {
                Arg::SameAs(owner) => self.memories[*owner],
                Arg::Sampler(sampler) => Some(self.sampler(sampler)?),
                _ => memory,
            }
            .unwrap_or(null_mut());
            let (size, value) = match arg {
                Arg::Value(data) => (data.bytes.len(), data.bytes.as_ptr().cast()),
                Arg::Local(bytes) => (*bytes, null()),
                _ => (size_of::<Handle>(), (&raw const handle).cast()),
            };
            // SAFETY: `value` is null or points to `size` bytes, which the driver copies.
            named("clSetKernelArg", unsafe { kernel::set_kernel_arg(kernel, index as u32, size, value) })?;
        }
        let sizes = |sizes: &Option<Vec<usize>>| sizes.as_ref().map_or(null(), |sizes| sizes.as_ptr());
        let range = &call.range;
        let dimensions = call.range.global.len() as u32;
        // SAFETY: a range's lists all have one length. What the kernel then does is why this is a process of its own.
        let event = unsafe {
            queue::enqueue_nd_range_kernel(
                self.queue,
                kernel,
                dimensions,
                sizes(&range.offset),
                range.global.as_ptr(),
                sizes(&range.local),
                0,
                null(),
            )
        };
        named("clEnqueueNDRangeKernel", event).map(Launched)
    }

    /// An application's queue seldom profiles, so a session's does not until it is asked to.
    pub fn start_profiling(&mut self) -> Called<()> {
        // SAFETY: the context was made for this device. The old queue is idle, and is not used again.
        unsafe {
            let profiling = queue::create_command_queue(self.context, self.device, queue::CL_QUEUE_PROFILING_ENABLE);
            let old = std::mem::replace(&mut self.queue, named("clCreateCommandQueue", profiling)?);
            named("clReleaseCommandQueue", queue::release_command_queue(old))
        }
    }

    pub fn finish(&self) -> Called<()> {
        named("clFinish", queue::finish(self.queue))
    }

    fn sampler(&mut self, sampler: &crate::launch::Sampler) -> Called<Handle> {
        let made = cl3::sampler::create_sampler(
            self.context,
            sampler.normalized.into(),
            sampler.addressing().code,
            sampler.filter().code,
        );
        named("clCreateSampler", made).inspect(|handle| self.samplers.push(*handle))
    }

    fn allocate(&mut self, MemoryObject { data, image, access, .. }: &MemoryObject) -> Called<cl_mem> {
        let access = match access {
            AccessFlag::ReadWrite => memory::CL_MEM_READ_WRITE,
            AccessFlag::ReadOnly => memory::CL_MEM_READ_ONLY,
            AccessFlag::WriteOnly => memory::CL_MEM_WRITE_ONLY,
        };
        let flags = access | memory::CL_MEM_COPY_HOST_PTR;
        let content = data.bytes.as_ptr().cast_mut().cast();
        // SAFETY: the driver only copies from `content`, which has this length.
        let buffer = || {
            named("clCreateBuffer", unsafe { memory::create_buffer(self.context, flags, data.bytes.len(), content) })
        };
        let Some(image) = image else { return buffer() };
        let format =
            cl_image_format { image_channel_order: image.order().code, image_channel_data_type: image.channel().code };
        let backing = (image.shape().name == "1d_buffer").then(buffer).transpose()?;
        self.backing_buffers.extend(backing);
        let (flags, content) = if backing.is_some() { (access, null_mut()) } else { (flags, content) };
        // SAFETY: `content` holds exactly the image's pixels, with no gaps between rows.
        named("clCreateImage", unsafe {
            memory::create_image(self.context, flags, &format, &description(image, backing), content)
        })
    }

    pub fn read(&self, call: &Call) -> Called<Vec<Option<Bytes>>> {
        let read_one = |(arg, handle): (&Arg, &Option<cl_mem>)| {
            let (Some(memory), Some(handle)) = (arg.memory(), *handle) else { return Ok(None) };
            let mut bytes = vec![0u8; memory.data.bytes.len()];
            let length = bytes.len();
            let into = bytes.as_mut_ptr().cast();
            // SAFETY: the read blocks, and `into` has room for the whole object.
            let event = unsafe {
                match &memory.image {
                    None => named(
                        "clEnqueueReadBuffer",
                        queue::enqueue_read_buffer(self.queue, handle, 1, 0, length, into, 0, null()),
                    ),
                    Some(image) => named(
                        "clEnqueueReadImage",
                        queue::enqueue_read_image(
                            self.queue,
                            handle,
                            1,
                            [0; 3].as_ptr(),
                            image.region().as_ptr(),
                            0,
                            0,
                            into,
                            0,
                            null(),
                        ),
                    ),
                }
            };
            release_event(event?).map(|()| (*bytes != *memory.data.bytes).then(|| bytes.into()))
        };
        call.args.iter().zip(&self.memories).map(read_one).collect()
    }

    /// Releases what one run made, and all but the last `kept` programs. With none of those, the queue and context too.
    pub fn release(&mut self, kept: usize) -> Called<()> {
        let old_programs = self.programs.len().saturating_sub(kept);
        let everything = kept == 0;
        // SAFETY: each handle is ours, and is forgotten as it is released. A session is not used after `everything`.
        unsafe {
            self.kernel.take().map_or(Ok(()), |kernel| named("clReleaseKernel", kernel::release_kernel(kernel)))?;
            self.samplers
                .drain(..)
                .try_for_each(|sampler| named("clReleaseSampler", cl3::sampler::release_sampler(sampler)))?;
            let mut memories = self.memories.drain(..).flatten().chain(self.backing_buffers.drain(..));
            memories.try_for_each(|handle| named("clReleaseMemObject", memory::release_mem_object(handle)))?;
            self.programs
                .drain(..old_programs)
                .try_for_each(|(_, program)| named("clReleaseProgram", program::release_program(program)))?;
            if everything {
                named("clReleaseCommandQueue", queue::release_command_queue(self.queue))?;
                named("clReleaseContext", release_context(self.context))?;
            }
        }
        Ok(())
    }
}

/// The event of an enqueued kernel.
pub(super) struct Launched(Handle);

// SAFETY: OpenCL's calls on an event are thread-safe.
unsafe impl Sync for Launched {}

impl Launched {
    fn status(&self) -> Called<cl_int> {
        let status = cl3::event::get_event_info(self.0, cl3::event::CL_EVENT_COMMAND_EXECUTION_STATUS);
        named("clGetEventInfo", status).map(cl_int::from)
    }

    pub fn has_started(&self) -> bool {
        !self.status().is_ok_and(|status| status > cl3::event::CL_RUNNING)
    }

    /// `None` unless its queue profiles.
    pub fn time(&self) -> Option<std::time::Duration> {
        let at = |moment| cl3::event::get_event_profiling_info(self.0, moment).ok().map(u64::from);
        let nanoseconds =
            at(cl3::event::CL_PROFILING_COMMAND_END)?.checked_sub(at(cl3::event::CL_PROFILING_COMMAND_START)?)?;
        Some(std::time::Duration::from_nanos(nanoseconds))
    }

    /// `clFinish` may succeed though the kernel failed: only its event says so.
    pub fn conclude(self) -> Called<()> {
        match self.status()? {
            code @ ..0 => Err(Fate::Failed { call: "the kernel's event".into(), code }),
            _ => release_event(self.0),
        }
    }
}

fn release_event(event: Handle) -> Called<()> {
    // SAFETY: the event came from an enqueue, and is not used again.
    named("clReleaseEvent", unsafe { cl3::event::release_event(event) })
}

fn description(image: &Image, backing: Option<cl_mem>) -> opencl3::types::cl_image_desc {
    let [image_width, image_height, image_depth, image_array_size] = image.description();
    opencl3::types::cl_image_desc {
        image_type: image.shape().code,
        image_width,
        image_height,
        image_depth,
        image_array_size,
        image_row_pitch: 0,
        image_slice_pitch: 0,
        num_mip_levels: 0,
        num_samples: 0,
        buffer: backing.unwrap_or(null_mut()),
    }
}

fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', " ")).unwrap_or_default()
}
