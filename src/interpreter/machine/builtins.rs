//! The built-in functions that one work-item calls by itself.

use smallvec::SmallVec;

use super::access::{AccessTarget, pointer_in};
use super::copies::Manner;
use super::memory::{show, too_large};
use super::pointers::set_pointer;
use super::taint::meaningless;
use super::{Machine, Result};
use crate::interpreter::checks::sequencing::Cell;
use crate::interpreter::code::{Access, BuiltinCall, Reg};
use crate::interpreter::context::Misuse;
use crate::interpreter::finding::{Finding, FindingKind};
use crate::interpreter::library::{self, PrintArgument};
use crate::interpreter::outputs::Printed;
use crate::interpreter::pointer::Pointer;
use crate::interpreter::value::{Cause, Mark, Site, Slot};
use crate::launch::Image;
use crate::syntax::builtins::Semantics;
use crate::syntax::builtins::numeric::{Allowed, Numeric, Real};
use crate::syntax::{Scalar, Space, Type};

/// Keeps a loop that prints from filling the memory. It is far above a device's usual buffer.
pub(super) const MAX_PRINTED_BYTES: usize = 64 << 20;

/// Reading a pixel takes about as long as this many operators.
const IMAGE_STEPS: u64 = 32;

pub(super) fn slots(registers: &[Slot], call: &BuiltinCall, argument: usize) -> SmallVec<[Slot; 4]> {
    let lanes = call.arguments.get(argument).map_or(&[][..], |(lanes, _)| lanes);
    lanes.iter().map(|&lane| registers[lane as usize]).collect()
}

impl<'a> Machine<'a> {
    #[inline(always)]
    pub(super) fn numeric(&mut self, registers: &mut [Slot], call: &BuiltinCall, to: Reg, site: Site) -> Result<()> {
        let context = self.context(site);
        self.operands.clear();
        self.operands.extend(call.arguments[0].0.iter().map(|&lane| registers[lane as usize]));
        let results = &mut registers[to as usize..][..call.results as usize];
        library::numeric(&call.overload, &self.operands, results, context);
        if let Some(number) = call.overload.result.number().filter(|_| self.noise.is_some()) {
            let ulps = match call.overload.semantics {
                Semantics::Numeric(Numeric::Real(Real { allowed: Allowed::Unstated, .. })) => None,
                Semantics::Numeric(Numeric::Real(Real { allowed: Allowed::Ulps(ulps), .. })) => {
                    Some(ulps.of(number.scalar).max(1.0))
                }
                Semantics::Numeric(Numeric::Geometric { is_fast: true, .. }) => None,
                _ => Some(3.0),
            };
            results[..number.lanes].iter_mut().for_each(|result| self.perturb(result, number.scalar, ulps));
        }
        if let Some(lane) = results.iter().position(|result| result.mark == Mark::new(Cause::Domain, site)) {
            self.warn(site, |this| Some(this.show_arguments(call, lane)));
        }
        if context.math.is_finite_only || self.operands.iter().any(|operand| operand.mark.is_meaningless()) {
            self.check_numeric(call, results)?;
        }
        Ok(())
    }

    /// One lane of each argument of the numeric function that has just run.
    fn show_arguments(&self, call: &BuiltinCall, lane: usize) -> String {
        let mut first = 0;
        let shown = call.overload.parameters.iter().filter_map(Type::number).map(|number| {
            first += number.lanes;
            show(self.operands[first - number.lanes + lane % number.lanes], number.scalar)
        });
        format!("called with ({})", shown.collect::<Vec<_>>().join(", "))
    }

    #[cold]
    fn check_numeric(&self, call: &BuiltinCall, results: &[Slot]) -> Result<()> {
        // A selection is how a kernel discards a value, so it may be given any.
        let selects = matches!(call.overload.semantics, Semantics::Numeric(Numeric::Select | Numeric::BitSelect));
        let mut operands = self.operands.iter();
        for number in call.overload.parameters.iter().filter_map(Type::number).filter(|_| !selects) {
            for &operand in operands.by_ref().take(number.lanes) {
                if !number.is_vector() && matches!(operand.mark.cause(), Some(Cause::Unset | Cause::Padding)) {
                    return Err(meaningless(operand.mark, "an argument").into());
                }
                self.check_finite(number.scalar, &[operand])?;
            }
        }
        call.overload
            .result
            .number()
            .filter(|_| !selects)
            .map_or(Ok(()), |number| self.check_finite(number.scalar, &results[..number.lanes]))
    }

    /// Under `-cl-finite-math-only`.
    #[cold]
    pub(super) fn check_finite(&self, scalar: Scalar, values: &[Slot]) -> Result<()> {
        let checked = values
            .iter()
            .filter(|slot| self.plan.math.is_finite_only && scalar.is_float() && !slot.mark.is_meaningless());
        match checked.map(|slot| slot.float(scalar)).find(|value| !value.is_finite()) {
            None => Ok(()),
            Some(value) => {
                let what = if value.is_nan() { "a NaN" } else { "an infinity" };
                Err(Finding::new(
                    FindingKind::NotFinite,
                    format!("{what} occurs, though the build options promise none"),
                )
                .into())
            }
        }
    }

    pub(super) fn builtin(&mut self, registers: &mut [Slot], call: &BuiltinCall, site: Site) -> Result<()> {
        let firsts: SmallVec<[Slot; 6]> =
            (0..call.arguments.len()).filter_map(|index| Some(registers[call.argument(index)? as usize])).collect();
        for (slot, (_, ty)) in firsts.iter().zip(&call.arguments) {
            let is_pixel = matches!(call.overload.semantics, Semantics::WriteImage) && ty.is_float();
            if slot.mark.is_meaningless()
                && slot.mark.cause() != Some(Cause::Unknown)
                && ty.vector().is_none()
                && !is_pixel
            {
                return Err(meaningless(slot.mark, "an argument").into());
            }
        }
        let to = call.to as usize;
        let pointer = |registers: &[Slot]| pointer_in(registers, call.argument(0).unwrap_or_default());
        match call.overload.semantics {
            Semantics::Atomic { operation, is_c11 } => self.atomic(registers, call, operation, is_c11, site)?,
            Semantics::Fence { acquires, releases } => self.fence(&firsts, acquires, releases, site)?,
            Semantics::Ballot(query) => self.ballot(registers, call, query, site),
            Semantics::ReadImage => self.read_image(firsts[0], registers, call, site)?,
            Semantics::WriteImage => self.write_image(firsts[0], registers, call, site)?,
            Semantics::ImageQuery(_) => {
                let (image, _) = self.image(firsts[0], None)?;
                library::query_image(image, &call.overload, &mut registers[to..][..call.results as usize]);
            }
            Semantics::Printf => {
                self.print(registers, call, site)?;
                registers[to] = Slot::exact(0);
            }
            Semantics::ToSpace(space) => {
                let pointer = Some(pointer(registers)).filter(|pointer| self.space_of(*pointer) == Some(space));
                set_pointer(registers, call.to, pointer.unwrap_or(Pointer::NULL));
            }
            Semantics::GetFence => {
                let flags = if self.space_of(pointer(registers)) == Some(Space::Local) { 1 } else { 2 };
                registers[to] = Slot::derived(flags, Mark::new(Cause::Device, site));
            }
            Semantics::Memcpy { .. } | Semantics::Memset => {
                self.steer(firsts[2].mark, "a size")?;
                let mut target = self.bytes_at(registers, call, 0, 0, firsts[2].bits, site)?;
                target.mark = target.mark.max(firsts[2].mark);
                if let Semantics::Memcpy { may_overlap } = call.overload.semantics {
                    let from = self.bytes_at(registers, call, 1, 0, firsts[2].bits, site)?;
                    if !may_overlap {
                        self.check_overlap(target, from)?;
                    }
                    self.copy(target, from, Manner::default())?;
                } else {
                    let byte = Slot::derived(firsts[1].bits & 0xff, firsts[1].mark);
                    for at in target.range() {
                        self.store_at(AccessTarget { at, size: 1, ..target }, &[byte], Access::untyped(Scalar::Uchar))?;
                        self.charge(2)?;
                    }
                }
                set_pointer(registers, call.to, pointer(registers));
            }
            Semantics::Assume if firsts[0].bits != 0 || firsts[0].mark.is_meaningless() => {}
            Semantics::Assume => {
                return Err(Finding::new(FindingKind::FalseAssumption, "this assumption is false").into());
            }
            Semantics::Unreachable => {
                return Err(Finding::new(FindingKind::FalseAssumption, "this is reached, though it must not be").into());
            }
            _ => return Err(Finding::new(FindingKind::Unsupported, "the interpreter cannot run this").into()),
        }
        Ok(())
    }

    /// The image behind a handle, and its first pixel. `writes` says how it is about to be used.
    fn image(&mut self, handle: Slot, writes: Option<bool>) -> Result<(&'a Image, AccessTarget)> {
        let object = handle.bits as u32;
        let argument = (handle.bits >> 32) as u32;
        let placed = self.memory.objects.get(object as usize).copied();
        let found = placed
            .and_then(|placed| self.memory.blocks.get_mut(placed.block as usize))
            .and_then(|block| Some((block.image?, block)));
        let Some(((image, block), placed)) = found.zip(placed) else {
            return Err(Finding::new(FindingKind::Invalid, "this is no image").into());
        };
        if let Some(writes) = writes {
            block.usage.image_uses[usize::from(writes)] = Some(argument);
            if block.usage.image_uses[usize::from(!writes)].is_some_and(|other| other != argument) {
                let message = "one image is read through one argument and written through another".into();
                return Err(Misuse {
                    message,
                    rule: "a kernel may read and write an image only through one read_write argument",
                }
                .into());
            }
        }
        Ok((
            image,
            AccessTarget {
                object,
                block: placed.block,
                at: 0,
                size: image.pixel().size(),
                mark: handle.mark,
                based_on: 0,
                site: placed.site,
            },
        ))
    }

    fn read_image(&mut self, handle: Slot, registers: &mut [Slot], call: &BuiltinCall, site: Site) -> Result<()> {
        let (image, first) = self.image(handle, Some(false))?;
        let has_sampler = matches!(call.overload.parameters.get(1), Some(Type::Opaque(_)));
        let sampler = call.argument(1).filter(|_| has_sampler).map(|sampler| registers[sampler as usize].bits as u32);
        let coordinates = slots(registers, call, 1 + usize::from(has_sampler));
        if let Some(sampler) = sampler {
            self.note_sampler(first, sampler, site);
        }
        let context = self.context(site);
        if let Some(slot) = coordinates.iter().take(image.size.len()).find(|slot| slot.mark.is_meaningless()) {
            return Err(meaningless(slot.mark, "an image coordinate").into());
        }
        let access = Access::untyped(image.channel().fact);
        let mut halt = None;
        let mut fetch = |pixel: usize| {
            let mut channels = [Slot::default(); 4];
            let read = self.in_storage(AccessTarget { at: pixel * first.size, site, ..first }).and_then(|target| {
                self.admit_pixel(target)?;
                let mut places = channels.iter_mut().zip(target.range().step_by(access.scalar.size()));
                places.try_for_each(|(channel, at)| self.load_lane(target, at, access).map(|slot| *channel = slot))
            });
            halt = halt.take().or(read.err());
            channels
        };
        let colour = library::read_image(image, &call.overload, sampler, &coordinates, &mut fetch, context)?;
        registers[call.to as usize..][..call.results as usize].copy_from_slice(&colour[..call.results as usize]);
        halt.map_or_else(|| self.charge(IMAGE_STEPS), Err)
    }

    fn admit_pixel(&mut self, pixel: AccessTarget) -> Result<()> {
        if self.item.unfenced_pixels.contains(&(pixel.object, pixel.at)) {
            let rule = "a work-item sees its own write to an image only after a fence with CLK_IMAGE_MEM_FENCE";
            let race =
                self.about(pixel, FindingKind::Race, "is read where this work-item has written, with no fence between");
            return Err(Finding { rule, ..race }.into());
        }
        self.admit_read(pixel, pixel.size, |record| record)
    }

    /// Some devices keep it with the image whether its coordinates are normalised.
    fn note_sampler(&mut self, image: AccessTarget, sampler: u32, site: Site) {
        let is_normalised = library::is_normalised(sampler);
        if *self.memory.blocks[image.block as usize].usage.is_normalised.get_or_insert(is_normalised) != is_normalised {
            let predicate = "is read with both normalised and other coordinates, which not every device allows";
            self.note(FindingKind::PossibleFault, site, |this| {
                this.about(image, FindingKind::PossibleFault, predicate)
            });
        }
    }

    fn write_image(&mut self, handle: Slot, registers: &[Slot], call: &BuiltinCall, site: Site) -> Result<()> {
        let (image, first) = self.image(handle, Some(true))?;
        let coordinates = slots(registers, call, 1);
        let colour = slots(registers, call, call.arguments.len() - 1);
        let mark = coordinates.iter().take(image.size.len()).map(|slot| slot.mark).max().unwrap_or_default();
        self.steer(mark, "an image coordinate")?;
        let (pixel, channels) = library::write_image(image, &call.overload, &coordinates, &colour, self.context(site))?;
        let target =
            self.in_storage(AccessTarget { at: pixel * first.size, mark: mark.max(first.mark), site, ..first })?;
        self.item.unfenced_pixels.insert((target.object, target.at));
        self.store_at(target, &channels[..image.order().fact], Access::untyped(image.channel().fact))
    }

    fn string(&mut self, registers: &[Slot], first: Reg, site: Site) -> Result<Vec<u8>> {
        let pointer = pointer_in(registers, first);
        let mut text = Vec::new();
        loop {
            let target = self.reach(pointer, pointer.offset() + text.len() as i64, Mark::EXACT, 1, 0, site)?;
            let character = self.load_lane(target, target.at, Access::untyped(Scalar::Uchar))?;
            self.steer(character.mark, "a string")?;
            match character.bits {
                0 => return self.charge(text.len() as u64).map(|()| text),
                bits => text.push(bits as u8),
            }
        }
    }

    fn print(&mut self, registers: &[Slot], call: &BuiltinCall, site: Site) -> Result<()> {
        self.check_effect("text is printed")?;
        let format = self.string(registers, call.argument(0).unwrap_or_default(), site)?;
        let mut arguments = Vec::new();
        for (index, (lanes, ty)) in call.arguments.iter().enumerate().skip(1) {
            let is_text = ty.element().and_then(Type::scalar) == Some(Scalar::Char)
                && lanes.first().is_some_and(|&first| self.is_in_string_literal(pointer_in(registers, first)));
            arguments.push(match (ty.number(), lanes.first()) {
                (Some(number), _) => PrintArgument::Number(number, slots(registers, call, index).to_vec()),
                (_, Some(&first)) if is_text => PrintArgument::String(self.string(registers, first, site)?),
                (_, Some(&first)) if ty.is_pointer() => PrintArgument::Pointer(registers[first as usize].bits),
                _ => {
                    return Err(Misuse {
                        message: format!("argument {index} cannot be printed"),
                        rule: "printf takes numbers, string literals and pointers",
                    }
                    .into());
                }
            });
        }
        let pieces = library::printf(&format, &arguments, self.context(site))?;
        self.touch(Cell::Shared(0, 0), true)?;
        self.printed_bytes +=
            pieces.iter().map(|piece| piece.text.len() + size_of_val(piece)).sum::<usize>() + size_of::<Printed>();
        if self.printed_bytes > MAX_PRINTED_BYTES {
            return Err(too_large("the printed text", MAX_PRINTED_BYTES).into());
        }
        self.printed.push(Printed { pieces, taint: self.item.taint });
        self.charge(64)
    }
}
