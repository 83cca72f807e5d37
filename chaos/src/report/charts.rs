//! The report's charts, as SVG. They share one time axis, so that a dip stands above its fault.

use maud::{Markup, html};

use super::{KINDS, Tally};
use crate::history::Time;
use crate::real::{Fault, Incident, Run};

const LEFT: f64 = 110.0;
const WIDTH: f64 = 980.0;
const TOP: f64 = 10.0;
const HEIGHT: f64 = 170.0;
const LANE_HEIGHT: f64 = 14.0;
const MOST_SLICES: Time = 400;
/// The latency chart goes from 1 ms to this power of ten.
const DECADES: u32 = 5;

pub const PERCENTILES: [(&str, &str, usize); 3] =
    [("good", "median", 50), ("warn", "p99", 99), ("bad", "slowest", 100)];

pub struct Charts<'a> {
    run: &'a Run,
    slice_seconds: Time,
    slices: Vec<Tally>,
}

/// The least of 1, 2, 5, 10 and so on that makes no more than `most` steps up to `value`.
fn round_step(value: i64, most: i64) -> i64 {
    let mut steps = (0..).flat_map(|power| [1, 2, 5].map(|digit| digit * 10_i64.pow(power)));
    steps.find(|step| step * most >= value).expect("the steps have no end")
}

fn tenths(length: f64) -> String {
    format!("{length:.1}")
}

impl<'a> Charts<'a> {
    pub fn new(run: &'a Run) -> Self {
        let slice_seconds = round_step(run.traded_until / 1000, MOST_SLICES);
        let mut slices = vec![Tally::default(); (run.traded_until / 1000 / slice_seconds + 1) as usize];
        for call in super::calls(run) {
            slices[(call.end / 1000 / slice_seconds) as usize].add(call);
        }
        Self { run, slice_seconds, slices }
    }

    fn x(&self, time: Time) -> f64 {
        LEFT + WIDTH * time as f64 / (1000 * self.slice_seconds * self.slices.len() as Time) as f64
    }

    fn x_of_slice(&self, slice: f64) -> f64 {
        LEFT + WIDTH * slice / self.slices.len() as f64
    }

    fn bar(&self, incident: &Incident, class: &str, y: f64, height: f64) -> Markup {
        let Incident { fault, start, end, details } = incident;
        let width = (self.x(*end) - self.x(*start)).max(2.0);
        html! {
            rect class=(class) x=(tenths(self.x(*start))) y=(y) width=(tenths(width)) height=(height) {
                title { (fault) " at " (tenths(*start as f64 / 1000.0)) " s: " (details) }
            }
        }
    }

    /// `rules` are labels with their distances from the top.
    fn frame(&self, name: &str, height: f64, rules: Vec<(String, f64)>, content: Markup) -> Markup {
        let seconds = self.run.traded_until / 1000;
        html! {
            svg role="img" aria-label=(name) viewBox={ "0 0 " (LEFT + WIDTH + 20.0) " " (TOP + height + 20.0) } {
                @for (label, y) in rules {
                    line x1=(LEFT) x2=(LEFT + WIDTH) y1=(tenths(TOP + y)) y2=(tenths(TOP + y)) {}
                    text x=(LEFT - 8.0) y=(tenths(TOP + y + 4.0)) text-anchor="end" { (label) }
                }
                @for second in (0..=seconds).step_by(round_step(seconds, 12) as usize) {
                    text x=(tenths(self.x(1000 * second))) y=(TOP + height + 15.0) text-anchor="middle" {
                        (second) " s"
                    }
                }
                (content)
            }
        }
    }

    fn shades(&self) -> Markup {
        html! { @for incident in &self.run.incidents { (self.bar(incident, "shade", TOP, HEIGHT)) } }
    }

    pub fn throughput(&self) -> Markup {
        let most = self.slices.iter().map(Tally::calls).max().unwrap_or(0) as i64 / self.slice_seconds;
        let step = round_step(most, 5);
        let top = (most / step + 1) * step;
        let rules =
            (0..=top).step_by(step as usize).map(|rate| (rate.to_string(), HEIGHT * (1.0 - rate as f64 / top as f64)));
        let height = |calls: usize| HEIGHT * calls as f64 / (top * self.slice_seconds) as f64;
        let bars = html! {
            (self.shades())
            @for (slice, tally) in self.slices.iter().enumerate() {
                @for (kind, count) in tally.by_kind.iter().enumerate().filter(|(_, count)| **count > 0) {
                    rect class=(KINDS[kind].0) x=(tenths(self.x_of_slice(slice as f64)))
                        y=(tenths(TOP + HEIGHT - height(tally.by_kind[..=kind].iter().sum())))
                        width=(tenths(self.x_of_slice(0.9) - LEFT)) height=(tenths(height(*count))) {}
                }
            }
        };
        self.frame("Answers a second", HEIGHT, rules.collect(), bars)
    }

    pub fn latency(&self) -> Markup {
        let y = |millis: Time| HEIGHT * (1.0 - (millis.max(1) as f64).log10() / f64::from(DECADES));
        let rules = (0..=DECADES).map(|power| 10_i64.pow(power)).map(|millis| (format!("{millis} ms"), y(millis)));
        let points = |percent| {
            let point = |(slice, tally): (usize, &Tally)| {
                Some(format!("{:.1},{:.1} ", self.x_of_slice(slice as f64 + 0.5), TOP + y(tally.percentile(percent)?)))
            };
            self.slices.iter().enumerate().filter_map(point).collect::<String>()
        };
        let lines = html! {
            (self.shades())
            @for (class, _, percent) in PERCENTILES.into_iter().rev() {
                polyline class=(class) points=(points(percent)) {}
            }
        };
        self.frame("Latency", HEIGHT, rules.collect(), lines)
    }

    pub fn faults(&self, faults: &[Fault]) -> Markup {
        let middle = |lane: usize| LANE_HEIGHT * lane as f64;
        let bars = html! {
            @for (lane, fault) in faults.iter().enumerate() {
                @for incident in self.run.incidents.iter().filter(|incident| incident.fault == *fault) {
                    (self.bar(incident, "plain", TOP + middle(lane) - 5.0, 10.0))
                }
            }
        };
        let rules = faults.iter().enumerate().map(|(lane, fault)| (fault.to_string(), middle(lane)));
        self.frame("Faults", middle(faults.len()), rules.collect(), bars)
    }
}
