use super::testing::{Failing, run, run_into};
use super::{Common, Error, Terminal, Tool};
use std::io::ErrorKind;

#[derive(clap::Parser)]
#[command(name = "erase")]
struct Erase {
    #[command(flatten)]
    common: Common,
    #[arg(short)]
    yes: bool,
}

impl Tool for Erase {
    fn common(&self) -> &Common {
        &self.common
    }

    async fn run(self, terminal: &mut Terminal) -> Result<u8, Error> {
        terminal.confirm("This erases.", self.yes)?;
        terminal.report("erased", &serde_json::json!({"erased": true}))?;
        Ok(0)
    }
}

#[test]
fn only_the_first_line_of_a_pipe_can_confirm() {
    for (input, code) in [("y\n", 0), (" YES", 0), ("n\n", 1), ("", 1), ("ls\ny\n", 1)] {
        let ran = run::<Erase>(&[], input);
        assert_eq!((ran.code, ran.out == "erased\n"), (code, code == 0));
        assert!(ran.err.starts_with("WARNING: This erases.\nDo you want"));
    }
    assert_eq!(run::<Erase>(&["-y"], "").err, "WARNING: This erases.\n");
}

#[test]
fn results_and_errors_are_json_when_asked() {
    assert_eq!(run::<Erase>(&["-json"], "y").out, "{\"erased\":true}\n");
    let mistaken = run::<Erase>(&["-json", "-nothing"], "");
    let object: serde_json::Value = serde_json::from_str(&mistaken.out).unwrap();
    assert_eq!(
        (mistaken.code, &object["error"]["kind"]),
        (2, &"usage".into())
    );
}

#[test]
fn a_closed_pipe_is_no_failure_and_a_full_disk_is() {
    let (code, _) = run_into::<Erase>(&["-y"], "", Failing(ErrorKind::BrokenPipe));
    assert_eq!(code, 0);
    let (code, err) = run_into::<Erase>(&["-y", "-json"], "", Failing(ErrorKind::StorageFull));
    assert!(code == 1 && err.contains("ERROR: cannot write the output"));
}

#[test]
fn a_shell_word_is_safe_from_history_expansion_too() {
    assert_eq!(
        super::shell_word("a!b.000001:4;5"),
        r#""a"'!'"b.000001:4;5""#
    );
}
