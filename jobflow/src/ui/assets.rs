//! The page's files, which are part of the binary.

use super::reply::Reply;

macro_rules! embed {
    ($($name:literal,)*) => {
        &[$(($name, include_str!(concat!("page/", $name))),)*]
    };
}

const FILES: &[(&str, &str)] = embed![
    "actions.js",
    "api.js",
    "base.css",
    "charts.js",
    "dom.js",
    "door.js",
    "evidence.js",
    "flow.js",
    "format.js",
    "graph.css",
    "graph.js",
    "header.js",
    "icon.svg",
    "index.html",
    "layout.js",
    "letters.js",
    "mailbag.js",
    "main.js",
    "operator.js",
    "page.css",
    "rates.js",
    "recovery.js",
    "route.js",
    "store.js",
    "trouble.js",
    "widgets.js",
];

pub(super) fn find(name: &str) -> Option<Reply> {
    let name = if name.is_empty() { "index.html" } else { name };
    let (_, content) = FILES.iter().find(|(known, _)| *known == name)?;
    let kind = match name.rsplit_once('.')?.1 {
        "css" => "text/css; charset=utf-8",
        "js" => "text/javascript; charset=utf-8",
        "svg" => "image/svg+xml",
        _ => "text/html; charset=utf-8",
    };
    Some(Reply::new(kind, *content))
}
