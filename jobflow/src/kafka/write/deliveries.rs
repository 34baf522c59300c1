//! The brokers' answers to the messages of one write.

use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::producer::{DeliveryResult, ProducerContext};
use rdkafka::{ClientContext, Message};

use crate::Failure;
use crate::sync::lock;

#[derive(Default)]
pub(super) struct Deliveries {
    answers: Mutex<Answers>,
    complete: Condvar,
}

#[derive(Default)]
pub(super) struct Answers {
    count: usize,
    /// Known once all are sent.
    expected: Option<usize>,
    /// By the row's place in the write.
    pub(super) errors: Vec<(usize, KafkaError)>,
    /// The last that went to partition 0.
    pub(super) last_offset: Option<i64>,
}

impl Answers {
    /// The rows that are known to be at fault. A broker may refuse a batch without saying for which
    /// of its messages, and then none is blamed.
    pub(super) fn refused_rows(&self) -> Vec<(usize, Failure)> {
        let codes = || {
            (self.errors.iter())
                .filter_map(|(row, error)| Some((*row, error.rdkafka_error_code()?)))
        };
        let count = |wanted| codes().filter(|&(_, code)| code == wanted).count();
        let has_innocents = count(Code::InvalidDifferentRecord) > 0;
        let is_sure = |code| count(code) == 1 || (code == Code::InvalidRecord && has_innocents);
        let sure =
            [Code::InvalidRecord, Code::InvalidTimestamp].map(|code| is_sure(code).then_some(code));
        codes()
            .filter(|&(_, code)| sure.contains(&Some(code)))
            .map(|(row, code)| (row, format!("Kafka refuses the message: {code}").into()))
            .collect()
    }
}

impl Deliveries {
    /// `None` if no answer at all has come for the length of `patience`.
    pub(super) fn wait_for(&self, count: usize, patience: Duration) -> Option<Answers> {
        let mut answers = lock(&self.answers);
        answers.expected = Some(count);
        while answers.count < count {
            let before = answers.count;
            let waited =
                (self.complete).wait_timeout_while(answers, patience, |now| now.count < count);
            answers = waited.unwrap_or_else(PoisonError::into_inner).0;
            if answers.count == before {
                return None;
            }
        }
        Some(std::mem::take(&mut answers))
    }
}

impl ClientContext for Deliveries {}

impl ProducerContext for Deliveries {
    type DeliveryOpaque = usize;

    fn delivery(&self, result: &DeliveryResult<'_>, row: usize) {
        let mut answers = lock(&self.answers);
        match result {
            Ok(message) if message.partition() == 0 => answers.last_offset = Some(message.offset()),
            Ok(_) => {}
            Err((error, _)) => answers.errors.push((row, error.clone())),
        }
        answers.count += 1;
        if answers.expected == Some(answers.count) {
            self.complete.notify_one();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn blamed(codes: &[Code]) -> Vec<usize> {
        let errors = codes.iter().copied().map(KafkaError::MessageProduction);
        let answers = Answers {
            errors: errors.enumerate().collect(),
            ..Answers::default()
        };
        Vec::from_iter(answers.refused_rows().iter().map(|&(row, _)| row))
    }

    #[test]
    fn a_row_is_blamed_only_if_the_broker_has_singled_it_out() {
        use Code::{InvalidDifferentRecord, InvalidRecord, InvalidTimestamp, PurgeQueue};
        assert_eq!(blamed(&[PurgeQueue, InvalidTimestamp]), [1]);
        assert_eq!(
            blamed(&[InvalidRecord, InvalidDifferentRecord, InvalidRecord]),
            [0, 2]
        );
        assert!(blamed(&[InvalidTimestamp, InvalidTimestamp]).is_empty());
        assert!(blamed(&[InvalidRecord, InvalidRecord, PurgeQueue]).is_empty());
    }
}
