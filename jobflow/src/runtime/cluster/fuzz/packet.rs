//! Batches as they arrive from another process.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::Waker;

use crate::files::read::records::ByLine;
use crate::fuzz::{mutate, mutate_encoded, rounds};
use crate::operator::Event;
use crate::record::{Batch, Cargo};
use crate::runtime::cluster::packet::{Lender, Loans, Unpacker, pack};

type Record = (u64, String);

fn sound_packet() -> Vec<u8> {
    let records = Vec::from_iter((0..4).map(|n| (n, "record".to_owned())));
    let mut batch = (Batch::new::<Record>(records).with_keys(vec![7_u8; 4])).with_times(vec![5; 4]);
    batch.origins.marks = vec![1, 2, 3, 4];
    batch.origins.locator = Some(Arc::new(ByLine("input".to_owned())));
    let (cargo, mut bytes) = (Cargo::of::<u8, Record>(), Vec::new());
    pack(Event::Records(batch), &cargo, &Loans::default(), &mut bytes);
    bytes
}

/// With the columns and the header as `change` leaves them.
fn rewritten(change: impl FnOnce(&mut [Vec<u8>; 2])) -> Vec<u8> {
    let sound = sound_packet();
    let (bytes, start) = sound.split_last_chunk().unwrap();
    let (columns, header) = bytes.split_at(u64::from_le_bytes(*start) as usize);
    let mut parts = [columns.to_vec(), header.to_vec()];
    change(&mut parts);
    [parts.concat(), (parts[0].len() as u64).to_le_bytes().into()].concat()
}

fn unpack(cargo: Cargo, bytes: &[u8]) -> VecDeque<Event> {
    let lender = Lender {
        subtask: 0,
        returns: crossbeam_channel::unbounded().0,
        waker: Waker::noop().clone(),
    };
    let unpacker = Unpacker {
        cargo,
        lender,
        input: 0,
        is_vital: false,
    };
    let mut events = VecDeque::new();
    unpacker.unpack(bytes, &mut events);
    events
}

#[test]
fn a_batch_that_is_unpacked_has_whole_columns() {
    let mut batches = 0;
    rounds(3000, |random| {
        let bytes = match random.usize(..3) {
            2 => mutate(&sound_packet(), random),
            part => rewritten(|parts| parts[part] = mutate_encoded(&parts[part], random)),
        };
        for event in unpack(Cargo::of::<u8, Record>(), &bytes) {
            if let Event::Records(batch) = event {
                let origins = (0..batch.len()).filter_map(|row| batch.origin(row));
                let columns = [batch.keys::<u8>().len(), batch.times.len(), origins.count()];
                assert!(
                    columns.iter().all(|&rows| rows == 0 || rows == batch.len()),
                    "{columns:?}"
                );
                batches += 1;
            }
        }
    });
    assert!(batches > 500, "{batches}");
}

#[test]
fn a_record_whose_key_is_missing_does_not_join_those_with_keys() {
    let packet = rewritten(|[columns, _]| columns.truncate(columns.len() - 1));
    let events = Vec::from(unpack(Cargo::of::<u8, Record>(), &packet));
    assert!(matches!(&events[..], [Event::Casualty(_), Event::Records(rest)] if rest.len() == 3));
}

#[test]
fn a_packet_that_does_not_add_up_fails_the_flow() {
    let with_field = |name: &str, value: &[u8]| {
        rewritten(|[_, header]| {
            let at = memchr::memmem::find(header, name.as_bytes()).unwrap() + name.len();
            header.splice(at..=at, value.iter().copied());
        })
    };
    let great = b"\xcf\0\0\xff\0\0\0\0\0";
    let packets = [
        Vec::new(),
        vec![0xff; 8],
        with_field("count", great),
        with_field("count", &[5]),
        with_field("keys", great),
        // Four places as before, of which the first names a second source.
        rewritten(|[_, header]| {
            let at = memchr::memmem::find(header, b"places").unwrap();
            header[at + "places".len() + 2] = 1;
        }),
    ];
    for packet in packets {
        let events = Vec::from(unpack(Cargo::of::<u8, Record>(), &packet));
        assert!(matches!(&events[..], [Event::Casualty(lost)] if lost.is_vital));
    }
}
