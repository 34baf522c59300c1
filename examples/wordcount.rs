//! Counts words, in files or on stdin.
//!
//! ```text
//! cargo run --example wordcount -- --input LICENSE-MIT
//! echo "to be or not to be" | cargo run --example wordcount
//! ```

use jobflow::prelude::*;

/// Counts how often each word occurs.
#[derive(Job)]
struct Wordcount {
    /// A text file, a folder or a glob. Without it, the text is read from stdin.
    input: Option<PathBuf>,
}

#[job_flow(Wordcount)]
fn words(env: &Env, job: &Wordcount) {
    let lines = match &job.input {
        Some(path) => env.source(Files::lines(path)),
        None => env.source(Stdin::lines()),
    };
    lines
        .flat_map(|line| {
            line.split(|c: char| !c.is_alphanumeric())
                .map(str::to_lowercase)
        })
        .filter(|word| !word.is_empty())
        .key_by_ref(|word| word)
        .count()
        .map(|(word, count)| format!("{word} {count}"))
        .print();
}

fn main() -> ExitCode {
    jobflow::main()
}
