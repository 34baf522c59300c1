//! Turns the pages' `rust` blocks into doc tests, as `src/lib.rs` describes.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let payments = read("../../examples/payments.rs")?.replace("//!", "//");
    let mut tests = tests_of(Path::new("../../README.md"), &payments, "Payments")?;
    let context = read("context.rs")?;
    println!("cargo::rerun-if-changed=../../docs");
    for entry in fs::read_dir("../../docs")? {
        let page = entry?.path();
        let lacks_feature = page.ends_with("kafka.md") && !cfg!(feature = "kafka");
        if page.ends_with("tutorial.md") {
            let (_, program) = blocks(&read(&page)?).swap_remove(0);
            tests += &tests_of(&page, &program, "Till")?;
        } else if page.extension().is_some_and(|found| found == "md") && !lacks_feature {
            tests += &tests_of(&page, &context, "Orders")?;
        }
    }
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it"));
    fs::write(out.join("blocks.rs"), tests)
}

fn read(path: impl AsRef<Path>) -> io::Result<String> {
    println!("cargo::rerun-if-changed={}", path.as_ref().display());
    fs::read_to_string(path)
}

fn tests_of(page: &Path, context: &str, job: &str) -> io::Result<String> {
    let name = page.file_stem().unwrap_or_default().to_string_lossy();
    let name = name.to_lowercase().replace('-', "_");
    let mut tests = String::new();
    for (number, block) in blocks(&read(page)?) {
        let test = format!(
            "````no_run\n{context}\n\
             #[operators]\n\
             fn block(env: &Env, job: &{job}) -> anyhow::Result<()> {{\n\
             let _ = {{\n{block}\n}};\nOk(())\n}}\n````"
        );
        tests += &format!("#[doc = {test:?}]\nmod {name}_line_{number} {{}}\n");
    }
    Ok(tests)
}

/// Each `rust` block, with its line. `#[test]` is dropped, as its function would not be compiled.
fn blocks(text: &str) -> Vec<(usize, String)> {
    let mut lines = text.lines().zip(1..);
    let mut blocks = Vec::new();
    while let Some((_, number)) = lines.find(|(line, _)| line.trim() == "```rust") {
        let block = lines.by_ref().map(|(line, _)| line);
        let block = block.take_while(|line| line.trim() != "```");
        let block: Vec<_> = block.filter(|line| line.trim() != "#[test]").collect();
        blocks.push((number, block.join("\n")));
    }
    blocks
}
