//! A limit on how much runs at once, shared by tasks that know nothing of each other.

use std::sync::{Condvar, Mutex};

pub(crate) struct Slots {
    free: Mutex<usize>,
    freed: Condvar,
}

/// Slots that are given back when this is dropped.
pub(crate) struct Held<'a> {
    slots: &'a Slots,
    pub count: usize,
}

impl Slots {
    pub fn new(count: usize) -> Slots {
        Slots { free: Mutex::new(count), freed: Condvar::new() }
    }

    /// Waits for one.
    pub fn take(&self) -> Held<'_> {
        *self.freed.wait_while(self.free.lock().unwrap(), |free| *free == 0).unwrap() -= 1;
        Held { slots: self, count: 1 }
    }

    /// As many as are free just now, up to `most`.
    pub fn take_spare(&self, most: usize) -> Held<'_> {
        let mut free = self.free.lock().unwrap();
        let count = most.min(*free);
        *free -= count;
        Held { slots: self, count }
    }
}

impl Drop for Held<'_> {
    fn drop(&mut self) {
        *self.slots.free.lock().unwrap() += self.count;
        self.slots.freed.notify_all();
    }
}

#[test]
fn no_more_are_held_than_there_are() {
    let slots = Slots::new(3);
    let first = slots.take();
    let spare = slots.take_spare(5);
    assert_eq!((spare.count, slots.take_spare(1).count), (2, 0));
    super::side_by_side(|| drop(slots.take()), || drop(first));
    assert_eq!(slots.take_spare(5).count, 1);
}
