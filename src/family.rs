//! The two families of database servers, as the set-up commands and the sandbox know them.

use serde::{Deserialize, Serialize};

/// The agents' account, wherever this program makes it.
pub const AGENT_USER: &str = "scheelite";

#[derive(
    Debug, Clone, Copy, PartialEq, Serialize, Deserialize, clap::ValueEnum, strum::Display,
)]
#[value(rename_all = "lower")]
pub enum Family {
    #[strum(to_string = "MariaDB")]
    MariaDb,
    #[strum(to_string = "MySQL")]
    MySql,
}

impl Family {
    pub fn client(self) -> &'static str {
        match self {
            Self::MariaDb => "mariadb",
            Self::MySql => "mysql",
        }
    }
}
