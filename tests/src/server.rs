//! The real servers that `tests/with-services` starts.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};
use std::{env, fs};

/// One of the scripts in `tests/servers`.
pub struct Server {
    name: &'static str,
    users: RwLock<()>,
}

/// A server that no other test is using. It is started again when this is dropped.
pub struct Sole<'a> {
    server: &'a Server,
    is_stopped: bool,
    _turn: RwLockWriteGuard<'a, ()>,
}

/// ChromeDriver.
pub static CHROMIUM: Server = Server::new("chromium");
/// Apache Kafka. A test that needs several servers takes them in order of name.
pub static KAFKA: Server = Server::new("kafka");
/// PostgreSQL.
pub static POSTGRES: Server = Server::new("postgres");
/// SeaweedFS, which speaks S3.
pub static S3: Server = Server::new("s3");

impl Server {
    const fn new(name: &'static str) -> Self {
        let users = RwLock::new(());
        Server { name, users }
    }

    /// Its data. The test fails if it has not been started.
    pub fn folder(&self) -> PathBuf {
        let root = env::var_os("JOBFLOW_TEST_SERVICES").map(PathBuf::from);
        let folder = root.map(|root| root.join(self.name));
        folder.filter(|folder| folder.is_dir()).unwrap_or_else(|| {
            panic!(
                "this test needs {}: run it under `tests/with-services`",
                self.name
            )
        })
    }

    /// What its script wrote to this file in its folder, such as its port.
    pub fn setting(&self, file: &str) -> String {
        let text = fs::read_to_string(self.folder().join(file)).unwrap();
        text.trim().to_owned()
    }

    /// Keeps other tests from stopping it.
    pub fn shared(&self) -> RwLockReadGuard<'_, ()> {
        self.users.read().unwrap_or_else(PoisonError::into_inner)
    }

    /// For a test that stops it.
    pub fn sole(&self) -> Sole<'_> {
        Sole {
            server: self,
            is_stopped: false,
            _turn: self.users.write().unwrap_or_else(PoisonError::into_inner),
        }
    }

    /// Its script, for a verb of its own, such as one that runs its console client.
    pub fn script(&self) -> Command {
        let servers = Path::new(env!("CARGO_MANIFEST_DIR")).join("servers");
        Command::new(servers.join(self.name))
    }
}

impl Sole<'_> {
    /// Returns once the server is gone.
    pub fn stop(&mut self) {
        self.is_stopped = true;
        assert!(self.server.script().arg("stop").status().unwrap().success());
    }

    /// Returns once it answers.
    pub fn start(&mut self) {
        self.is_stopped = false;
        assert!(
            self.server
                .script()
                .arg("start")
                .status()
                .unwrap()
                .success()
        );
    }
}

impl Drop for Sole<'_> {
    fn drop(&mut self) {
        if self.is_stopped {
            let _ = self.server.script().arg("start").status();
        }
    }
}
