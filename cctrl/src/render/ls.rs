//! `ls` in Tungsten's layout, which scripts parse down to the rules and the blank lines.

use super::connectors::router;
use super::replicator::{properties, property_rows};
use super::{BAD, DOUBTFUL, clock, one_line, paint, seconds};
use super::{stale_notice, state};
use scheelite_proto::{NodeStatus, NodeView, Role, Seqno, ServiceView, Window};
use textwrap::{Options, WordSplitter, core::display_width};

const WIDTH: usize = 76;

pub fn ls(view: &ServiceView, long: bool) -> String {
    let routers = view.connectors.iter().map(|it| router(it, None));
    let mut paragraphs = vec![
        heading(view).join("\n"),
        format!("ROUTERS:\n{}", boxed(&[routers.collect()])),
    ];
    let boxes = view.nodes.iter().map(|node| datasource(view, node, long));
    let boxes: Vec<_> = boxes.collect();
    paragraphs.push(format!("DATASOURCES:\n{}", boxes.join("\n\n")));
    let notice = stale_notice(view.stale.as_deref()).map(|notice| notice + "\n");
    format!(
        "{}\n{}",
        notice.unwrap_or_default(),
        paragraphs.join("\n\n")
    )
}

/// `ls` at `/`.
pub fn services(view: &ServiceView) -> String {
    let title = boxed(&[vec!["DATA SERVICES:".to_owned()]]);
    format!("{title}\n{}", view.service)
}

pub(super) fn heading(view: &ServiceView) -> Vec<String> {
    let (coordinator, quorum) = match (&view.coordinator, &view.stale) {
        (Some(coordinator), None) => (coordinator.as_str(), "ONLINE"),
        _ => ("NONE", "NO-QUORUM"),
    };
    let (policy, quorum) = (state(view.policy), state(quorum));
    let reason = view.protection_reason.as_deref();
    let reason = reason.map_or_else(String::new, |reason| format!(" {}", one_line(reason)));
    let mut lines = vec![
        format!("COORDINATOR[{coordinator}:{policy}:{quorum}]"),
        format!("PROTECTION[{}]{reason}", state(view.protection)),
    ];
    lines.extend(view.maintenance.as_ref().map(maintenance));
    lines.extend(view.operation.iter().map(|operation| {
        let (description, step) = (one_line(&operation.description), one_line(&operation.step));
        format!("OPERATION[{}] {description}: {step}", operation.id)
    }));
    let alarm = |text: &String| format!("{} {}", paint(BAD, "ALARM:"), one_line(text));
    lines.extend(view.alarms.iter().map(alarm));
    // Not "WARNING", since monitoring scripts search the output for the status WARN.
    let caution = |text: &String| format!("{} {}", paint(DOUBTFUL, "CAUTION:"), one_line(text));
    if let Some(agent) = view.primary_node().and_then(|node| node.agent.as_ref()) {
        lines.extend(agent.warnings.iter().map(caution));
    }
    lines
}

fn maintenance(window: &Window) -> String {
    let (actor, since) = (one_line(&window.actor), clock(window.since));
    let end = window.until.map_or_else(
        || "with no end".to_owned(),
        |until| format!("until {}", clock(until)),
    );
    let reason = window
        .reason
        .as_deref()
        .map(|it| format!(" {}", one_line(it)));
    format!(
        "MAINTENANCE[set by {actor} at {since}, {end}]{}",
        reason.unwrap_or_default()
    )
}

fn datasource(view: &ServiceView, node: &NodeView, long: bool) -> String {
    let mut summary = vec![title(node)];
    // Tungsten gives a witness no STATUS row, but one in trouble must not look well.
    if node.role != Role::Witness || node.status != NodeStatus::Ok {
        let (status, since) = (state(node.status), clock(node.since));
        summary.push(format!("STATUS [{status}] [{since}]"));
    }
    for reason in &node.reasons {
        summary.extend(wrapped(
            &format!("REASON[{}]", one_line(reason)),
            "REASON[".len(),
        ));
    }
    let mut parts = components(view, node);
    let disk = node.agent.as_ref().and_then(|agent| agent.disk.as_ref());
    parts.extend(disk.map(|disk| format!("  DISK(state={})", state(disk.state))));
    let mut sections = vec![summary, parts];
    if let Some(agent) = node.agent.as_ref().filter(|_| long) {
        let rows = property_rows(&properties(view, node, agent));
        let wrap = |row: &String| wrapped(&format!("  {row}"), 4);
        sections.push(rows.iter().flat_map(wrap).collect());
    }
    boxed(&sections)
}

fn title(node: &NodeView) -> String {
    let cause = node.cause.as_deref();
    let cause = cause.map_or_else(String::new, |cause| format!("({})", one_line(cause)));
    let agent = node.agent.as_ref().filter(|_| node.role != Role::Witness);
    let position = agent.map_or_else(String::new, |agent| {
        let progress = Seqno::signed(agent.applied_seqno());
        let kind = if node.role == Role::Primary {
            "THL "
        } else {
            ""
        };
        let latency = seconds(agent.latency_millis);
        format!(", progress={progress}, {kind}latency={latency}")
    });
    let role = match node.standby {
        true => "standby".to_owned(),
        false => node.role.to_string(),
    };
    // Tungsten has this space too.
    let archive = if node.archive { ":ARCHIVE " } else { "" };
    format!(
        "{}({role}:{}{cause}{archive}{position})",
        node.name,
        state(node.state)
    )
}

fn components(view: &ServiceView, node: &NodeView) -> Vec<String> {
    let manager = format!("  MANAGER(state={})", state(node.manager_word()));
    let role = match (node.role, &node.agent) {
        (Role::Witness, _) => return vec![manager],
        (_, None) => String::new(),
        // A former primary's datasource still reads master, but its replicator follows the new one.
        (Role::Primary, Some(_)) if !is_deposed(view, node) => "role=master, ".to_owned(),
        (_, Some(_)) => {
            let primary = view.primary.as_ref().map_or("NONE", |name| name.as_str());
            format!("role=slave, master={primary}, ")
        }
    };
    vec![
        manager,
        format!(
            "  REPLICATOR({role}state={})",
            state(node.replicator_word())
        ),
        format!("  DATASERVER(state={})", state(node.server_state())),
        format!("  CONNECTIONS({})", view.connections(&node.name)),
    ]
}

fn is_deposed(view: &ServiceView, node: &NodeView) -> bool {
    view.primary
        .as_ref()
        .is_some_and(|primary| *primary != node.name)
}

fn wrapped(text: &str, indent: usize) -> Vec<String> {
    let indent = " ".repeat(indent);
    let options = Options::new(WIDTH)
        .subsequent_indent(&indent)
        .word_splitter(WordSplitter::NoHyphenation);
    let rows = textwrap::wrap(text, options);
    rows.into_iter().map(String::from).collect()
}

/// A row that is too long pushes its border out: scripts need it whole.
fn boxed(sections: &[Vec<String>]) -> String {
    let rule = format!("+{}+", "-".repeat(WIDTH));
    let mut lines = vec![rule.clone()];
    for rows in sections {
        lines.extend(rows.iter().map(|row| {
            let padding = WIDTH.saturating_sub(display_width(row));
            format!("|{row}{:padding$}|", "")
        }));
        lines.push(rule.clone());
    }
    lines.join("\n")
}
