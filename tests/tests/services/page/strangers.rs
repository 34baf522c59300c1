//! Another site that is open in the same browser.

use std::net::TcpListener;
use std::thread;

use axum::Router;
use axum::response::Html;
use serde_json::json;

use super::*;

/// Serves an empty page, on another port of the job's own address, until the tests end.
fn serve_stranger(job: &Watched) -> String {
    let (host, _) = job.url["http://".len()..].split_once(':').unwrap();
    let listener = TcpListener::bind((host, 0)).unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    listener.set_nonblocking(true).unwrap();
    let site = Router::new().fallback(async || Html("<title>Another site</title>"));
    let serve = async { axum::serve(tokio::net::TcpListener::from_std(listener)?, site).await };
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    thread::spawn(move || runtime.enable_all().build()?.block_on(serve));
    url
}

/// Every way that a page has to ask, and how many gave it the status.
const READ: &str = "async job => {
    const read = options => fetch(job + 'api/status', options).then(answer => answer.text()).catch(() => '');
    const texts = await Promise.all([read({}), read({ mode: 'no-cors' }), read({ headers: { 'X-Jobflow': '1' } })]);
    return texts.filter(text => text.includes('notes')).length;
}";

/// Every way that a page has to send, as far as its answers.
const PAUSE: &str = "async job => {
    const action = job + 'api/flows/notes/pause';
    const add = (tag, props) => document.body.appendChild(Object.assign(document.createElement(tag), props));
    const send = options => fetch(action, { method: 'POST', body: '{}', ...options }).catch(() => {});
    const headers = { 'X-Jobflow': '1', 'Content-Type': 'application/json' };
    await Promise.all([send({}), send({ mode: 'no-cors', headers }), send({ headers })]);
    const frame = add('iframe', { name: 'answer' });
    await new Promise(done => { frame.onload = done; add('form', { action, method: 'post', target: 'answer' }).submit(); });
}";

/// A page in a frame could be clicked through a decoy.
const FRAME: &str = "job => new Promise(onload => {
    document.body.replaceChildren(Object.assign(document.createElement('iframe'), { src: job, onload: () => onload() }));
})";

#[test]
fn another_origin_can_neither_read_the_api_nor_press_a_button_nor_frame_the_page() {
    let job = Watched::job("notes");
    let page = Browser::at(&serve_stranger(&job));
    let run = |script: &str| page.eval(&format!("({script})({})", json!(job.url)));
    assert_eq!(run(READ), 0);
    run(PAUSE);
    page.errors();
    run(FRAME);
    wait_until(|| json!(page.errors()).to_string().contains("frame-ancestors"));

    // The same scripts do work from the page's own origin.
    page.open(&job.url);
    page.sees("header", "healthy");
    page.sees("button", "Pause");
    assert_eq!(run(READ), 1);
    page.eval("fetch('api/flows/notes/pause', { method: 'POST', headers: { 'X-Jobflow': '1' } }).then(it => it.ok)");
    page.sees("header", "paused");
}
