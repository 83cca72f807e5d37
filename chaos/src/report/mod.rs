//! A run's report: one HTML page that needs nothing else.

mod charts;

use std::collections::BTreeSet;

use charts::{Charts, PERCENTILES};
use maud::{DOCTYPE, Markup, PreEscaped, html};

use crate::check::Promise;
use crate::history::{Call, Outcome, Time};
use crate::real::{Fault, Incident, Plan, Run};

/// How a call can end, each with its class in the style sheet.
const KINDS: [(&str, &str); 4] = [("good", "done"), ("plain", "refused"), ("warn", "unavailable"), ("bad", "unknown")];
const SHOWN_VIOLATIONS: usize = 5;
/// A fault is still felt for about this long after it has healed.
const AFTERMATH: Time = 1000;

#[derive(Clone, Default)]
struct Tally {
    by_kind: [usize; KINDS.len()],
    millis: Vec<Time>,
}

impl Tally {
    fn of<'a>(calls: impl Iterator<Item = &'a Call>) -> Self {
        let mut tally = Self::default();
        calls.for_each(|call| tally.add(call));
        tally
    }

    fn add(&mut self, call: &Call) {
        let Call { start, end, outcome, .. } = call;
        let is_of =
            [outcome.is_success(), outcome.is_refusal(), *outcome == Outcome::Unavailable, outcome.is_in_doubt()];
        self.by_kind.iter_mut().zip(is_of).for_each(|(count, is_of)| *count += usize::from(is_of));
        self.millis.push(end - start);
    }

    fn calls(&self) -> usize {
        self.millis.len()
    }

    fn percentile(&self, percent: usize) -> Option<Time> {
        let rank = self.calls().checked_sub(1)? * percent / 100;
        Some(*self.millis.clone().select_nth_unstable(rank).1)
    }

    fn cells(&self) -> Markup {
        html! {
            td { (self.calls()) }
            @for count in self.by_kind { td { (format!("{:.1}%", 100.0 * count as f64 / self.calls().max(1) as f64)) } }
            @for (.., percent) in PERCENTILES { td { (self.percentile(percent).unwrap_or(0)) } }
        }
    }
}

/// All but those that sold off the stock at the end.
fn calls(run: &Run) -> impl Iterator<Item = &Call> {
    run.sales.iter().flat_map(|sale| &sale.history.calls).filter(|call| call.end <= run.traded_until)
}

fn meets(call: &Call, incident: &Incident) -> bool {
    call.start <= incident.end + AFTERMATH && incident.start <= call.end
}

/// The command that repeats a run's choices.
pub fn command(plan: &Plan) -> String {
    let Plan { layout, seed, faults, seconds, injections, mixed, .. } = plan;
    let mut command = format!("stockade-chaos run --seed {seed} --seconds {seconds}");
    if let Some(survive) = layout.survive() {
        command += &format!(" --survive {survive}");
    }
    if *injections > 0 {
        command += &format!(" --injections {injections}");
    }
    if *faults != Fault::all_in(*layout) {
        command += &format!(" --faults {}", faults.iter().map(Fault::to_string).collect::<Vec<_>>().join(","));
    }
    if *mixed { command } else { command + " --alone" }
}

pub fn summary(run: &Run) -> String {
    let histories = || run.sales.iter().map(|sale| &sale.history);
    let cluster = match run.plan.layout.survive() {
        None => format!("Three nodes with {} shards, two routers", run.shards),
        Some(survive) => {
            format!("Three regions with `--survive {survive} --shards {}`, their routers", run.shards)
        }
    };
    let mut summary = format!(
        "{cluster} and a Postgres met {} faults in {} s of selling: {} sales, {} calls and {} versions of orders.",
        run.incidents.len(),
        run.traded_until / 1000,
        run.sales.len(),
        histories().map(|history| history.calls.len()).sum::<usize>(),
        histories().map(|history| history.versions.len()).sum::<usize>(),
    );
    let is_unmet = |fault: &&Fault| run.incidents.iter().all(|incident| incident.fault != **fault);
    let unmet: Vec<_> = run.plan.faults.iter().filter(is_unmet).map(Fault::to_string).collect();
    if !unmet.is_empty() {
        summary += &format!(" The run was too short for {}.", unmet.join(", "));
    }
    summary
}

/// With its class in the style sheet.
pub fn verdict(run: &Run, promise: Promise) -> (&'static str, String) {
    let broken = run.violations_of(promise).count();
    let unjudged = run.sales.iter().filter(|sale| !sale.is_judged_whole).count();
    let after = |faults: &[Fault]| match run.incidents.iter().any(|incident| faults.contains(&incident.fault)) {
        true => ("good", "kept".into()),
        false => ("plain", "not tested".into()),
    };
    match promise {
        _ if broken > 0 => ("bad", format!("BROKEN ({broken})")),
        Promise::DamageStaysOut => after(&[Fault::Damage, Fault::Wipe, Fault::OldCopy]),
        Promise::RestartFailsNothing => after(&[Fault::RollingRestart]),
        Promise::BackupBalances => after(&[Fault::Backup]),
        Promise::PlacesKept | Promise::NoCrash => ("good", "kept".into()),
        _ if run.sales.is_empty() => ("plain", "not tested".into()),
        _ if unjudged > 0 => ("warn", format!("not judged in {unjudged} sales")),
        _ => ("good", "kept".into()),
    }
}

fn verdicts(run: &Run) -> Markup {
    html! {
        table {
            @for (promise, name) in Promise::ALL {
                @let (class, verdict) = verdict(run, promise);
                tr {
                    td { (name) }
                    td {
                        strong class=(class) { (verdict) }
                        @for (sale, violation) in run.violations_of(promise).take(SHOWN_VIOLATIONS) {
                            div { @if let Some(sale) = sale { (sale) ": " } code { (violation.evidence) } }
                        }
                    }
                }
            }
        }
    }
}

fn calls_by_fault(run: &Run, faults: &[Fault]) -> Markup {
    let calm = calls(run).filter(|call| !run.incidents.iter().any(|incident| meets(call, incident)));
    html! {
        table.figures {
            tr {
                th { "Fault" } th { "times" } th { "calls" }
                @for (_, name) in KINDS { th { (name) } }
                @for (_, name, _) in PERCENTILES { th { (name) " ms" } }
            }
            tr { td { "none" } td {} (Tally::of(calm).cells()) }
            @for fault in faults {
                @let its: Vec<_> = run.incidents.iter().filter(|incident| incident.fault == *fault).collect();
                @let met = calls(run).filter(|call| its.iter().any(|incident| meets(call, incident)));
                tr { td { (fault) } td { (its.len()) } (Tally::of(met).cells()) }
            }
        }
    }
}

fn legend(entries: impl IntoIterator<Item = (&'static str, &'static str)>) -> Markup {
    html! { div.legend { @for (class, name) in entries { span { b class=(class) { "■ " } (name) } } } }
}

pub fn page(run: &Run) -> String {
    let (charts, is_kept) = (Charts::new(run), run.all_violations().next().is_none());
    let faults = Vec::from_iter(run.incidents.iter().map(|incident| incident.fault).collect::<BTreeSet<_>>());
    let title = if is_kept { "Every promise was kept" } else { "A promise was broken" };
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { "Stockade, seed " (run.plan.seed) ": " (title) }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body {
                h1 class=(if is_kept { "good" } else { "bad" }) { (title) }
                p { (summary(run)) br; code { (command(&run.plan)) } }
                @if !is_kept {
                    p { "Beside this page are every sale's calls and commits, and every process's log." }
                }
                (verdicts(run))
                p { code { "docs/chaos.md" } " says what breaks each verdict, and what each fault does." }
                h2 { "Answers a second" }
                (legend(KINDS))
                (charts.throughput())
                h2 { "Latency" }
                (legend(PERCENTILES.map(|(class, name, _)| (class, name))))
                (charts.latency())
                h2 { "Faults" }
                (charts.faults(&faults))
                h2 { "What callers saw" }
                p {
                    "The calls that met a fault, or the second after it. "
                    "Refusals are the 4xx of scarce stock and limits."
                    @if run.plan.mixed { " Faults overlap, so a row has others' effects too." }
                }
                (calls_by_fault(run, &faults))
                details {
                    summary { "Every fault" }
                    table {
                        tr { th { "From ms" } th { "To ms" } th { "Fault" } th { "Details" } }
                        @for Incident { fault, start, end, details } in &run.incidents {
                            tr { td { (start) } td { (end) } td { (fault) } td { (details) } }
                        }
                    }
                }
            }
        }
    };
    page.into_string()
}
