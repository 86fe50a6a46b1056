//! What Tab offers.

use super::pattern::{self, Slot};
use super::script::without_comment;
use scheelite_proto::{NodeName, ServiceName};

/// Where the word that ends `typed` begins, and what it could become.
pub fn complete(typed: &str, service: &ServiceName, hosts: &[NodeName]) -> (usize, Vec<String>) {
    if without_comment(typed) != typed {
        return (typed.len(), Vec::new());
    }
    let before = typed.trim_end_matches(|c: char| c != ';' && !c.is_whitespace());
    let partial = typed.split_at(before.len()).1.to_lowercase();
    let command = before.rsplit([';', '\n']).next().unwrap_or(before);
    let words: Vec<_> = command.split_whitespace().collect();
    let offers = |slot| match slot {
        Slot::Word(word) => vec![word],
        Slot::Host => hosts.iter().map(NodeName::as_str).collect(),
        Slot::Service => vec![service.as_str()],
        Slot::Method => vec!["mysqldump", "mariadb-backup", "mysqlclone"],
        Slot::Topic => pattern::next_words(&[]),
        Slot::Coordinates | Slot::Tables | Slot::Count | Slot::Text | Slot::Dir | Slot::Timeout => {
            Vec::new()
        }
    };
    let candidates = pattern::next_slots(&words).into_iter().flat_map(offers);
    let fitting = candidates.filter(|candidate| candidate.starts_with(&partial));
    (before.len(), fitting.map(str::to_owned).collect())
}
