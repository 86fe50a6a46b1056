//! Getting a service onto real hosts: `init`, `certificate` and `check`.

mod bundle;
mod certificate;
mod check;
mod init;
mod server_files;

pub use certificate::{Certificate, certify_all};
pub use check::{Check, report};
pub use init::{EXAMPLES as INIT_EXAMPLES, Init};
pub use server_files::{MARIADB_BOOT_SQL, required_options};
