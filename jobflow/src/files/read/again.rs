//! Decoding the text of dead letters once more.

use std::borrow::Cow;
use std::collections::HashMap;

use super::split::Access;
use super::{FileSplit, open};
use crate::connector::{DecodeAgain, Origin};
use crate::files::format::{Decoder, Head};
use crate::files::{Format, Options};
use crate::shell::Failure;

pub(crate) fn decode_again<F: Format>(
    options: &Options<F>,
    positions: Vec<FileSplit>,
) -> DecodeAgain<'_, F::Record> {
    let named = positions.into_iter().map(|file| (file.file_name(), file));
    let files: HashMap<String, FileSplit> = named.collect();
    decode_again_with(options, move |name| {
        let file = files
            .get(name)
            .filter(|file| !matches!(file.access, Access::Pipe | Access::Stdin));
        let file = file.ok_or("the header of its input cannot be read again")?;
        let opened = file
            .input()
            .and_then(|input| open::open(input, file.path(), options));
        let opened = opened.map_err(|error| format!("cannot read the header of {name}: {error}"));
        Ok(opened?.layout.decoder)
    })
}

/// `under_header` is given the name of a letter's input, if the format depends on a header.
pub(crate) fn decode_again_with<'a, F: Format>(
    options: &'a Options<F>,
    under_header: impl Fn(&str) -> Result<F::Decoder, String> + 'a,
) -> DecodeAgain<'a, F::Record> {
    let decoder_for = move |name: &str| {
        if F::DEPENDS_ON_HEAD {
            return under_header(name);
        }
        let (bytes, newline, is_final) = (&[], b'\n', true);
        let body = options.format.begin(&Head {
            bytes,
            newline,
            is_final,
        })?;
        Ok(body.ok_or("the format needs a header")?.decoder)
    };
    // A file's letters come in runs.
    let mut latest: Option<(String, Result<F::Decoder, String>)> = None;
    Box::new(move |bytes, origin: Option<&Origin>| {
        let name = origin.map_or("", |origin| &origin.source);
        latest.take_if(|(file, _)| file != name);
        let (_, decoder) = latest.get_or_insert_with(|| (name.to_owned(), decoder_for(name)));
        let decoder = decoder.as_mut().map_err(|reason| reason.clone())?;
        decoder.decode(&text_of(bytes, options)?)
    })
}

/// A letter has UTF-8 if its file was transcoded. Other bytes are as they were in the file, whose
/// encoding may have been named since.
fn text_of<'a, F>(bytes: &'a [u8], options: &Options<F>) -> Result<Cow<'a, str>, Failure> {
    match str::from_utf8(bytes) {
        Ok(text) if text.contains(char::REPLACEMENT_CHARACTER) => {
            Err("it holds U+FFFD, which may stand for bytes that could not be read".into())
        }
        Ok(text) => Ok(text.into()),
        Err(_) => {
            let encoding = options.encoding()?;
            let text = encoding.decode_without_bom_handling_and_without_replacement(bytes);
            Ok(text.ok_or_else(|| super::records::not_text(encoding))?)
        }
    }
}
