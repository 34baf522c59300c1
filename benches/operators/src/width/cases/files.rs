//! The file source and the file sink.

use std::fs::{self, File};
use std::io::BufReader;

use anyhow::Result;
use flate2::Compression;
use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;
use jobflow::prelude::*;

use crate::width::case::{Case, Width};
use crate::width::input::{Input, Sale};
use crate::width::output::Output;
use crate::width::sales::{create_synced, read_csv, read_json_lines, write_csv, write_json_lines};

pub(super) const CASES: &[Case] = &[
    Case::new("csv_source", 2_000_000, csv_source_loop).reading(csv_file),
    Case::new("json_source", 1_500_000, json_source_loop).reading(json_file),
    Case::new("gzip_source", 1_000_000, gzip_source_loop).reading(gzip_file),
    Case::new(
        "small_files",
        10_000 * SALES_PER_SMALL_FILE,
        small_files_loop,
    )
    .reading(many_files),
    Case::new("json_sink", 1_200_000, json_sink_loop),
    Case::new("csv_sink", 1_500_000, csv_sink_loop),
];

const SALES_PER_SMALL_FILE: u64 = 20;
const CSV: &str = "sales.csv";
const JSON: &str = "sales.jsonl";
const GZIP: &str = "sales.jsonl.gz";

fn csv_file(input: &Input) -> Result<()> {
    create_synced(&input.folder.join(CSV), |file| {
        write_csv(file, input.events())
    })
}

#[job_flow(Width)]
fn csv_source(env: &Env, job: &Width) {
    env.source(Files::csv::<Sale>(job.input.folder.join(CSV)))
        .map(|sale| sale.row())
        .sink(job.digest.clone());
}

fn csv_source_loop(input: &Input, out: &mut Output) -> Result<()> {
    read_csv(&input.folder.join(CSV), &mut out.digest)
}

fn json_file(input: &Input) -> Result<()> {
    create_synced(&input.folder.join(JSON), |file| {
        write_json_lines(file, input.events())
    })
}

#[job_flow(Width)]
fn json_source(env: &Env, job: &Width) {
    env.source(Files::json_lines::<Sale>(job.input.folder.join(JSON)))
        .map(|sale| sale.row())
        .sink(job.digest.clone());
}

fn json_source_loop(input: &Input, out: &mut Output) -> Result<()> {
    let file = File::open(input.folder.join(JSON))?;
    read_json_lines(BufReader::new(file), &mut out.digest)
}

fn gzip_file(input: &Input) -> Result<()> {
    create_synced(&input.folder.join(GZIP), |file| {
        let mut encoder = GzEncoder::new(file, Compression::default());
        write_json_lines(&mut encoder, input.events())?;
        Ok(encoder.try_finish()?)
    })
}

#[job_flow(Width)]
fn gzip_source(env: &Env, job: &Width) {
    env.source(Files::json_lines::<Sale>(job.input.folder.join(GZIP)))
        .map(|sale| sale.row())
        .sink(job.digest.clone());
}

fn gzip_source_loop(input: &Input, out: &mut Output) -> Result<()> {
    let decoder = MultiGzDecoder::new(File::open(input.folder.join(GZIP))?);
    read_json_lines(BufReader::new(decoder), &mut out.digest)
}

fn many_files(input: &Input) -> Result<()> {
    let mut events = input.events();
    for index in 0..input.records.div_ceil(SALES_PER_SMALL_FILE) {
        let file = File::create(input.folder.join(format!("{index:05}.jsonl")))?;
        write_json_lines(file, events.by_ref().take(SALES_PER_SMALL_FILE as usize))?;
    }
    Ok(())
}

#[job_flow(Width)]
fn small_files(env: &Env, job: &Width) {
    env.source(Files::json_lines::<Sale>(&job.input.folder))
        .map(|sale| sale.row())
        .sink(job.digest.clone());
}

fn small_files_loop(input: &Input, out: &mut Output) -> Result<()> {
    for entry in fs::read_dir(&input.folder)? {
        read_json_lines(BufReader::new(File::open(entry?.path())?), &mut out.digest)?;
    }
    Ok(())
}

#[job_flow(Width)]
fn json_sink(env: &Env, job: &Width) {
    job.input
        .stream(env)
        .map(|event| Sale::from(*event))
        .sink(Files::json_lines(&job.output));
}

fn json_sink_loop(input: &Input, out: &mut Output) -> Result<()> {
    create_synced(&out.folder.join(JSON), |file| {
        write_json_lines(file, input.events())
    })
}

#[job_flow(Width)]
fn csv_sink(env: &Env, job: &Width) {
    job.input
        .stream(env)
        .map(|event| Sale::from(*event))
        .sink(Files::csv(&job.output));
}

fn csv_sink_loop(input: &Input, out: &mut Output) -> Result<()> {
    create_synced(&out.folder.join(CSV), |file| {
        write_csv(file, input.events())
    })
}
