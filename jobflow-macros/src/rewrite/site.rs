//! Where an operator is in the user's source, and its text there.

use std::collections::HashMap;
use std::path::PathBuf;

use proc_macro2::{LineColumn, Span, TokenStream, TokenTree};
use quote::quote;

/// The `file` and `line` fields for what is at `span`.
///
/// `file!()` and `line!()` would name the outermost macro call, not the user's token.
pub(crate) fn place_of(span: Span) -> TokenStream {
    let file = span.file();
    let line = proc_macro2::Literal::usize_unsuffixed(span.start().line);
    quote!(file: #file, line: #line)
}

/// The source files read so far, as lines. Tokens alone have lost their layout and comments.
#[derive(Default)]
pub(super) struct Sources(HashMap<PathBuf, Vec<String>>);

impl Sources {
    /// The fields of a `Site` that say where `tokens` are, and quote them.
    pub(super) fn locate(&mut self, tokens: &TokenStream) -> TokenStream {
        let trees: Vec<TokenTree> = tokens.clone().into_iter().collect();
        let start = trees.first().map_or_else(Span::call_site, TokenTree::span);
        let place = place_of(start);
        let column = proc_macro2::Literal::usize_unsuffixed(start.start().column + 1);
        let (prefix, text) = self
            .quote(&trees)
            .unwrap_or_else(|| (String::new(), tokens.to_string()));
        quote!(#place, column: #column, prefix: #prefix, text: #text)
    }

    /// The start of the first line, and the text of `trees`. `None` if no file holds them as one
    /// piece: another macro put them together, or an editor has not saved them.
    fn quote(&mut self, trees: &[TokenTree]) -> Option<(String, String)> {
        let (first, last) = (trees.first()?, trees.last()?);
        let path = first.span().local_file()?;
        if last.span().local_file()? != path {
            return None;
        }
        let lines = self.0.entry(path).or_insert_with_key(|path| {
            let source = std::fs::read_to_string(path).unwrap_or_default();
            // rustc counts columns without the byte-order mark.
            source
                .trim_start_matches('\u{feff}')
                .lines()
                .map(str::to_owned)
                .collect()
        });
        let (prefix, text) = between(lines, first.span().start(), last.span().end())?;
        let is_intact = text.starts_with(&first.to_string())
            && text.chars().last() == last.to_string().chars().last();
        is_intact.then_some((prefix, text))
    }
}

/// The line of `start` up to it, and the text from there to `end`.
fn between(lines: &[String], start: LineColumn, end: LineColumn) -> Option<(String, String)> {
    let (last, before) = lines
        .get(start.line.checked_sub(1)?..end.line)?
        .split_last()?;
    let before = before.iter().flat_map(|line| line.chars().chain(['\n']));
    let mut characters = before.chain(last.chars().take(end.column));
    let prefix = characters.by_ref().take(start.column).collect();
    Some((prefix, characters.collect()))
}
