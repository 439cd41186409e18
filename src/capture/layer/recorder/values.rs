//! From an argument, and the memory that it points to, to a trace's value.

use std::ffi::{CStr, c_char};
use std::slice;

use opencl_sys::*;

use super::super::driver::{c_text, describe, list};
use super::super::tape::{Entry, MAX_BYTES};
use super::super::{Handle, system};
use super::{Mapping, Obstacle, Recorder};
use crate::api::ObjectKind;
use crate::trace::{Function, Id, Parameter, Span, Value, data, pixel_size};

impl Recorder {
    fn object(&self, kind: ObjectKind, handle: Handle) -> Result<Id, Obstacle> {
        self.objects.get(&(kind, handle)).copied().ok_or_else(|| "is given an object that was not recorded".into())
    }

    fn in_allocation(&self, address: Handle) -> Option<Value> {
        let (start, &(base, size)) = self.allocations.range(..=address).next_back()?;
        (address - start < size).then_some(Value::Pointer { base, offset: address - start })
    }

    fn charge(&mut self, size: usize) -> Result<(), Obstacle> {
        self.bytes = self.bytes.saturating_add(size);
        if self.bytes > MAX_BYTES { Err(format!("passes the limit of {} MB of data", MAX_BYTES >> 20)) } else { Ok(()) }
    }

    pub(super) unsafe fn input(&mut self, address: Handle, size: usize, keeps_place: bool) -> Result<Value, Obstacle> {
        self.charge(size)?;
        // A call that is to fail may name more than there is.
        let bytes = system::copy_of(address, size).ok_or("is given memory that cannot be read")?;
        Ok(Value::Input { bytes: data(bytes), skew: skew(address, keeps_place) })
    }

    unsafe fn use_device(&mut self, device: Handle, is_for_queue: bool) -> Result<Value, Obstacle> {
        if device != self.device && device != 0 && (is_for_queue || self.device == 0) {
            if self.has_queue {
                return Err("is for a second device".into());
            }
            self.device = device;
            self.append(&Entry::Device(describe(device)))?;
        }
        self.has_queue |= is_for_queue;
        Ok(Value::Device)
    }

    pub(super) unsafe fn value(
        &mut self,
        function: Function,
        words: &[usize],
        index: usize,
    ) -> Result<Value, Obstacle> {
        let word = words[index];
        let count = || words[index - 1] as u32;
        let numbers = |count: usize| Value::Numbers(sizes(word, count).iter().map(|&size| size as u64).collect());
        // Patterns and colours are copied at once, from wherever they are.
        let keeps_place = !function.name().contains("Fill");
        Ok(match function.parameters()[index] {
            Parameter::Topic
            | Parameter::Number
            | Parameter::Size
            | Parameter::Offset
            | Parameter::Named(_)
            | Parameter::Flags(_) => Value::Number(word as u64),
            Parameter::Blocking => Value::Number((word != 0).into()),
            Parameter::Count => Value::Count,
            Parameter::Status => Value::Status,
            Parameter::Scratch => Value::Output { size: size_of::<usize>(), skew: None },
            Parameter::Ignored => Value::Null,
            _ if word == 0 => Value::Null,
            Parameter::Object(kind) => Value::Object(self.object(kind, word)?),
            Parameter::Device => self.use_device(word, true)?,
            Parameter::AskedDevice => Value::Device,
            Parameter::Devices => {
                self.use_device(sizes(word, count() as usize).first().copied().unwrap_or(0), false)?
            }
            Parameter::Events | Parameter::Objects(_) if count() == 0 => Value::Null,
            Parameter::Events => {
                let events = sizes(word, count() as usize).iter().map(|&event| self.object(ObjectKind::Event, event));
                Value::Events(events.collect::<Result<_, _>>()?)
            }
            Parameter::Objects(_) if function.name() == "clCompileProgram" => return Err("is given headers".into()),
            Parameter::Objects(kind) => {
                let objects = sizes(word, count() as usize).iter().map(|&handle| self.object(kind, handle));
                Value::Objects(objects.collect::<Result<_, _>>()?)
            }
            Parameter::Binaries => match (sizes(word, 1), sizes(words[index - 1], 1)) {
                (&[binary], &[length]) if binary != 0 => self.input(binary, length, false)?,
                _ => Value::Null,
            },
            Parameter::Intermediate => self.input(word, words[index + 1], false)?,
            Parameter::NewEvent => Value::NewEvent,
            Parameter::Callback => Value::Callback,
            Parameter::Sizes(count) => numbers(words[count].min(3)),
            Parameter::Tuple(count) => numbers(count),
            Parameter::Properties(..) => {
                let pairs = (0..).step_by(2).take_while(|&at| *(word as *const u64).add(at) != 0).count();
                Value::Numbers(list(word as *const u64, 2 * pairs as u32 + 1).into())
            }
            Parameter::Format => Value::Numbers(list(word as *const u32, 2).iter().map(|&code| code.into()).collect()),
            Parameter::Description => self.description(&*(word as *const cl_image_desc))?,
            Parameter::Text => Value::Text(c_text(word as *const c_char)),
            Parameter::Sources => {
                self.source(list(word as *const *const c_char, count()), sizes(words[index + 1], count() as usize))?
            }
            Parameter::Pointer => {
                let is_it = |mapping: &&Mapping| (mapping.memory, mapping.address) == (words[index - 1], word);
                let mapped = self.mappings.iter().find(is_it).map(|mapping| mapping.pointer.clone());
                mapped.or(self.in_allocation(word)).ok_or("is given a pointer that was not recorded")?
            }
            Parameter::Argument => {
                let handle = (words[2] == size_of::<Handle>()).then(|| (word as *const Handle).read_unaligned());
                let mut known = [ObjectKind::Memory, ObjectKind::Sampler]
                    .into_iter()
                    .filter_map(|kind| self.objects.get(&(kind, handle?)));
                match known.next() {
                    Some(&first) => Value::HandleOf(known.fold(first, |latest, &id| latest.max(id))),
                    None => self.input(word, words[2], false)?,
                }
            }
            Parameter::Input(_) | Parameter::Output(_)
                if function.name() == "clEnqueueSVMMemcpy" && self.in_allocation(word).is_some() =>
            {
                self.in_allocation(word).unwrap_or(Value::Null)
            }
            Parameter::Input(span) => self.input(word, self.length(span, words, index)?, keeps_place)?,
            Parameter::Output(span) => {
                let size = self.length(span, words, index)?;
                self.charge(if function.is_plain_query() { 0 } else { size })?;
                Value::Output { size, skew: skew(word, function.name().starts_with("clEnqueue")) }
            }
        })
    }

    unsafe fn source(&mut self, strings: &[*const c_char], lengths: &[usize]) -> Result<Value, Obstacle> {
        let part = |(index, &string): (usize, &*const c_char)| match lengths.get(index) {
            _ if string.is_null() => &[][..],
            None | Some(0) => CStr::from_ptr(string).to_bytes(),
            Some(&length) => slice::from_raw_parts(string.cast(), length),
        };
        let bytes: Vec<u8> = strings.iter().enumerate().flat_map(part).copied().filter(|&byte| byte != 0).collect();
        self.charge(bytes.len())?;
        Ok(Value::Text(String::from_utf8_lossy(&bytes).into()))
    }

    fn description(&self, image: &cl_image_desc) -> Result<Value, Obstacle> {
        if image.num_mip_levels > 1 || image.num_samples > 0 {
            return Err("is for an image with levels or samples".into());
        }
        let buffer = (!image.buffer.is_null()).then(|| self.object(ObjectKind::Memory, image.buffer as Handle));
        let kind = image.image_type;
        // A size that its type lacks may hold anything.
        let has_rows = matches!(kind, CL_MEM_OBJECT_IMAGE2D | CL_MEM_OBJECT_IMAGE2D_ARRAY | CL_MEM_OBJECT_IMAGE3D);
        let is_array = matches!(kind, CL_MEM_OBJECT_IMAGE1D_ARRAY | CL_MEM_OBJECT_IMAGE2D_ARRAY);
        let shape = [
            kind as usize,
            image.image_width,
            if has_rows { image.image_height } else { 0 },
            if kind == CL_MEM_OBJECT_IMAGE3D { image.image_depth } else { 0 },
            if is_array { image.image_array_size } else { 0 },
            image.image_row_pitch,
            image.image_slice_pitch,
        ];
        Ok(Value::Image(shape.map(|number| number as u64), buffer.transpose()?))
    }

    /// Of the host's memory at the parameter `index`.
    unsafe fn length(&self, span: Span, words: &[usize], index: usize) -> Result<usize, Obstacle> {
        let triple = |at: usize| <[usize; 3]>::try_from(sizes(words[at], 3)).ok();
        let pitches = || [words[index - 2], words[index - 1]];
        let length = || match span {
            Span::Size(at) => Some(words[at]),
            Span::Fixed(size) => Some(size),
            Span::Rectangle(at) => end_of(triple(at)?, triple(at + 1)?, 1, pitches()),
            Span::Pixels => {
                let &(size, is_array_of_rows) = self.images.get(&self.object(ObjectKind::Memory, words[1]).ok()?)?;
                let [row, slice] = pitches();
                end_of([0; 3], triple(4)?, size, if is_array_of_rows && slice > 0 { [slice, 0] } else { [row, slice] })
            }
            Span::Image => {
                let format = (words[2] as *const cl_image_format).as_ref()?;
                let size = pixel_size(format.image_channel_order.into(), format.image_channel_data_type.into())?;
                let Value::Image(shape, _) = self.description((words[3] as *const cl_image_desc).as_ref()?).ok()?
                else {
                    return None;
                };
                let [_, width, height, depth, length, row, slice] = shape.map(|number| number as usize);
                let row = row.max(width.checked_mul(size)?);
                slice.max(row.checked_mul(height.max(1))?).checked_mul(depth.max(length).max(1))
            }
        };
        length().ok_or_else(|| "has memory of a size that clreduce cannot work out".into())
    }
}

fn skew(address: Handle, is_kept: bool) -> Option<u16> {
    is_kept.then_some((address % 4096) as u16)
}

unsafe fn sizes<'a>(address: usize, count: usize) -> &'a [usize] {
    list(address as *const usize, count as u32)
}

/// The offset past a region's last byte.
fn end_of(
    origin: [usize; 3],
    [width, height, depth]: [usize; 3],
    unit: usize,
    [row, slice]: [usize; 2],
) -> Option<usize> {
    let row = if row == 0 { width.checked_mul(unit)? } else { row };
    let slice = if slice == 0 { row.checked_mul(height)? } else { slice };
    let steps = [
        (origin[0], unit),
        (width, unit),
        (origin[1], row),
        (height.checked_sub(1)?, row),
        (origin[2], slice),
        (depth.checked_sub(1)?, slice),
    ];
    steps.into_iter().try_fold(0, |end: usize, (count, pitch)| end.checked_add(count.checked_mul(pitch)?))
}
