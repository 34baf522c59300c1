//! Checkpoints and letters that are not what was written.

use super::Then::*;
use super::*;

/// Each emits nothing before the end, and every seventh number is a letter.
fn sum(_: &Env, numbers: Stream<u64>, site: &Site) {
    (numbers.inspect(|n| assert!(n % 7 != 6)).key_by(|_| ()))
        .aggregate(|&n| Sum(n))
        .map(|((), sum)| sum.0)
        .sink(site.sink("out"));
}

fn edit(path: &Path, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(path).unwrap();
    change(&mut bytes);
    fs::write(path, bytes).unwrap();
}

fn stopped_twice(flow: fn(&Env, Stream<u64>, &Site)) -> (Site, [PathBuf; 2]) {
    let site = Site::new();
    site.visit((10, Stop), flow).run();
    site.visit((20, Stop), flow).run();
    let checkpoints = site.checkpoints().try_into().unwrap();
    (site, checkpoints)
}

#[track_caller]
fn overwriting_gives_each_number_once(site: &Site) {
    let visit = site.visit((30, End), copy);
    visit.with(|run, _| run.overwrite(true)).run();
    assert_eq!(site.output::<u64>("out"), up_to(30));
}

#[test]
fn the_checkpoint_before_stands_in_for_a_damaged_one() {
    let damages: [fn(&mut Vec<u8>); 4] = [
        |bytes| bytes.clear(),
        |bytes| bytes.truncate(bytes.len() / 2),
        |bytes| bytes[100] ^= 1,
        |bytes| bytes.fill(0),
    ];
    for damage in damages {
        let (site, [_, latest]) = stopped_twice(sum);
        edit(&latest, damage);
        let report = site.visit((30, End), sum).run();
        assert!(report.flows[0].notes[0].contains("damaged"));
        assert_eq!(site.output::<u64>("out"), [435 - 6 - 13 - 20 - 27]);
        assert_eq!((report.dead(), report.dead_letters().count()), (4, 4));
    }
}

#[test]
fn with_no_sound_checkpoint_nothing_starts_unless_it_is_fresh() {
    let (site, checkpoints) = stopped_twice(sum);
    checkpoints.iter().for_each(|path| edit(path, Vec::clear));
    (site.visit((5, End), sum)).refuses(&["0000000003.checkpoint", "damaged"]);
    let fresh = site.visit((5, End), sum).with(|run, _| run.fresh(true));
    assert_eq!(fresh.run().flows[0].resumed, None);
    assert_eq!(site.output::<u64>("out"), [10]);
}

#[test]
fn published_output_is_taken_back_only_on_request() {
    let (site, [_, latest]) = stopped_twice(copy);
    edit(&latest, Vec::clear);
    (site.visit((30, End), copy)).refuses(&["after the checkpoint", "--overwrite"]);
    assert_eq!(site.output::<u64>("out"), up_to(20));
    overwriting_gives_each_number_once(&site);
}

#[test]
fn output_that_a_reader_has_taken_away_is_not_written_again() {
    let (site, [_, latest]) = stopped_twice(copy);
    for part in files_in(&site.path("out"), "part-") {
        fs::remove_file(part).unwrap();
    }
    let sound = fs::read(&latest).unwrap();
    edit(&latest, Vec::clear);
    (site.visit((30, End), copy)).refuses(&["after the checkpoint"]);
    fs::write(&latest, sound).unwrap();
    site.visit((30, End), copy).run();
    assert_eq!(site.output::<u64>("out"), Vec::from_iter(20..30));
}

#[test]
fn output_since_a_savepoint_is_not_written_again() {
    let site = Site::new();
    site.visit((10, Stop), copy).run();
    fs::rename(site.path("state"), site.path("saved")).unwrap();
    let from_savepoint = |run: Runner<Blank>, site: &Site| run.savepoint(site.path("saved"));
    site.visit((20, Stop), copy).with(from_savepoint).run();
    edit(site.checkpoints().last().unwrap(), Vec::clear);
    site.visit((30, End), copy)
        .refuses(&["after the checkpoint"]);
    overwriting_gives_each_number_once(&site);
}

#[test]
fn a_newer_version_is_refused_and_not_passed_over() {
    let (site, [_, latest]) = stopped_twice(sum);
    edit(&latest, |bytes| {
        bytes.truncate(bytes.len() - 4);
        bytes[4] = 2;
        let mut checksum = flate2::Crc::new();
        checksum.update(bytes);
        bytes.extend(checksum.sum().to_le_bytes());
    });
    (site.visit((30, End), sum)).refuses(&["format version 2", "newer jobflow"]);
}

#[test]
fn letters_that_are_cut_short_are_refused() {
    let (site, _) = stopped_twice(sum);
    let run = &files_in(&site.path("state/test/flow/letters"), "")[0];
    edit(&files_in(run, "")[0], |bytes| bytes.truncate(10));
    site.visit((30, End), sum).refuses(&[".letters", "shorter"]);
}

#[test]
fn a_part_that_is_cut_short_or_gone_is_refused() {
    let site = Site::new();
    site.visit((10, Crash), copy).run();
    let part = &files_in(&site.path("out"), ".part-")[0];
    edit(part, |bytes| bytes.truncate(2));
    site.visit((20, End), copy).refuses(&["part-", "shorter"]);
    fs::remove_file(part).unwrap();
    site.visit((20, End), copy).refuses(&["part-", "missing"]);
}
