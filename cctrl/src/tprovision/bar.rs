//! The progress bar, which is drawn on stderr and only on a terminal.

use crate::render::harmless;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use scheelite_proto::CopyProgress;

const LAYOUT: &str = "[{bar:30}] {bytes} of about {total_bytes}, {bytes_per_sec}  {wide_msg}";

pub struct Bar(ProgressBar);

impl Bar {
    pub fn new(wanted: bool) -> Self {
        let bar = match wanted {
            true => ProgressBar::no_length(),
            false => ProgressBar::hidden(),
        };
        let style = ProgressStyle::with_template("").unwrap_or(ProgressStyle::default_bar());
        Self(bar.with_style(style).with_finish(ProgressFinish::AndClear))
    }

    pub fn is_shown(&self) -> bool {
        !self.0.is_hidden()
    }

    /// With None it stays as it is.
    pub fn show(&self, progress: Option<CopyProgress>) {
        let (Some(progress), Ok(style)) = (progress, ProgressStyle::with_template(LAYOUT)) else {
            return;
        };
        self.0.set_style(style.progress_chars("=> "));
        self.0.set_length(progress.expected.max(progress.bytes));
        self.0.set_position(progress.bytes);
        self.0.set_message(harmless(&progress.phase));
    }

    /// Takes the bar off the screen while `print` runs.
    pub fn around<T>(&self, print: impl FnOnce() -> T) -> T {
        self.0.suspend(print)
    }
}
