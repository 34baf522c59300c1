//! `run --ui`.

use clap::{Arg, ArgMatches};

use crate::cli::args;
use crate::cli::output::{self, BOLD, paint};
use crate::runtime::{Run, Running};
use crate::ui::{DEFAULT_ADDRESS, Ui};

pub(super) fn flag() -> Arg {
    let help = format!(
        "Serve a live page, its API and /metrics on this PORT or HOST:PORT, or else on \
         {DEFAULT_ADDRESS}. Any host but loopback needs JOBFLOW_UI_TOKEN"
    );
    (args::option("ui", "ADDRESS", "").help(help))
        .num_args(0..=1)
        .default_missing_value(DEFAULT_ADDRESS)
}

pub(super) fn apply(args: &ArgMatches, run: &mut Run) {
    #[cfg(feature = "cluster")]
    if super::cluster::is_silent(args) {
        return;
    }
    if let Some(address) = args.get_one::<String>("ui") {
        Ui::new().address(address).attach(run);
    }
}

pub(super) fn announce(running: &Running) {
    if let Some(address) = running.ui_address() {
        let serving = paint(BOLD, "Serving");
        output::tell(&format!("{serving} the job's page at http://{address}/\n"));
    }
}
