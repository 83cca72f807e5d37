//! The terms of a sale that `follows` another.

use super::{Draft, Edit, Terms};
use crate::input::Invalid;
use crate::{Millis, Phase, Sale};

/// Enough for a sweep to carry the units over.
const HANDOVER: Millis = 5000;

impl Draft {
    /// For a new sale. It has what it leaves out from the earlier one, but for the times and the stock.
    pub fn into_round(self, edit: Edit, earlier: &Sale, now: Millis) -> Result<Terms, Invalid> {
        let mut base = earlier.terms.clone();
        (base.settings.starts_at, base.settings.ends_at, base.settings.visible_at) = (None, None, None);
        base.settings.follows = Some(earlier.id.clone());
        base.items.iter_mut().for_each(|item| item.stock = 0);
        let terms = self.into_terms(if edit == Edit::Replace { edit } else { Edit::Patch }, Some(&base))?;

        // Its first buyers would be told that it is sold out.
        let opens_in_time = terms
            .settings
            .starts_at
            .zip(earlier.terms.settings.ends_at)
            .is_some_and(|(start, end)| end + HANDOVER <= start);
        if earlier.phase(now) != Phase::Ended && !opens_in_time && terms.items.iter().all(|item| item.stock == 0) {
            let problem = format_args!(
                "must be at least 5 s after the `ends_at` of {:?}, since this round has no `stock` until that has ended",
                earlier.id
            );
            return Err(Invalid::new("starts_at", problem));
        }
        Ok(terms)
    }
}
