//! Passwords and tokens.

use crate::*;

fn password(written: &str) -> Result<String, ConfigError> {
    let config = parse_on("db1", &CLEAN.replace("s3cret", written))?;
    let database = config.members[0].database.as_ref().unwrap();
    Ok(database.password.expose().to_owned())
}

#[test]
fn a_password_is_literal() {
    for text in [
        "a#b;c",
        "#a",
        "a\\",
        "a\\n=b:c==",
        "it's",
        "a\"",
        "a b,",
        "pässwörd",
    ] {
        assert_eq!(password(text).unwrap(), text);
    }
    for text in ["", " a #b ", "'a'", "a\"b"] {
        assert_eq!(password(&format!("\"{text}\"")).unwrap(), text);
    }
}

#[test]
fn an_ambiguous_password_is_refused() {
    for text in [
        "",
        "a #b",
        "a\t;b",
        "# to do",
        "\"a",
        "'a' # b",
        "\"a\" # \"b\"",
        "“a”",
    ] {
        let error = password(text).unwrap_err();
        assert!(
            matches!(error.problem(), Problem::AmbiguousPassword(_)),
            "{text}"
        );
    }
}

#[test]
fn a_password_is_never_shown() {
    for lines in [
        "replication-password=hunter2 # note",
        "replication-password hunter2",
        "replication-password hunter2=x",
        "replication-pasword=hunter2",
        "replication-password=\nhunter2==",
        "replication-password=hunter2\nreplication-password=hunter22",
        "agent-port=1 replication-password=hunter2",
        "[alpha.db1] replication-password=hunter2",
    ] {
        let error = parse_on("db1", &format!("{CLEAN}{lines}")).unwrap_err();
        assert!(!format!("{error} {error:?}").contains("hunter"), "{error}");
    }
    assert!(!format!("{:?}", with("")).contains("s3cret"));
}

#[test]
fn a_secret_can_come_from_a_file_or_the_environment_and_only_its_users_need_to_read_it() {
    let dir = tempfile::tempdir().unwrap();
    let parse = |line: &str| {
        let text = CLEAN.replace("replication-password=s3cret", line) + "allow-insecure-network=on";
        Config::parse(&dir.path().join("s.ini"), &text, "db1")
    };
    let password = |line: &str| {
        let config = parse(line).unwrap();
        let member = config.daemon_member().map_err(|error| error.to_string())?;
        Ok::<_, String>(
            member
                .database
                .as_ref()
                .unwrap()
                .password
                .expose()
                .to_owned(),
        )
    };
    let from_file = "replication-password-file = secret";
    assert!(
        password(from_file)
            .unwrap_err()
            .contains("s.ini:3: [defaults] replication-password-file: cannot read")
    );
    for saved in [" p#1 ", " p#1 \n", "\u{feff} p#1 \r\n\r\n"] {
        fs::write(dir.path().join("secret"), saved).unwrap();
        assert_eq!(password(from_file).unwrap(), " p#1 ");
    }
    for saved in ["", "hush\nhush", &"hush".repeat(2000)] {
        fs::write(dir.path().join("secret"), saved).unwrap();
        let refusal = password(from_file).unwrap_err();
        assert!(
            refusal.contains("on one line") && !refusal.contains("hush"),
            "{refusal}"
        );
    }
    assert_eq!(
        password("replication-password-env = PATH"),
        Ok(std::env::var("PATH").unwrap())
    );
    assert!(
        password("replication-password-env = SCHEELITE_UNSET")
            .unwrap_err()
            .contains("not set")
    );
    let twice = parse(&format!("{from_file}\nreplication-password = p")).unwrap_err();
    assert!(matches!(twice.problem(), Problem::SecretTwice(_)));
}
