//! The server behind the live page, and the commands that call it.
#![cfg(unix)]

mod clients;
#[cfg(feature = "cluster")]
mod cluster;
mod commands;
mod control;
mod guards;
mod letters;
mod scale;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use jobflow::prelude::*;
use jobflow::{ChannelSender, Running, Ui};
use jobflow_tests::{Api, Blank, Exited, Live, Program, in_time, wait_until};
use serde_json::{Value, json};
use tempfile::TempDir;

const TOKEN: &str = "0123456789abcdef-token";

fn on_any_port() -> Ui {
    Ui::new().address("0")
}

fn runner(state: &TempDir, flow: impl Fn(&Env) + Send + Sync + 'static) -> Runner<Blank> {
    Runner::new(Blank)
        .with_flow("flow", move |env, _| flow(env))
        .parallelism(1)
        .checkpoint_interval(millis(20))
        .state(state.path())
        .ui(on_any_port())
}

/// A running flow of texts. One with a `!` fails, with what comes before that as its error.
struct Rig {
    job: Running,
    api: Api,
    input: ChannelSender<String>,
    output: Collect<String>,
    is_fixed: Arc<AtomicBool>,
    state: TempDir,
}

impl Rig {
    fn with(ui: Ui) -> Self {
        let (state, is_fixed) = (tempfile::tempdir().unwrap(), Arc::<AtomicBool>::default());
        let ((input, texts), output) = (Channel::<String>::bounded(64), Collect::new());
        let (sink, fix) = (output.clone(), is_fixed.clone());
        let runner = runner(&state, move |env| {
            let fix = fix.clone();
            env.source(texts.clone())
                .try_inspect(move |text| match text.split_once('!') {
                    Some((error, _)) if !fix.load(SeqCst) => Err(error.to_owned().into()),
                    _ => Ok(()),
                })
                .name("check")
                .sink(sink.clone());
        });
        let job = runner.ui(ui).start().unwrap();
        let api = Api::of(&job);
        Rig {
            job,
            api,
            input,
            output,
            is_fixed,
            state,
        }
    }

    fn send(&self, texts: impl IntoIterator<Item = impl Into<String>>) {
        (texts.into_iter()).for_each(|text| self.input.send(text.into()).unwrap());
    }
}

fn check(test: impl FnOnce(Rig) + Send + 'static) {
    in_time(|| test(Rig::with(on_any_port())));
}

/// Its flows run for minutes with `--slow`.
fn tally() -> Program {
    Program::new(env!("CARGO_BIN_EXE_tally"))
}

fn serve(program: &Program, flags: &str) -> Live {
    let arguments = format!("run --slow --parallelism 1 --ui 0 {flags}");
    Live::serving(program, &mut program.command(&arguments))
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().unwrap().iter()
}
