//! Finding the other programs, and writing commands for people to type.

use anyhow::{Result, ensure};
use std::path::{Path, PathBuf};

/// One of Scheelite's programs, from beside the running one so that their versions match.
pub fn program(name: &str) -> Result<PathBuf> {
    let path = std::env::current_exe()?.with_file_name(name);
    ensure!(
        path.is_file(),
        "{} is missing; build or install all of Scheelite's programs together",
        path.display()
    );
    Ok(path)
}

/// `path` as it must be typed in a shell.
pub fn shell_word(path: &Path) -> String {
    shell_words::quote(&path.to_string_lossy()).into_owned()
}
