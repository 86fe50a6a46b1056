//! A secret that stands in the file, in a file of its own, or in the environment.

use crate::{Problem, Secret, error::Fault, keys::Key, settings::Scope, values};
use std::io::Read;
use std::path::Path;

const LONGEST: usize = 4096;

/// The keys that give it outright, by a file's name, and by a variable's.
pub(crate) const PASSWORD: [Key; 3] = [
    Key::ReplicationPassword,
    Key::ReplicationPasswordFile,
    Key::ReplicationPasswordEnv,
];
pub(crate) const TOKEN: [Key; 3] = [Key::ApiToken, Key::ApiTokenFile, Key::ApiTokenEnv];

/// Most programs need no secret, and their users may not be able to read one. So a secret that
/// cannot be fetched is empty, and its fault is kept for those that do.
pub(crate) struct Secrets<'a> {
    pub base: &'a Path,
    pub unread: Option<Fault>,
}

impl Secrets<'_> {
    /// Another member's is fetched from the same place here, to be compared. Only what is this host's
    /// `own` can be at fault.
    pub fn get(
        &mut self,
        scope: &Scope,
        [outright, file, variable]: [Key; 3],
        parse: fn(&str) -> Result<Secret, Problem>,
        own: bool,
    ) -> Result<Option<Secret>, Fault> {
        let given = (
            scope.optional(outright, parse)?,
            scope.optional(file, values::file)?,
            scope.optional(variable, values::variable)?,
        );
        let (key, text) = match given {
            (secret, None, None) => return Ok(secret),
            (None, Some(path), None) => (file, from_file(&self.base.join(path))),
            (None, None, Some(name)) => (variable, from_variable(&name)),
            (_, path, _) => {
                let key = path.map_or(variable, |_| file);
                return Err(scope.blame(key, Problem::SecretTwice(outright.into())));
            }
        };
        let secret = text
            .map_err(Problem::UnreadSecret)
            .and_then(|it| parse(&it));
        Ok(secret.map(Some).unwrap_or_else(|problem| {
            if own {
                self.unread.get_or_insert(scope.blame(key, problem));
            }
            Some(Secret(String::new()))
        }))
    }
}

impl Secret {
    /// The one line of a file.
    pub fn from_file(path: &Path) -> Result<Self, Problem> {
        from_file(path).map(Self).map_err(Problem::UnreadSecret)
    }
}

fn from_file(path: &Path) -> Result<String, String> {
    let (mut text, shown) = (String::new(), path.display());
    let file = std::fs::File::open(path);
    (file.and_then(|it| it.take(LONGEST as u64 + 1).read_to_string(&mut text)))
        .map_err(|error| format!("cannot read {shown} ({error}); let this user read it"))?;
    let line = text
        .trim_start_matches('\u{feff}')
        .trim_end_matches(['\r', '\n']);
    if line.is_empty() || line.contains(['\r', '\n']) || text.len() > LONGEST {
        return Err(format!(
            "{shown} must hold the secret alone, on one line of at most {LONGEST} bytes"
        ));
    }
    Ok(line.to_owned())
}

/// The name is not repeated, because someone may have put the secret in its place.
fn from_variable(name: &str) -> Result<String, String> {
    let text = std::env::var(name).ok().filter(|it| !it.is_empty());
    text.ok_or_else(|| "that variable is not set; set it in this program's environment".into())
}
