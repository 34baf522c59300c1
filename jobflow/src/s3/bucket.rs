//! Requests to one bucket. Each blocks, and gives up within seconds if the server is silent.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{LazyLock, Mutex};
use std::time::Duration;

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::aws::{AmazonS3, AmazonS3Builder};
use object_store::list::{PaginatedListOptions, PaginatedListStore};
use object_store::path::Path;
use object_store::{
    ClientOptions, GetOptions, ObjectMeta, ObjectStore, ObjectStoreExt, PutMode, RetryConfig,
    UpdateVersion,
};
use tokio::runtime::{self, Handle, Runtime};

use super::{Address, S3Error, Trouble};
use crate::sync::lock;
use crate::time::secs;

/// How long the server may be silent.
const PATIENCE: Duration = secs(5);

/// An upload shows no progress, so it is given the time that it takes at this many bytes a second.
const SLOWEST_UPLOAD: f64 = 500_000.0;

/// Clones share their connections.
#[derive(Clone, Debug)]
pub(crate) struct Bucket {
    store: AmazonS3,
    runtime: Handle,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Object {
    /// From the bucket's root.
    pub(crate) key: String,
    pub(crate) size: u64,
    /// Its ETag, which changes with its content.
    pub(crate) tag: String,
    /// In milliseconds since the epoch, by the server's clock.
    pub(crate) modified: i64,
}

/// What is right below a prefix, in order of key.
#[derive(Default)]
pub(crate) struct Listing {
    pub(crate) objects: Vec<Object>,
    /// The prefixes of what is further down, from the bucket's root.
    pub(crate) folders: Vec<String>,
}

/// What a conditional write must find.
#[derive(Clone, Copy)]
pub(crate) enum Expect<'a> {
    Nothing,
    Tag(&'a str),
}

impl Bucket {
    /// With the settings in the `AWS_*` variables. It sends no request, and is cheap to repeat.
    pub(crate) fn open(name: &str) -> Result<Bucket, S3Error> {
        static OPEN: Mutex<BTreeMap<String, Bucket>> = Mutex::new(BTreeMap::new());
        let mut open = lock(&OPEN);
        if let Some(bucket) = open.get(name) {
            return Ok(bucket.clone());
        }
        let bucket = Bucket {
            store: configure().with_bucket_name(name).build()?,
            runtime: shared_runtime()?,
        };
        open.insert(name.to_owned(), bucket.clone());
        Ok(bucket)
    }

    /// The bucket and the key of an `s3://` path.
    pub(crate) fn at(path: &std::path::Path) -> Result<(Bucket, String), S3Error> {
        let local = || S3Error::new(Trouble::Lasting, "it is not an `s3://` path");
        let address = Address::parse(path)?.ok_or_else(local)?;
        Ok((Bucket::open(&address.bucket)?, address.key))
    }

    /// For what has no method here. Its requests have no time limit but that of [`run`](Self::run).
    pub(crate) fn store(&self) -> &AmazonS3 {
        &self.store
    }

    /// Waits for a request that sends `upload` bytes and has a short answer.
    pub(crate) fn run<T>(
        &self,
        upload: usize,
        request: impl Future<Output = object_store::Result<T>>,
    ) -> Result<T, S3Error> {
        // Unlike the runtime's own `block_on`, this does not panic on another runtime's thread.
        let _context = self.runtime.enter();
        pollster::block_on(tokio::task::unconstrained(Bucket::in_time(upload, request)))
    }

    /// [`run`](Self::run), for a task on the [`runtime`](Self::runtime).
    pub(crate) async fn in_time<T>(
        upload: usize,
        request: impl Future<Output = object_store::Result<T>>,
    ) -> Result<T, S3Error> {
        let limit = PATIENCE + Duration::from_secs_f64(upload as f64 / SLOWEST_UPLOAD);
        match tokio::time::timeout(limit, request).await {
            Ok(answer) => Ok(answer?),
            Err(_) => Err(S3Error::unreachable("it does not answer")),
        }
    }

    /// A key as the [`store`](Self::store) takes it. `Path::from` would escape it.
    pub(crate) fn path(key: &str) -> Result<Path, S3Error> {
        Path::parse(key).map_err(|error| S3Error::new(Trouble::Lasting, error.to_string()))
    }

    /// Unlike [`head`](Self::head), it tells wrong credentials and a missing bucket.
    pub(crate) fn list(&self, folder: &str) -> Result<Listing, S3Error> {
        self.pages(folder, Some("/"))
    }

    /// All that is below a prefix, at any depth, in order of key.
    pub(crate) fn list_all(&self, folder: &str) -> Result<Vec<Object>, S3Error> {
        Ok(self.pages(folder, None)?.objects)
    }

    fn pages(&self, folder: &str, delimiter: Option<&'static str>) -> Result<Listing, S3Error> {
        let prefix = (!folder.is_empty()).then(|| format!("{folder}/"));
        let (mut listing, mut page_token) = (Listing::default(), None);
        loop {
            let options = PaginatedListOptions {
                delimiter: delimiter.map(Into::into),
                page_token,
                ..Default::default()
            };
            let page = self.run(0, self.store.list_paginated(prefix.as_deref(), options))?;
            let objects = page.result.objects.into_iter().map(Object::from);
            // Consoles make an empty object `FOLDER/` to stand for a folder.
            (listing.objects).extend(objects.filter(|object| object.key != folder));
            (listing.folders).extend(page.result.common_prefixes.into_iter().map(String::from));
            page_token = page.page_token;
            if page_token.is_none() {
                listing.objects.sort_by(|a, b| a.key.cmp(&b.key));
                listing.folders.sort();
                return Ok(listing);
            }
        }
    }

    pub(crate) fn head(&self, key: &str) -> Result<Option<Object>, S3Error> {
        let found = self.run(0, self.store.head(&Bucket::path(key)?));
        unless(Trouble::Missing, found.map(Object::from))
    }

    pub(crate) fn get(&self, key: &str) -> Result<Option<(Object, Vec<u8>)>, S3Error> {
        unless(Trouble::Missing, self.download(key, GetOptions::default()))
    }

    /// The range must start inside the object, and may end beyond it. With a `tag`, another object
    /// under that key is [`Trouble::Changed`].
    pub(crate) fn get_range(
        &self,
        key: &str,
        range: Range<u64>,
        tag: Option<&str>,
    ) -> Result<Vec<u8>, S3Error> {
        let options = GetOptions {
            range: Some(range.into()),
            if_match: tag.map(str::to_owned),
            ..Default::default()
        };
        Ok(self.download(key, options)?.1)
    }

    fn download(&self, key: &str, options: GetOptions) -> Result<(Object, Vec<u8>), S3Error> {
        let answer = self.run(0, self.store.get_opts(&Bucket::path(key)?, options))?;
        let object = Object::from(answer.meta.clone());
        let mut bytes = Vec::with_capacity((answer.range.end - answer.range.start) as usize);
        let mut chunks = answer.into_stream();
        while let Some(chunk) = self.run(0, chunks.try_next())? {
            bytes.extend_from_slice(&chunk);
        }
        Ok((object, bytes))
    }

    pub(crate) fn put(&self, key: &str, bytes: impl Into<Bytes>) -> Result<(), S3Error> {
        self.upload(key, bytes.into(), PutMode::Overwrite).map(drop)
    }

    /// Returns the new tag, or `None` if something else was found. That may be this very write,
    /// if its first answer was lost.
    pub(crate) fn put_if(
        &self,
        key: &str,
        bytes: impl Into<Bytes>,
        expect: Expect<'_>,
    ) -> Result<Option<String>, S3Error> {
        let mode = match expect {
            Expect::Nothing => PutMode::Create,
            Expect::Tag(tag) => PutMode::Update(UpdateVersion {
                e_tag: Some(tag.to_owned()),
                version: None,
            }),
        };
        let written = unless(Trouble::Changed, self.upload(key, bytes.into(), mode));
        Ok(unless(Trouble::Missing, written)?.flatten())
    }

    fn upload(&self, key: &str, bytes: Bytes, mode: PutMode) -> Result<String, S3Error> {
        let (path, size) = (Bucket::path(key)?, bytes.len());
        let written = self.run(size, self.store.put_opts(&path, bytes.into(), mode.into()))?;
        Ok(written.e_tag.unwrap_or_default())
    }

    /// A thousand go in one request. What is not there counts as deleted.
    pub(crate) fn delete(
        &self,
        keys: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<(), S3Error> {
        let paths = keys.into_iter().map(|key| Bucket::path(key.as_ref()));
        let paths: Vec<Path> = paths.collect::<Result<_, _>>()?;
        let mut deleted = (self.store).delete_stream(stream::iter(paths).map(Ok).boxed());
        while unless(Trouble::Missing, self.run(0, deleted.try_next()))? != Some(None) {}
        Ok(())
    }
}

impl From<ObjectMeta> for Object {
    fn from(meta: ObjectMeta) -> Self {
        Object {
            key: meta.location.into(),
            size: meta.size,
            tag: meta.e_tag.unwrap_or_default(),
            modified: meta.last_modified.timestamp_millis(),
        }
    }
}

/// A key's last part.
pub(crate) fn name_in(key: &str) -> &str {
    key.rsplit_once('/').map_or(key, |(_, name)| name)
}

fn unless<T>(trouble: Trouble, outcome: Result<T, S3Error>) -> Result<Option<T>, S3Error> {
    match outcome {
        Err(error) if error.trouble == trouble => Ok(None),
        outcome => outcome.map(Some),
    }
}

/// As `from_env`, over defaults of ours.
fn configure() -> AmazonS3Builder {
    // Only an endpoint that the user has given can be `http://`.
    let options = ClientOptions::new().with_allow_http(true);
    let retry = RetryConfig {
        // Enough for a stale connection. Callers wait out the rest, where they can be stopped.
        max_retries: 2,
        retry_timeout: PATIENCE,
        ..Default::default()
    };
    let builder = AmazonS3Builder::new()
        .with_client_options(options.with_timeout_disabled())
        .with_retry(retry);
    let settings = std::env::vars_os().filter_map(|(name, value)| {
        let name = name.to_str().filter(|name| name.starts_with("AWS_"))?;
        let value = value.into_string().ok().filter(|value| !value.is_empty())?;
        Some((name.to_ascii_lowercase().parse().ok()?, value))
    });
    settings.fold(builder, |builder, (key, value)| {
        builder.with_config(key, value)
    })
}

fn shared_runtime() -> Result<Handle, S3Error> {
    static RUNTIME: LazyLock<std::io::Result<Runtime>> = LazyLock::new(|| {
        let mut builder = runtime::Builder::new_multi_thread();
        builder.worker_threads(2).thread_name("s3");
        builder.enable_all().build()
    });
    Ok(RUNTIME
        .as_ref()
        .map_err(S3Error::no_thread)?
        .handle()
        .clone())
}
