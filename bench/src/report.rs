//! What the benchmarks print: Markdown tables, and a chart.

use maud::html;

use crate::measure::Figures;

pub fn table_head(columns: &[&str]) {
    println!("\n| {} |\n|{}", columns.join(" | "), "---|".repeat(columns.len()));
}

pub fn thousands(number: f64) -> String {
    let digits: Vec<_> = format!("{number:.0}").chars().collect();
    digits.rchunks(3).rev().map(String::from_iter).collect::<Vec<_>>().join(",")
}

pub fn print_figures(title: &str, rows: &[(String, Figures)]) {
    table_head(&[title, "Answers/s", "p50 ms", "p99 ms", "CPU µs each: router, leader, follower"]);
    for (name, Figures { per_second, p50_ms, p99_ms, cpu, .. }) in rows {
        let cpu = cpu.map(|cpu| cpu.map(|micros| format!("{micros:.1}")).join(", ")).unwrap_or_default();
        println!("| {name} | {} | {p50_ms:.2} | {p99_ms:.1} | {cpu} |", thousands(*per_second));
    }
}

/// A figure beside the goal for it.
pub struct Finding {
    what: String,
    goal: String,
    measured: String,
    is_met: bool,
}

impl Finding {
    pub fn at_least(what: &str, goal: f64, measured: f64, unit: &str) -> Self {
        Self::new(what, format!("{goal}{unit} or more"), measured, unit, measured >= goal)
    }

    pub fn at_most(what: &str, goal: f64, measured: f64, unit: &str) -> Self {
        let goal_text = if goal == 0.0 { "none".into() } else { format!("{goal}{unit} or less") };
        Self::new(what, goal_text, measured, unit, measured <= goal)
    }

    fn new(what: &str, goal: String, measured: f64, unit: &str, is_met: bool) -> Self {
        let decimals = if measured == 0.0 || measured >= 20.0 {
            0
        } else if unit == "x" {
            2
        } else {
            1
        };
        Self { what: what.into(), goal, measured: format!("{measured:.decimals$}{unit}"), is_met }
    }
}

pub fn print_findings(findings: &[Finding]) {
    table_head(&["Work", "Goal", "Measured", ""]);
    for Finding { what, goal, measured, is_met } in findings {
        println!("| {what} | {goal} | {measured} | {} |", if *is_met { "met" } else { "**missed**" });
    }
}

/// A bar for each row's answers a second, in SVG.
pub fn chart(title: &str, rows: &[(String, Figures)]) -> String {
    const LABELS: f64 = 270.0;
    const BARS: f64 = 400.0;
    const ROW: usize = 28;
    let most = rows.iter().map(|(_, figures)| figures.per_second).fold(1.0, f64::max);
    let chart = html! {
        svg xmlns="http://www.w3.org/2000/svg" width=(LABELS + BARS + 80.0) height=(ROW * (rows.len() + 2)) font-family="sans-serif" font-size="14" {
            rect width="100%" height="100%" fill="white" {}
            text x="12" y="24" font-weight="bold" { (title) }
            @for (row, (name, figures)) in rows.iter().enumerate() {
                @let (top, length) = (ROW * row + 42, (BARS * figures.per_second / most).round());
                text x=(LABELS - 8.0) y=(top + 15) text-anchor="end" { (name.replace('`', "")) }
                rect x=(LABELS) y=(top) width=(length) height="20" fill=(if figures.cpu.is_some() { "#1f6feb" } else { "#9aa4af" }) {}
                text x=(LABELS + length + 6.0) y=(top + 15) { (thousands(figures.per_second)) }
            }
        }
    };
    chart.into_string() + "\n"
}
