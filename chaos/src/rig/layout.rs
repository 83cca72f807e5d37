//! Which processes a rig has, and how far apart they are.

use std::time::Duration;

use ledger::topology::Survive;

pub const REGIONS: [&str; 3] = ["eu", "us", "asia"];
const ROUND_TRIP_MILLIS: [[u64; 3]; 3] = [[0, 80, 220], [80, 0, 150], [220, 150, 0]];

/// Between two of [`REGIONS`].
pub fn round_trip(from: usize, to: usize) -> Duration {
    Duration::from_millis(ROUND_TRIP_MILLIS[from][to])
}

#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    /// Three nodes and two routers.
    OneRegion,
    /// Three regions, each with a router and as few nodes as will do.
    Regions(Survive),
    /// The same, with no distance between them.
    RegionsSideBySide(Survive),
}

pub struct Place {
    pub name: String,
    /// Its place among [`REGIONS`].
    pub region: usize,
}

impl Layout {
    pub fn survive(self) -> Option<Survive> {
        match self {
            Self::OneRegion => None,
            Self::Regions(survive) | Self::RegionsSideBySide(survive) => Some(survive),
        }
    }

    pub fn nodes(self) -> Vec<Place> {
        let Some(survive) = self.survive() else {
            return ["a", "b", "c"].map(|name| Place { name: name.into(), region: 0 }).into();
        };
        let count = if survive == Survive::Zone { 3 } else { 1 };
        let of_region =
            |region: usize| (1..=count).map(move |nth| Place { name: format!("{}-{nth}", REGIONS[region]), region });
        (0..REGIONS.len()).flat_map(of_region).collect()
    }

    pub fn routers(self) -> Vec<Place> {
        match self {
            Self::OneRegion => [1, 2].map(|nth| Place { name: format!("router-{nth}"), region: 0 }).into(),
            _ => (0..).zip(REGIONS).map(|(region, name)| Place { name: format!("router-{name}"), region }).collect(),
        }
    }

    /// One way.
    pub fn delay(self, from: usize, to: usize) -> Duration {
        if let Self::RegionsSideBySide(_) = self { Duration::ZERO } else { round_trip(from, to) / 2 }
    }
}
