//! Long flags with a single dash, as Tungsten's programs spell them.

use clap::{Arg, Command};
use std::ffi::OsString;

/// Rewrites `-conf` and `-conf=X` to `--conf` and `--conf=X` wherever `command`, or the subcommand
/// reached so far, has such a flag. `args` starts with the program's name. The values of flags and
/// everything after `--` stay as they are.
pub fn long_flags(args: impl IntoIterator<Item = OsString>, command: &Command) -> Vec<OsString> {
    // Building adds --help and --version, and hands global flags down to subcommands.
    let mut root = command.clone();
    root.build();
    let mut command = &root;
    let mut args = args.into_iter();
    let mut rewritten: Vec<_> = args.next().into_iter().collect();
    while let Some(arg) = args.next() {
        let text = arg.to_string_lossy().into_owned();
        let mut word = OsString::new();
        let values = if text == "--" {
            usize::MAX
        } else if let Some(flag) = text.strip_prefix("--") {
            after_long(command, flag).unwrap_or(0)
        } else if let Some(flag) = text.strip_prefix('-') {
            let long = after_long(command, flag);
            if long.is_some() {
                word.push("-");
            }
            long.unwrap_or_else(|| after_shorts(command, flag))
        } else {
            command = command.find_subcommand(&arg).unwrap_or(command);
            0
        };
        word.push(arg);
        rewritten.push(word);
        rewritten.extend(args.by_ref().take(values));
    }
    rewritten
}

/// How many of the next arguments belong to `name` or `name=value`, if that is a long flag.
fn after_long(command: &Command, flag: &str) -> Option<usize> {
    let name = flag.split('=').next()?;
    let known = command.get_arguments().find(|arg| {
        arg.get_long() == Some(name) || arg.get_all_aliases().is_some_and(|all| all.contains(&name))
    })?;
    Some(if name == flag {
        values_needed(known)
    } else {
        0
    })
}

/// The same for a run of short flags, of which the first to take a value takes the rest of the run.
fn after_shorts(command: &Command, run: &str) -> usize {
    let mut letters = run.chars();
    let taker = letters.find_map(|letter| {
        let mut known = command.get_arguments();
        known.find(|arg| arg.get_short() == Some(letter) && arg.get_action().takes_values())
    });
    match taker {
        Some(arg) if letters.as_str().is_empty() => values_needed(arg),
        _ => 0,
    }
}

fn values_needed(arg: &Arg) -> usize {
    arg.get_num_args().map_or(0, |range| range.min_values())
}

#[cfg(test)]
mod tests {
    use super::*;
    use clap::ArgAction::SetTrue;
    use std::os::unix::ffi::OsStringExt;

    fn command() -> Command {
        let list = Command::new("list")
            .arg(Arg::new("seqno").long("seqno").alias("at"))
            .arg(Arg::new("last").long("last").num_args(0..=1));
        Command::new("tool")
            .version("1")
            .arg(Arg::new("conf").long("conf").global(true))
            .arg(Arg::new("json").long("json").action(SetTrue).global(true))
            .arg(Arg::new("script").short('c'))
            .arg(Arg::new("yes").short('y').action(SetTrue))
            .subcommand(list)
    }

    #[test]
    fn only_known_flags_in_a_flags_place_are_rewritten() {
        for (typed, expected) in [
            ("-conf a -json", "--conf a --json"),
            ("-conf=a=b -help -version", "--conf=a=b --help --version"),
            (
                "-conf -json --conf -json -json",
                "--conf -json --conf -json --json",
            ),
            (
                "-c -json -yc -json -cls -json",
                "-c -json -yc -json -cls --json",
            ),
            ("-jsno -y - -seqno", "-jsno -y - -seqno"),
            ("-conf list -seqno", "--conf list -seqno"),
            (
                "list -seqno 1 -at 2 -json -help",
                "list --seqno 1 --at 2 --json --help",
            ),
            ("list -last -json", "list --last --json"),
            ("-json -- -json list -seqno", "--json -- -json list -seqno"),
            ("-conf", "--conf"),
        ] {
            let words = |line| {
                format!("tool {line}")
                    .split(' ')
                    .map(OsString::from)
                    .collect::<Vec<_>>()
            };
            assert_eq!(long_flags(words(typed), &command()), words(expected));
        }
    }

    #[test]
    fn a_value_need_not_be_utf8() {
        let word = |bytes: &[u8]| OsString::from_vec(bytes.to_vec());
        let rewritten = long_flags([word(b"tool"), word(b"-conf=\xff")], &command());
        assert_eq!(rewritten, [word(b"tool"), word(b"--conf=\xff")]);
    }
}
