//! Validated names of nodes and services.

use crate::ParseError;
use serde::{Deserialize, Serialize};
use std::{fmt, str::FromStr, sync::Arc};

macro_rules! name {
    ($(#[$doc:meta])* $name:ident, $longest:literal, $punctuation:literal, $expected:literal) => {
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[cfg_attr(feature = "json", derive(utoipa::ToSchema), schema(value_type = String))]
        #[serde(try_from = "String", into = "String")]
        pub struct $name(Arc<str>);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl FromStr for $name {
            type Err = ParseError;

            fn from_str(text: &str) -> Result<Self, ParseError> {
                let allowed = |c: char| c.is_ascii_alphanumeric() || $punctuation.contains(c);
                let valid = text.len() <= $longest
                    && text.starts_with(|c: char| c.is_ascii_alphanumeric())
                    && text.chars().all(allowed);
                valid
                    .then(|| Self(text.to_ascii_lowercase().into()))
                    .ok_or_else(|| ParseError::new(text, $expected))
            }
        }

        impl TryFrom<String> for $name {
            type Error = ParseError;

            fn try_from(text: String) -> Result<Self, ParseError> {
                text.parse()
            }
        }

        impl From<$name> for String {
            fn from(name: $name) -> Self {
                name.as_str().to_owned()
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }
    };
}

name! {
    /// A member of a service, in lower case. It is also the source id of what that member extracts.
    NodeName, 128, "-_.",
    "a host name (up to 128 letters, digits, '-', '_' and '.', starting with a letter or digit)"
}
name! {
    /// A service, in lower case.
    ServiceName, 32, "_",
    "a service name (up to 32 letters, digits and '_', starting with a letter or digit)"
}

impl ServiceName {
    /// Where each server keeps its position.
    pub fn tracking_schema(&self) -> String {
        format!("tungsten_{self}")
    }
}

/// "db1, db2, db3".
pub fn list_names<'a>(names: impl IntoIterator<Item = &'a NodeName>) -> String {
    let names: Vec<_> = names.into_iter().map(NodeName::as_str).collect();
    names.join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_ignore_letter_case() {
        assert_eq!(
            "DB1.Example".parse::<NodeName>().unwrap().as_str(),
            "db1.example"
        );
    }

    #[test]
    fn nothing_that_could_leave_a_path_or_a_quoted_name_is_a_name() {
        for text in [
            "",
            "..",
            "-x",
            "a/b",
            "a b",
            "a`b",
            "a'b",
            "dbé",
            &"x".repeat(129),
        ] {
            assert!(text.parse::<NodeName>().is_err(), "{text}");
            assert!(text.parse::<ServiceName>().is_err(), "{text}");
        }
        assert!("a.b".parse::<ServiceName>().is_err());
    }
}
