use jobflow::prelude::*;

#[derive(DomainError)]
union Union { // mistake
    code: u8,
}

#[derive(Debug, thiserror::Error, DomainError)]
#[error("{0}")]
struct Generic<T>(T); // mistake

#[derive(Debug, thiserror::Error, DomainError)]
#[error("failed")]
enum Variants {
    #[domain(drop)] // mistake
    UnknownDirective,
    #[domain(skip, stop)] // mistake
    TwoDirectives,
    #[domain(retry(backoff = "a while"))] // mistake
    BadDuration,
    #[domain(retry(times = 3))] // mistake
    UnknownKey,
}

fn main() {}
