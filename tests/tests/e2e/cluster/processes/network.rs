//! Three network namespaces, joined in pairs, with no way to any other network.

use std::process::Command;

/// They are removed when this is dropped.
pub(super) struct Network(String);

impl Network {
    pub(super) fn new() -> Self {
        let network = Network(format!("jobflow-{:08x}", fastrand::u32(..)));
        for at in 0..3 {
            run(&format!("ip netns add {}", network.name(at)));
            network.run_in(at, "ip link set lo up");
            network.run_in(at, "nft add table inet faults");
            network.run_in(
                at,
                "nft add chain inet faults cuts { type filter hook input priority 0 ; }",
            );
        }
        for (a, b) in [(0, 1), (0, 2), (1, 2)] {
            let other = network.name(b);
            network.run_in(
                a,
                &format!("ip link add name to{b} type veth peer name to{a} netns {other}"),
            );
            for (here, there) in [(a, b), (b, a)] {
                let (ours, theirs) = (address(here), address(there));
                network.run_in(
                    here,
                    &format!("ip address add {ours} peer {theirs} dev to{there}"),
                );
                network.run_in(here, &format!("ip link set to{there} up"));
            }
        }
        network
    }

    pub(super) fn peers(&self) -> Vec<String> {
        (0..3).map(|at| format!("{}:7070", address(at))).collect()
    }

    /// The same command, in a namespace.
    pub(super) fn inside(&self, at: usize, command: &Command) -> Command {
        let mut inside = Command::new("ip");
        inside
            .args(["netns", "exec", &self.name(at)])
            .arg(command.get_program())
            .args(command.get_args())
            .envs(
                command
                    .get_envs()
                    .filter_map(|(name, value)| Some((name, value?))),
            )
            .current_dir(command.get_current_dir().unwrap());
        inside
    }

    /// Packets between the two vanish, with no error for the sender.
    pub(super) fn cut(&self, a: usize, b: usize) {
        for (here, there) in [(a, b), (b, a)] {
            self.run_in(
                here,
                &format!(
                    "nft add rule inet faults cuts ip saddr {} drop",
                    address(there)
                ),
            );
        }
    }

    pub(super) fn heal(&self) {
        (0..3).for_each(|at| self.run_in(at, "nft flush chain inet faults cuts"));
    }

    fn name(&self, at: usize) -> String {
        format!("{}-{at}", self.0)
    }

    fn run_in(&self, at: usize, words: &str) {
        run(&format!("ip netns exec {} {words}", self.name(at)));
    }
}

impl Drop for Network {
    fn drop(&mut self) {
        for at in 0..3 {
            let _ = Command::new("ip")
                .args(["netns", "delete", &self.name(at)])
                .status();
        }
    }
}

fn address(at: usize) -> String {
    format!("10.77.0.{}", at + 1)
}

fn run(words: &str) {
    let mut each = words.split(' ');
    let output = Command::new(each.next().unwrap())
        .args(each)
        .output()
        .unwrap();
    assert!(output.status.success(), "{words}: {output:?}");
}
