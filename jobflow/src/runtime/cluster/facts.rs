//! What must be the same in all processes, in words that can name a difference.

use std::fs::File;
use std::io::{self, Read};
use std::sync::Mutex;

use ring::digest::{Context, Digest, SHA256, digest};
use serde::{Deserialize, Serialize};

use super::Cluster;
use crate::checkpoint::identify;
use crate::plan::Plan;
use crate::runtime::Run;
use crate::sync::lock;

/// Each is a name, a value, and whether that may be shown. The most telling come first. The layout
/// never changes.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Facts(Vec<(String, String, bool)>);

impl Facts {
    pub(super) fn of(cluster: &Cluster, run: &Run, plans: &[Plan]) -> io::Result<Self> {
        let shown = |name: &str, value: String| (name.to_owned(), value, true);
        let flows: Vec<&str> = plans.iter().map(|plan| &*plan.flow).collect();
        let mut facts = vec![
            shown(
                "the version of jobflow",
                env!("CARGO_PKG_VERSION").to_owned(),
            ),
            shown("the job", run.info.name.to_owned()),
            shown("the list of peers", cluster.peers.join(",")),
            shown(
                "the peer timeout",
                humantime::format_duration(cluster.timeout).to_string(),
            ),
            shown("the list of flows", flows.join(",")),
            shown(
                "the parallelism",
                run.parallelism_of_each_process().to_string(),
            ),
        ];
        for (name, texts, is_secret) in &cluster.job_settings {
            let text = match &texts[..] {
                // Whoever listens at a peer's address gets these, and on loopback may have proved nothing.
                _ if *is_secret => in_hex(digest(&SHA256, format!("{texts:?}").as_bytes())),
                [] => "not given".to_owned(),
                [text] => format!("{text:?}"),
                texts => format!("{texts:?}"),
            };
            facts.push((format!("the setting `{name}`"), text, !is_secret));
        }
        for plan in plans {
            let flow = &plan.flow;
            let names: Vec<&str> = plan.operators.iter().map(|it| &*it.name).collect();
            facts.push(shown(
                &format!("the plan of flow `{flow}`"),
                names.join(", "),
            ));
            let operators = identify(plan);
            for (index, node) in plan.nodes.iter().enumerate() {
                let operator = &operators[node.operator];
                let subject = format!("`{}` in flow `{flow}`", operator.name);
                let shape = node.state.clone().unwrap_or_default();
                let subtasks = plan.parallelism_of(index).to_string();
                facts.push(shown(&format!("the parallelism of {subject}"), subtasks));
                facts.push(shown(&format!("the window of {subject}"), shape));
                facts.push((
                    format!("the code of {subject}"),
                    operator.code.to_string(),
                    false,
                ));
            }
        }
        facts.push(shown(
            "the SHA-256 of the program's file",
            hash_of_program()?,
        ));
        Ok(Facts(facts))
    }

    /// The first, where each side is named by its process.
    pub(super) fn difference(&self, here: usize, other: &Facts, there: usize) -> Option<String> {
        let mut pairs = self.0.iter().zip(&other.0);
        let Some((ours, theirs)) = pairs.find(|(ours, theirs)| ours != theirs) else {
            let differs = || format!("the program is not the same in processes {here} and {there}");
            return (self.0.len() != other.0.len()).then(differs);
        };
        let (name, value, is_shown) = ours;
        Some(match *is_shown && theirs.2 && theirs.0 == *name {
            true => format!(
                "{name} is {value} in process {here}, and {} in process {there}",
                theirs.1
            ),
            false => format!("{name} is not the same in processes {here} and {there}"),
        })
    }
}

/// A plan shows nothing of the functions that closures call, nor of the records' types.
fn hash_of_program() -> io::Result<String> {
    static KNOWN: Mutex<Option<String>> = Mutex::new(None);
    let known = &mut *lock(&KNOWN);
    let hash = known.take().map_or_else(read_program, Ok)?;
    Ok(known.insert(hash).clone())
}

fn read_program() -> io::Result<String> {
    // The file that `current_exe` names may have been replaced since the start.
    let mut file = match cfg!(target_os = "linux") {
        true => File::open("/proc/self/exe")?,
        false => File::open(std::env::current_exe()?)?,
    };
    let (mut hash, mut buffer) = (Context::new(&SHA256), vec![0; 1 << 16]);
    while let length @ 1.. = file.read(&mut buffer)? {
        hash.update(&buffer[..length]);
    }
    Ok(in_hex(hash.finish()))
}

fn in_hex(hash: Digest) -> String {
    let bytes = hash.as_ref().iter();
    bytes.map(|byte| format!("{byte:02x}")).collect()
}
