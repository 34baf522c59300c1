//! Segments that are not what was written, as the store and its index read them.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use fastrand::Rng;
use tempfile::TempDir;
use walkdir::WalkDir;

use super::index::{Filter, Index, Scope};
use super::{DeadLetter, LetterStore, Selection};
use crate::fixtures;
use crate::fuzz::{mutate, mutate_encoded, rounds};

/// The magic word and the version.
const START: usize = 8;

/// A store with one file that is written again and again.
struct Shelf {
    store: LetterStore,
    segment: PathBuf,
    sound: Vec<u8>,
    _folder: TempDir,
}

impl Shelf {
    fn of(fixture: &str) -> Self {
        let files = WalkDir::new(fixtures::path(fixture)).into_iter();
        let mut files = files.map(|file| file.unwrap().into_path());
        let stored = (files.find(|it| it.extension().is_some_and(|it| it == "letters"))).unwrap();
        let folder = tempfile::tempdir().unwrap();
        let run = folder.path().join("job/flow/letters/run");
        fs::create_dir_all(&run).unwrap();
        Shelf {
            store: LetterStore::new(folder.path(), "job"),
            segment: run.join(stored.file_name().unwrap()),
            sound: fs::read(stored).unwrap(),
            _folder: folder,
        }
    }

    /// The letters in these bytes, and whether an error ends them.
    fn read(&self, bytes: &[u8]) -> (Vec<DeadLetter>, bool) {
        fs::write(&self.segment, bytes).unwrap();
        let all = Vec::from_iter(self.store.letters(&Selection::new()).unwrap());
        let has_error = all.iter().any(Result::is_err);
        (all.into_iter().flatten().collect(), has_error)
    }

    /// With one frame changed, and a length and a checksum that fit it.
    fn rewritten(&self, random: &mut Rng) -> Vec<u8> {
        let (start, mut rest) = self.sound.split_at(START);
        let mut bodies = Vec::new();
        while let Some((length, after)) = rest.split_first_chunk() {
            let body;
            (body, rest) = after[4..].split_at(u32::from_le_bytes(*length) as usize);
            bodies.push(body.to_vec());
        }
        let chosen = random.usize(..bodies.len());
        bodies[chosen] = mutate_encoded(&bodies[chosen], random);
        let frame = |body: Vec<u8>| {
            let prefix = [body.len() as u32, crc32fast::hash(&body)].map(u32::to_le_bytes);
            [prefix.as_flattened(), &body].concat()
        };
        (start
            .iter()
            .copied()
            .chain(bodies.into_iter().flat_map(frame)))
        .collect()
    }

    /// Checks that the index, once it has caught up, lists what the store does.
    fn compare(&self, index: &Index, bytes: &[u8]) {
        let (mut letters, has_error) = self.read(bytes);
        (index.advance(&self.store, &["flow".to_owned()], Duration::from_secs(60))).unwrap();
        let (mut page, total) = index.page(&Filter::default(), 0, 100).unwrap();
        let (_, _, counted) = index.summarize(&Filter::default(), 100);
        assert_eq!((total, counted), (letters.len() as u64, total));
        assert_eq!(!index.damage().is_empty(), has_error);
        for letters in [&mut letters, &mut page] {
            letters.sort_by(|a, b| a.id.cmp(&b.id));
        }
        assert_eq!(
            serde_json::to_string(&page).unwrap(),
            serde_json::to_string(&letters).unwrap()
        );
    }
}

#[test]
fn damage_makes_no_other_letter() {
    let shelf = Shelf::of("letters-v1");
    let (sound, _) = shelf.read(&shelf.sound);
    rounds(500, |random| {
        let (letters, _) = shelf.read(&mutate(&shelf.sound, random));
        assert_eq!(letters, sound[..letters.len()]);
    });
}

#[test]
fn a_segment_that_is_cut_short_ends_with_its_last_whole_letter() {
    let shelf = Shelf::of("resolved-v1");
    let (sound, _) = shelf.read(&shelf.sound);
    for length in 0..shelf.sound.len() {
        let (letters, has_error) = shelf.read(&shelf.sound[..length]);
        assert!(!has_error && letters.len() < sound.len(), "at {length}");
    }
}

/// A length that points past the end once passed for a letter that is still being written.
#[test]
fn no_flipped_bit_hides_letters_in_silence() {
    let shelf = Shelf::of("resolved-v1");
    for at in 0..shelf.sound.len() {
        let mut bytes = shelf.sound.clone();
        bytes[at] ^= 0x40;
        assert!(shelf.read(&bytes).1, "at {at}");
    }
}

#[test]
fn the_index_agrees_with_the_store_as_a_segment_grows_and_is_cut_back() {
    let shelves = ["letters-v1", "masked-v1", "resolved-v1"].map(Shelf::of);
    rounds(200, |random| {
        let shelf = random.choice(&shelves).unwrap();
        let bytes = match random.u8(..4) {
            0 => mutate(&shelf.sound, random),
            _ => shelf.rewritten(random),
        };
        let index = Index::new(Scope::new("", false));
        for length in [
            random.usize(..=bytes.len()),
            bytes.len(),
            random.usize(..=bytes.len()),
        ] {
            shelf.compare(&index, &bytes[..length]);
        }
    });
}
