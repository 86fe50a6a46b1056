//! `db` and `db.table`, which keep their letter case.

use scheelite_proto::Scope;

const LONGEST_NAME: usize = 64;

pub fn parse(word: &str) -> Result<Scope, String> {
    let scope = || {
        let (schema, rest) = name(word)?;
        let table = match rest {
            "" | ".*" => None,
            _ => Some(
                name(rest.strip_prefix('.')?)
                    .filter(|it| it.1.is_empty())?
                    .0,
            ),
        };
        let schema = Some(schema);
        Some(Scope { schema, table })
    };
    scope().ok_or_else(|| {
        format!(
            "{word} is not a schema or schema.table. A name has up to {LONGEST_NAME} characters, \
             and needs backticks if it holds a dot or a space"
        )
    })
}

/// The name that `text` begins with, and the rest.
fn name(text: &str) -> Option<(String, &str)> {
    let (name, rest) = match text.strip_prefix('`') {
        Some(quoted) => {
            // Blanking the doubled backticks keeps the offsets.
            let (name, rest) = quoted.split_at(quoted.replace("``", "  ").find('`')?);
            (name.replace("``", "`"), rest.strip_prefix('`')?)
        }
        None => {
            let (name, rest) = text.split_at(text.find(['.', '`']).unwrap_or(text.len()));
            (name.to_owned(), rest)
        }
    };
    let fits = (1..=LONGEST_NAME).contains(&name.chars().count());
    fits.then_some((name, rest))
}

#[test]
fn names_keep_their_case_and_may_be_quoted() {
    let read = |word| parse(word).map(|it| (it.schema.unwrap(), it.table));
    assert_eq!(read("App"), Ok(("App".into(), None)));
    assert_eq!(read("App.*"), Ok(("App".into(), None)));
    assert_eq!(read("é.T'1"), Ok(("é".into(), Some("T'1".into()))));
    assert_eq!(read("`a.b`.`c```"), Ok(("a.b".into(), Some("c`".into()))));
    for bad in [
        ".",
        "a.",
        ".t",
        "a.b.c",
        "`a",
        "`a`b",
        "``",
        &"x".repeat(65),
    ] {
        assert!(parse(bad).is_err(), "{bad}");
    }
}
