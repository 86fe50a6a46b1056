//! Man pages, shell completions and the reference page, all from the programs' own command lines.

use crate::Daemon;
use anyhow::Result;
use clap::Command;
use clap_complete::Shell;
use std::path::Path;

const PREFACE: &str = "# Command reference

Every program's flags, as its `--help` prints them. Each long flag can also be written with one dash.
[cctrl](cctrl.md) has the shell's own commands. `scheelite manuals --dir DIR` writes this page, the man pages and the
shell completions.
";

pub fn write(scheelite: Command, dir: &Path) -> Result<()> {
    let (tools, monitor) = scheelite_cctrl::commands();
    let scheelite = scheelite.mut_subcommand("monitor", |_| monitor.name("monitor"));
    let programs = [scheelite]
        .into_iter()
        .chain(tools)
        .chain(Daemon::ALL.map(Daemon::command));
    let (man, completions) = (dir.join("man"), dir.join("completions"));
    fs_err::create_dir_all(&man)?;
    fs_err::create_dir_all(&completions)?;
    let mut reference = PREFACE.to_owned();
    for mut program in programs {
        let name = program.get_name().to_owned();
        clap_mangen::generate_to(program.clone(), &man)?;
        for shell in [Shell::Bash, Shell::Fish, Shell::Zsh] {
            clap_complete::generate_to(shell, &mut program.clone(), &name, &completions)?;
        }
        program.build();
        reference += &format!("\n## {name}\n{}", helps(&mut program));
    }
    Ok(fs_err::write(dir.join("commands.md"), reference)?)
}

fn helps(command: &mut Command) -> String {
    let own = format!(
        "\n```\n{}\n```\n",
        command.render_help().to_string().trim_end()
    );
    let shown = |it: &&mut Command| !it.is_hide_set() && it.get_name() != "help";
    let inner: String = command
        .get_subcommands_mut()
        .filter(shown)
        .map(helps)
        .collect();
    own + &inner
}
