//! A plan in Graphviz's DOT: a box for each flow, and in it a box for each chain.

use super::outline::Outline;
use crate::cli::text::count;

pub(super) fn render(job: &str, flows: &[Outline]) -> String {
    let mut lines = vec![
        format!("digraph {} {{", quoted([job])),
        "  compound=true; labeljust=l;".to_owned(),
        "  node [shape=box, style=rounded];".to_owned(),
    ];
    for (number, flow) in flows.iter().enumerate() {
        add_flow(&mut lines, &format!("f{number}"), flow);
    }
    lines.join("\n") + "\n}\n"
}

fn add_flow(lines: &mut Vec<String>, id: &str, flow: &Outline) {
    lines.push(format!("  subgraph cluster_{id} {{"));
    let title = format!("flow {}", flow.flow);
    lines.push(format!("    label={};", quoted([&*title])));
    for (number, chain) in flow.chains.iter().enumerate() {
        lines.push(format!("    subgraph cluster_{id}_{number} {{"));
        let subtasks = count(chain.subtasks as u64, "subtask");
        lines.push(format!("      label=\"chain {}, {subtasks}\";", number + 1));
        for &index in &chain.steps {
            let step = &flow.steps[index];
            let label = [&step.name]
                .into_iter()
                .chain(&step.details)
                .chain([&step.site]);
            let label = quoted(label.map(String::as_str));
            lines.push(format!("      {id}_{index} [label={label}];"));
            let edge = |after| format!("      {id}_{after} -> {id}_{index};");
            lines.extend(step.after.map(edge));
        }
        lines.push("    }".to_owned());
    }
    for chain in &flow.chains {
        for link in &chain.inputs {
            let senders = &flow.chains[link.chain].steps;
            let (from, style) = match link.step {
                Some(step) => (step, "style=bold".to_owned()),
                None => (
                    senders[senders.len() - 1],
                    format!("style=dashed, ltail=cluster_{id}_{}", link.chain),
                ),
            };
            let (to, how) = (chain.steps[0], quoted([link.how]));
            lines.push(format!(
                "    {id}_{from} -> {id}_{to} [label={how}, {style}];"
            ));
        }
    }
    lines.push("  }".to_owned());
}

/// A string that Graphviz shows as these lines. It reads both backslash escapes and HTML entities.
fn quoted<'a>(lines: impl IntoIterator<Item = &'a str>) -> String {
    let escape = |line: &str| {
        line.replace('\\', r"\\")
            .replace('"', "\\\"")
            .replace('&', "&amp;")
    };
    let lines: Vec<String> = lines.into_iter().map(escape).collect();
    format!("\"{}\"", lines.join(r"\n"))
}
