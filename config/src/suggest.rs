//! "Did you mean ...?"

/// The known word nearest to `typed`, if it is near enough to be what was meant: one edit for
/// every three letters, and at most three. Letter case is ignored, and the first of equals wins.
pub fn suggest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    let length = typed.chars().count();
    let allowed = (length / 3).clamp(1, 3);
    known
        .into_iter()
        // Comparing lengths first keeps a huge input cheap.
        .filter(|word| word.chars().count().abs_diff(length) <= allowed)
        .map(|word| (strsim::osa_distance(&typed, &word.to_lowercase()), word))
        .filter(|(edits, _)| *edits <= allowed && *edits < length)
        .min_by_key(|(edits, _)| *edits)
        .map(|(_, word)| word)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_near_word_is_suggested() {
        let nearest = |typed| suggest(typed, ["ls", "switch", "offline", "online"]);
        assert_eq!(nearest("sl"), Some("ls"));
        assert_eq!(nearest("SWTICH"), Some("switch"));
        assert_eq!(nearest("onlin"), Some("online"));
        assert_eq!(nearest("oflline"), Some("offline"));
        for typed in ["", "l", "cd", "shutdown"] {
            assert_eq!(nearest(typed), None, "{typed}");
        }
    }
}
