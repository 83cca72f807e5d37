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

        // Its first buyers would find nothing to buy.
        let opens_in_time = terms
            .settings
            .starts_at
            .zip(earlier.terms.settings.ends_at)
            .is_some_and(|(start, end)| end + HANDOVER <= start);
        if earlier.phase(now) != Phase::Ended && !opens_in_time && terms.items.iter().all(|item| item.stock == 0) {
            const WHY: &str = "this round has no `stock` until that has ended";
            let id = &earlier.id;
            return Err(match earlier.terms.settings.ends_at {
                Some(_) => Invalid::new(
                    "starts_at",
                    format!("must be at least 5 s after the `ends_at` of {id:?}, since {WHY}"),
                ),
                None => Invalid::new(
                    "follows",
                    format!("names {id:?}, which never ends, and {WHY}. Give it an `ends_at` first"),
                ),
            });
        }
        Ok(terms)
    }
}
