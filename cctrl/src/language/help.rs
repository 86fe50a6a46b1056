//! The texts of `help`.

use super::parse::absent;
use super::pattern::{self, Slot};
use super::table::{FORMS, Form};
use scheelite_config::suggest;
use textwrap::Options;

const WIDTH: usize = 78;

pub fn overview() -> String {
    let brief = |form: &Form| form.usage.replace("[timeout] ", "");
    let width = FORMS.iter().map(|form| brief(form).len()).max();
    let row = |form: &Form| {
        let summary = form.help.split(". ").next().unwrap_or(form.help);
        let (usage, width) = (brief(form), width.unwrap_or(0));
        format!("  {usage:width$}  {}\n", summary.trim_end_matches('.'))
    };
    let rows: String = FORMS.iter().map(row).collect();
    format!("Commands:\n{rows}\n`help COMMAND` says more. Separate commands with `;`.")
}

/// Explains the forms of the command that `topic` begins with; its other words narrow them down.
pub fn about(topic: &[&str]) -> Result<String, String> {
    if let Some(refusal) = absent(topic) {
        return Err(refusal);
    }
    let topic: Vec<_> = topic.iter().map(|word| word.to_lowercase()).collect();
    let Some((command, details)) = topic.split_first() else {
        return Ok(overview());
    };
    let named = |form: &&Form| words(form).next() == Some(command);
    let mut forms: Vec<_> = FORMS.iter().filter(named).collect();
    if forms.is_empty() {
        return Err(match suggest(command, pattern::next_words(&[])) {
            Some(meant) => format!("`{command}` is not a command. Did you mean `help {meant}`?"),
            None => format!("`{command}` is not a command. `help` lists the commands"),
        });
    }
    for detail in details {
        let mentions = |form: &&Form| words(form).any(|word| word == detail);
        if forms.iter().any(mentions) {
            forms.retain(mentions);
        }
    }
    let paragraphs: Vec<_> = forms.into_iter().map(paragraph).collect();
    Ok(paragraphs.join("\n"))
}

fn words(form: &Form) -> impl Iterator<Item = &'static str> {
    pattern::slots(form.usage)
        .into_iter()
        .filter_map(Slot::word)
}

fn paragraph(form: &Form) -> String {
    let indented = Options::new(WIDTH)
        .initial_indent("    ")
        .subsequent_indent("    ");
    format!("{}\n{}", form.usage, textwrap::fill(form.help, indented))
}
