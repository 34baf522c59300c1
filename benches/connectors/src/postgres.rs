//! The exactly-once sink beside one `COPY` of the same rows, on one connection with no TLS.

use std::io::Write;
use std::path::Path;
use std::pin::pin;
use std::{env, fs};

use anyhow::{Context, Result};
use bytes::Bytes;
use futures_util::SinkExt;
use jobflow::prelude::*;
use tokio_postgres::{Client, NoTls};

use crate::payment::payment;
use crate::{compare, run, timed};

const TABLE: &str = "DROP TABLE IF EXISTS bench_payments; CREATE TABLE bench_payments \
    (id bigint, customer text, cents integer, rate double precision, is_settled boolean)";

const CHECKSUM: &str =
    "SELECT sum(hashtext(payment::text)::bigint + 2147483648)::bigint FROM bench_payments payment";

pub(crate) fn sink(records: u64) -> Result<()> {
    let services = env::var_os("JOBFLOW_TEST_SERVICES").context("use `tests/with-services`")?;
    let url = fs::read_to_string(Path::new(&services).join("postgres/url"))?;
    let url = format!("{}?sslmode=disable", url.trim());
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let (client, connection) = runtime.block_on(tokio_postgres::connect(&url, NoTls))?;
    runtime.spawn(connection);
    // The tests do without it, but commits have their cost only with it.
    runtime.block_on(client.batch_execute("ALTER SYSTEM SET fsync = on"))?;
    runtime.block_on(client.batch_execute("SELECT pg_reload_conf()"))?;
    let round = |load: &dyn Fn() -> Result<()>| {
        runtime.block_on(client.batch_execute(TABLE))?;
        runtime.block_on(client.batch_execute("CHECKPOINT"))?;
        let ((), time) = timed(load)?;
        let checksum: i64 = runtime.block_on(client.query_one(CHECKSUM, &[]))?.get(0);
        Ok((checksum as u64, time))
    };
    let through_jobflow = || {
        let url = url.clone();
        let flow = move |env: &Env| {
            let payments = env.source(Generator::new(records, payment));
            payments.sink(Postgres::table(&url, "bench_payments"));
        };
        run(1, flow).map(drop)
    };
    compare(
        records,
        || round(&|| runtime.block_on(copy(&client, records))),
        || round(&through_jobflow),
    )
}

async fn copy(client: &Client, records: u64) -> Result<()> {
    const PIECE: usize = 64 << 10;
    let mut copy = pin!(client.copy_in("COPY bench_payments FROM STDIN").await?);
    let mut payments = (0..records).map(payment).peekable();
    while payments.peek().is_some() {
        let mut piece = Vec::with_capacity(PIECE + 256);
        while let Some(it) = payments.next_if(|_| piece.len() < PIECE) {
            let (id, customer, cents, rate) = (it.id, it.customer, it.cents, it.rate);
            writeln!(
                piece,
                "{id}\t{customer}\t{cents}\t{rate}\t{}",
                it.is_settled
            )?;
        }
        copy.send(Bytes::from(piece)).await?;
    }
    copy.finish().await?;
    Ok(())
}
