//! Keeps a failing test's message, so that its report can end with it.

use std::cell::RefCell;
use std::panic;
use std::sync::Once;

thread_local! {
    static LAST: RefCell<String> = const { RefCell::new(String::new()) };
}

pub fn remember_panics() {
    static HOOKED: Once = Once::new();
    HOOKED.call_once(|| {
        let print = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            LAST.set(info.to_string());
            print(info);
        }));
    });
}

/// Of this thread.
pub fn last_panic() -> String {
    LAST.take()
}
