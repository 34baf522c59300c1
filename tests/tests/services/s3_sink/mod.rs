//! `Files` as a sink in a bucket.

mod runs;
mod steps;

use std::process::Command;

use jobflow::prelude::*;
use jobflow_tests::sorting::Shelf;
use jobflow_tests::{Prefix, S3};

/// A line of a quarter of a MiB.
fn wide(n: u64) -> String {
    format!("{n} {}", "x".repeat(1 << 18))
}

fn up_to(below: u64) -> Vec<u64> {
    (0..below).collect()
}

/// A request to the bucket that the client has no method for.
fn ask(method: &str, target: &str) -> String {
    let setting = |name| std::env::var(name).unwrap();
    let user = [
        setting("AWS_ACCESS_KEY_ID"),
        setting("AWS_SECRET_ACCESS_KEY"),
    ]
    .join(":");
    let mut curl = Command::new("curl");
    curl.args(["--silent", "--fail", "--noproxy", "*", "--request", method])
        .args(["--aws-sigv4", "aws:amz:us-east-1:s3", "--user", &user])
        .args(["--header", "x-amz-content-sha256: UNSIGNED-PAYLOAD"])
        .arg(format!("{}/tests{target}", S3.setting("endpoint")));
    let answer = curl.output().unwrap();
    assert!(answer.status.success(), "{answer:?}");
    String::from_utf8(answer.stdout).unwrap()
}

/// The keys and ids of the multipart uploads that are under way.
fn uploads(prefix: &Prefix) -> Vec<(String, String)> {
    let field = |upload: &str, name: &str| {
        let (_, rest) = upload.split_once(&format!("<{name}>")).unwrap();
        rest.split('<').next().unwrap().to_owned()
    };
    let (all, start) = (
        ask("GET", "?uploads="),
        prefix.url("").replace("s3://tests/", ""),
    );
    let uploads = all.split("<Upload>").skip(1);
    let uploads = uploads.map(|upload| (field(upload, "Key"), field(upload, "UploadId")));
    uploads.filter(|(key, _)| key.starts_with(&start)).collect()
}

#[track_caller]
fn assert_tidy(prefix: &Prefix) {
    assert_eq!((prefix.hidden("out"), uploads(prefix)), (vec![], vec![]));
}
