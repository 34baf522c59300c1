//! Sharing the terminal between a progress display and the job's own input and output.

use std::sync::{Mutex, MutexGuard};

use crate::sync::lock;

static TERMINAL: Mutex<Terminal> = Mutex::new(Terminal {
    is_claimed: false,
    erase: None,
});

struct Terminal {
    is_claimed: bool,
    erase: Option<Box<dyn FnOnce() + Send>>,
}

impl Terminal {
    fn lock() -> MutexGuard<'static, Terminal> {
        lock(&TERMINAL)
    }

    fn clear(&mut self) {
        if let Some(erase) = self.erase.take() {
            erase();
        }
    }
}

/// Takes the progress bar off the terminal, for good. Call it before writing there or reading from
/// there, or the two garble each other. It is cheap to call again.
pub fn claim_terminal() {
    let mut terminal = Terminal::lock();
    terminal.is_claimed = true;
    terminal.clear();
}

/// Something that is drawn on the terminal until that is claimed, or this is dropped.
#[cfg(feature = "cli")]
pub(crate) struct Overlay(());

#[cfg(feature = "cli")]
impl Overlay {
    pub(crate) fn new(erase: impl FnOnce() + Send + 'static) -> Self {
        Terminal::lock().erase = Some(Box::new(erase));
        Overlay(())
    }

    /// Calls `draw` unless the terminal has been claimed.
    pub(crate) fn draw(&self, draw: impl FnOnce()) {
        let terminal = Terminal::lock();
        if !terminal.is_claimed {
            draw();
        }
    }
}

#[cfg(feature = "cli")]
impl Drop for Overlay {
    fn drop(&mut self) {
        Terminal::lock().clear();
    }
}
