//! A test's own place on the S3 server.

use std::env;

use object_store::aws::{AmazonS3, AmazonS3Builder};
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt};

use crate::{Program, S3};

const BUCKET: &str = "tests";

/// A prefix that no other test uses. Hold [`S3`] as shared or sole while it is in use.
pub struct Prefix {
    name: String,
    store: AmazonS3,
    runtime: tokio::runtime::Runtime,
}

impl Prefix {
    /// The test fails unless this process has the server's keys and endpoint, so that neither it
    /// nor a program that it starts looks for any others.
    pub fn fresh() -> Self {
        for line in S3.setting("environment").lines() {
            let (name, value) = line.split_once('=').unwrap();
            let is_set = env::var(name).is_ok_and(|found| found == value);
            assert!(
                is_set,
                "{name} is not the server's: use `tests/with-services`"
            );
        }
        let store = AmazonS3Builder::from_env().with_allow_http(true);
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        Prefix {
            name: format!("{:016x}", fastrand::u64(..)),
            store: store.with_bucket_name(BUCKET).build().unwrap(),
            runtime: runtime.enable_all().build().unwrap(),
        }
    }

    /// The binary at this path, with `$S3` in its arguments standing for this prefix.
    pub fn program(&self, binary: &'static str) -> Program {
        Program::new(binary).define("$S3", format!("s3://{BUCKET}/{}", self.name))
    }

    /// `s3://BUCKET/PREFIX/NAME`.
    pub fn url(&self, name: &str) -> String {
        format!("s3://{BUCKET}/{}/{name}", self.name)
    }

    /// Writes an object below it.
    pub fn put(&self, name: &str, content: impl AsRef<[u8]>) {
        let (path, content) = (self.path(name), content.as_ref().to_vec());
        let put = self.store.put(&path, content.into());
        self.runtime.block_on(put).unwrap();
    }

    /// Reads an object below it.
    pub fn get(&self, name: &str) -> Vec<u8> {
        let get = async { self.store.get(&self.path(name)).await?.bytes().await };
        self.runtime.block_on(get).unwrap().into()
    }

    /// Deletes an object below it.
    pub fn delete(&self, name: &str) {
        (self.runtime.block_on(self.store.delete(&self.path(name)))).unwrap();
    }

    /// The objects at any depth in this folder, sorted, by the names that [`get`](Self::get) takes.
    pub fn names(&self, folder: &str) -> Vec<String> {
        let (mut names, mut folders) = (Vec::new(), vec![self.path(folder)]);
        while let Some(folder) = folders.pop() {
            let listing = self.store.list_with_delimiter(Some(&folder));
            let listing = self.runtime.block_on(listing).unwrap();
            let keys = listing.objects.iter().map(|it| it.location.as_ref());
            names.extend(keys.map(|key: &str| key[self.name.len() + 1..].to_owned()));
            folders.extend(listing.common_prefixes);
        }
        names.sort();
        names
    }

    fn path(&self, name: &str) -> Path {
        Path::parse(format!("{}/{name}", self.name)).unwrap()
    }
}
