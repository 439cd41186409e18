//! How far launches were checked.

use crate::oracle::Prediction;

#[derive(Clone, Copy, Default)]
pub(super) struct Coverage {
    pub compared: u64,
    /// Of those that were compared.
    pub interpreted_whole: u64,
    pub interpreted_in_part: u64,
}

impl Coverage {
    pub fn count_interpreted(&mut self, prediction: &Prediction) {
        let count = match prediction.outputs() {
            None if prediction.fault().is_some() => &mut self.interpreted_in_part,
            None => return,
            Some(_) if prediction.is_sample() || prediction.has_gap() => &mut self.interpreted_in_part,
            Some(_) => &mut self.interpreted_whole,
        };
        *count += 1;
    }

    pub fn total<'a>(parts: impl Iterator<Item = &'a Coverage>) -> Coverage {
        parts.fold(Coverage::default(), |total, part| Coverage {
            compared: total.compared + part.compared,
            interpreted_whole: total.interpreted_whole + part.interpreted_whole,
            interpreted_in_part: total.interpreted_in_part + part.interpreted_in_part,
        })
    }
}
