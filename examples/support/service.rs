//! An HTTP server on loopback, which stands in for a slow service.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use axum::http::StatusCode;

/// Starts a server that runs until the process ends, and returns its URL. `answer` gets the body of
/// each request, and says how long the answer takes and whether it is a success.
pub(crate) fn start(
    answer: impl Fn(&str) -> (Duration, bool) + Send + Sync + 'static,
) -> io::Result<String> {
    let answer = Arc::new(answer);
    let respond = move |body: String| async move {
        let (time, is_success) = answer(&body);
        tokio::time::sleep(time).await;
        match is_success {
            true => StatusCode::OK,
            false => StatusCode::UNPROCESSABLE_ENTITY,
        }
    };
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let runtime = runtime.enable_all().build()?;
    let listener = {
        let _inside = runtime.enter();
        let socket = tokio::net::TcpSocket::new_v4()?;
        socket.bind(([127, 0, 0, 1], 0).into())?;
        // Hundreds of clients connect at once.
        socket.listen(4096)?
    };
    let url = format!("http://{}/", listener.local_addr()?);
    let server = axum::serve(listener, axum::routing::post(respond));
    std::thread::spawn(move || runtime.block_on(server.into_future()));
    Ok(url)
}
