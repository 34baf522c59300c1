//! The file by which commands find a job that serves its page: `STATE/JOB.ui/NAME.card`.
//!
//! It is locked while its process lives, so a command never calls the address of a job that was
//! killed, where anything may listen now. It holds no token.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};

use crate::disk::{Access, create_folder};
use crate::letters::{Signature, encode_whole};
use crate::place::{Folder, Place, Presence};
use crate::runtime::{DEFAULT_STATE, Run};
use crate::s3::Address;

const EXTENSION: &str = "card";
const CARD: Signature = Signature {
    magic: *b"JFUI",
    version: 1,
    name: "card with a job's address",
};

#[derive(Serialize, Deserialize)]
pub(super) struct Card {
    address: String,
    /// The state location, if that is on S3.
    prefix: Option<String>,
}

/// Dropping it removes the card.
pub(super) struct Posted {
    path: PathBuf,
    _presence: Box<dyn Presence>,
}

/// An address is of use only on this machine, so with state on S3 the card is in the default folder.
fn locate(state: &Path, job: &str) -> (PathBuf, Option<String>) {
    let (root, prefix) = match Address::is_meant(state) {
        true => (Path::new(DEFAULT_STATE), Some(state.to_string_lossy())),
        false => (state, None),
    };
    let prefix = prefix.map(|prefix| prefix.trim_end_matches('/').to_owned());
    (root.join(format!("{job}.ui")), prefix)
}

fn cards_in(folder: &Path) -> io::Result<impl Iterator<Item = PathBuf>> {
    let paths = Folder.names(folder)?.into_iter().map(|it| folder.join(it));
    Ok(paths.filter(|path| path.extension().is_some_and(|it| it == EXTENSION)))
}

impl Card {
    pub(super) fn post(run: &Run, mut address: SocketAddr) -> io::Result<Posted> {
        let (folder, prefix) = locate(&run.state, run.info.name);
        create_folder(&folder, Access::Private)?;
        for stale in cards_in(&folder)?.filter(|path| !Folder.is_attended(path)) {
            Folder.remove(&stale)?;
        }
        match address {
            _ if !address.ip().is_unspecified() => {}
            SocketAddr::V4(_) => address.set_ip(Ipv4Addr::LOCALHOST.into()),
            SocketAddr::V6(_) => address.set_ip(Ipv6Addr::LOCALHOST.into()),
        }
        let name = format!(
            "{}-{:08x}.{EXTENSION}",
            run.spread.process,
            fastrand::u32(..)
        );
        let (path, address) = (std::path::absolute(folder.join(name))?, address.to_string());
        let _presence = Folder.post(&path, encode_whole(&CARD, &Card { address, prefix })?)?;
        Ok(Posted { path, _presence })
    }

    /// The addresses of the processes that run the job on this state now.
    #[cfg(feature = "cli")]
    pub(super) fn addresses(state: &Path, job: &str) -> io::Result<Vec<String>> {
        let (folder, prefix) = locate(state, job);
        let mut addresses = Vec::new();
        for path in cards_in(&folder)?.filter(|path| Folder.is_attended(path)) {
            let card = crate::letters::read_whole::<Card>(&path, &CARD)?;
            addresses.extend(card.filter(|it| it.prefix == prefix).map(|it| it.address));
        }
        Ok(addresses)
    }
}

impl Drop for Posted {
    fn drop(&mut self) {
        // The next run removes what is left.
        let _ = fs::remove_file(&self.path);
    }
}
