//! A plan as text.

use console::Alignment::Left;

use super::outline::{Chain, Link, Outline};
use crate::cli::output::{BOLD, DIM, WARY, paint, table};
use crate::cli::text::count;

pub(super) fn render(flows: &[Outline]) -> String {
    flows.iter().map(flow).collect::<Vec<_>>().join("\n")
}

fn flow(flow: &Outline) -> String {
    // One table for all chains, so that their columns line up.
    let rows: Vec<_> = flow.chains.iter().flat_map(|c| rows(flow, c)).collect();
    let steps = table("    ", [Left; 3], &rows);
    let mut steps = steps.split_inclusive('\n');
    let title = paint(BOLD, format!("flow {}", flow.flow));
    let mut text = format!("{title}, on {}\n", count(flow.threads as u64, "thread"));
    for (index, chain) in flow.chains.iter().enumerate() {
        let title = paint(BOLD, format!("chain {}", index + 1));
        text += &format!("  {title}, {}\n", count(chain.subtasks as u64, "subtask"));
        text.extend(chain.inputs.iter().map(|link| input(flow, link)));
        text.extend(steps.by_ref().take(chain.steps.len()));
    }
    text
}

fn input(flow: &Outline, link: &Link) -> String {
    let step = link
        .step
        .map(|step| format!("`{}` in ", flow.steps[step].name));
    let how = paint(WARY, format!("<- {}", link.how));
    let (step, chain) = (step.unwrap_or_default(), link.chain + 1);
    format!("    {how} from {step}chain {chain}\n")
}

fn rows(flow: &Outline, chain: &Chain) -> Vec<[String; 3]> {
    let mut above = None;
    let row = |&index: &usize| {
        let step = &flow.steps[index];
        let mut details = step.details.clone();
        let above = above.replace(index);
        if let Some(fork) = step.after.filter(|&after| Some(after) != above) {
            details.insert(0, format!("branches from `{}`", flow.steps[fork].name));
        }
        [
            step.name.clone(),
            paint(DIM, &step.site),
            details.join(", "),
        ]
    };
    chain.steps.iter().map(row).collect()
}
