//! Checks that imports point one way.

use std::fs;
use std::path::Path;

use walkdir::WalkDir;

/// A module may import only those after it.
const FROM_THE_TOP: &str = "
    cli ui testing
    kafka postgres write_ahead stdio tcp poll memory files
    runtime checkpoint job stream task plan operator
    letters place s3 connector state aggregate shell logs time record
    disk sync threads version zone";

/// The imports that point up all the same.
const EXCEPTIONS: [(&str, &str); 2] = [("logs", "shell"), ("task", "checkpoint")];

/// What follows each `crate::` outside comments and tests.
fn imports_in(source: &str) -> impl Iterator<Item = &str> {
    let lines = (source.lines()).take_while(|line| !line.starts_with("mod tests {"));
    let code = lines.filter(|line| !line.trim_start().starts_with("//"));
    let paths = code.flat_map(|line| line.split("crate::").skip(1));
    paths.flat_map(|path| {
        let count = if path.starts_with('{') { usize::MAX } else { 1 };
        (path.split(|c: char| !c.is_alphanumeric() && c != '_')).take(count)
    })
}

#[test]
fn imports_point_down() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let depth = |module: &str| (FROM_THE_TOP.split_whitespace()).position(|it| it == module);
    let is_fuzz = |file: &Path| file.with_extension("").iter().any(|it| it == "fuzz");
    let mut upward = Vec::new();
    for entry in WalkDir::new(&root).into_iter().map(Result::unwrap) {
        let file = entry.path().strip_prefix(&root).unwrap();
        if file.extension().is_none_or(|it| it != "rs") || is_fuzz(file) {
            continue;
        }
        let module = file
            .iter()
            .next()
            .unwrap()
            .to_str()
            .unwrap()
            .trim_end_matches(".rs");
        let Some(own) = depth(module) else {
            let outside = ["lib", "private", "doc_flow", "fixtures", "layers"];
            assert!(
                outside.contains(&module),
                "`{module}` has no place in the order"
            );
            continue;
        };
        for import in imports_in(&fs::read_to_string(entry.path()).unwrap()) {
            if depth(import).is_some_and(|it| it < own) && !EXCEPTIONS.contains(&(module, import)) {
                upward.push(format!("{} imports `{import}`", file.display()));
            }
        }
    }
    assert!(upward.is_empty(), "{upward:#?}");
}
