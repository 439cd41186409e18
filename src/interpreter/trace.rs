//! The value trace: the values that lead to one component of an output.

use super::value::{Site, Slot};
use crate::case::ValueTrace;
use crate::launch::{Component, Value};
use crate::syntax::Program;

/// Past this many values, no trace is given.
const MAX_EVENTS: usize = 1 << 20;

/// It sees every probed value, and the component just before that.
pub(super) struct Trace {
    pub arg: usize,
    pub component: Component,
    bits: Option<u64>,
    events: Vec<([usize; 3], Site, Slot)>,
    /// How many events there were when the component last changed.
    stored_after: usize,
}

impl Trace {
    pub fn new(arg: usize, component: Component) -> Trace {
        Trace { arg, component, bits: None, events: Vec::new(), stored_after: 0 }
    }

    pub fn see(&mut self, memory: &[u8]) {
        let bits = self.component.bits(memory);
        if self.bits.replace(bits).is_some_and(|old| old != bits) {
            self.stored_after = self.events.len();
        }
    }

    pub fn record(&mut self, item: [usize; 3], site: Site, value: Slot) {
        self.events.extend((self.events.len() < MAX_EVENTS).then_some((item, site, value)));
    }

    /// `None` if the component never changes.
    pub fn value_trace(&self, program: &Program) -> Option<ValueTrace> {
        let before = &self.events[..Some(self.stored_after).filter(|count| *count < MAX_EVENTS)?];
        let item = before.last()?.0;
        let step = |&(_, site, value): &([usize; 3], Site, Slot)| {
            let node = program.node(site.0 as usize);
            let scalar = node.ty().scalar().filter(|_| node.is_expression() && !value.mark.is_meaningless())?;
            Some((node.id(), Value::from_bits(scalar, value.bits & u64::MAX >> (64 - scalar.bits()))))
        };
        let [steps, others] = [true, false]
            .map(|is_own| before.iter().filter(|event| (event.0 == item) == is_own).filter_map(step).collect());
        Some(ValueTrace { item, steps, others })
    }
}
