//! The guard against small documents that expand into huge ones. A document shares it with its external entities.

use std::cell::Cell;

use super::{Code, Step, Stop};

/// Once an amount reaches the threshold, it may be at most `factor` times what has been read of the document itself.
pub struct Limit {
    pub threshold: Cell<u64>,
    pub factor: Cell<f32>,
}

pub struct Budget {
    /// On all the text that has been read.
    pub expansion: Limit,
    /// On the memory that the parser holds.
    pub memory: Limit,
    pub(super) direct: Cell<u64>,
    indirect: Cell<u64>,
}

impl Default for Budget {
    fn default() -> Self {
        let limit = |threshold: u64| Limit { threshold: threshold.into(), factor: 100.0.into() };
        Self { expansion: limit(8 << 20), memory: limit(64 << 20), direct: 0.into(), indirect: 0.into() }
    }
}

impl Budget {
    /// The size of the shortest document that can refer to an external entity.
    const LEAST_DIRECT: u64 = 22;

    fn check(&self, limit: &Limit, amount: u64, code: Code) -> Step {
        let factor = || amount as f64 / self.direct.get().max(Self::LEAST_DIRECT) as f64;
        if amount >= limit.threshold.get() && factor() > limit.factor.get().into() {
            Err(Stop::Fault(code))
        } else {
            Ok(())
        }
    }

    pub(super) fn expand(&self, len: usize) -> Step {
        self.indirect.update(|indirect| indirect + len as u64);
        self.check(&self.expansion, self.direct.get() + self.indirect.get(), Code::AmplificationLimitBreach)
    }

    pub(super) fn hold(&self, size: usize) -> Step {
        self.check(&self.memory, size as u64, Code::NoMemory)
    }
}
