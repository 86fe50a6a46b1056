//! No event makes a parser panic or add SQL, and how stored bytes are cut changes nothing.
#![no_main]

use scheelite_binlog::{Event, GtidId};
use scheelite_fuzz::{Binlog, split};

libfuzzer_sys::fuzz_target!(|input: (u8, Binlog, &[u8])| {
    let (piece_len, binlog, noise) = input;
    let bytes = [&binlog.bytes(), noise].concat();
    let events = split(&bytes, usize::MAX);
    assert_eq!(split(&bytes, usize::from(piece_len) + 16), events);
    events.iter().for_each(parse);
    for pair in events.windows(2) {
        if let Ok(Some(layout)) = pair[0].layout()
            && let Ok(changes) = pair[1].changes(&layout)
        {
            assert!(changes.len() < pair[1].size());
            if let Some(inverse) = pair[1].inverted(&layout).unwrap() {
                let again = inverse.inverted(&layout).unwrap().unwrap();
                assert_eq!(again.changes(&layout).unwrap(), changes);
            }
        }
    }
});

fn parse(event: &Event) {
    let _ = (event.table_map(), event.is_ddl_group(), event.load());
    if let Ok(ended) = event.ending_statement() {
        assert!(ended.rows().unwrap().ends_statement);
    }
    if let Ok(query) = event.query() {
        assert_inert(&query.context.set_statement());
        query.xa().inspect(|(_, xid)| assert_inert(xid));
    }
    if let Ok(prepare) = event.xa_prepare() {
        assert_inert(&prepare.xid);
    }
    if let Ok(gtid) = event.gtid() {
        gtid.xa.inspect(|xid| assert_inert(xid));
        if let GtidId::MySql(id) = gtid.id {
            assert!(
                id.chars()
                    .all(|c| c.is_ascii_alphanumeric() || "-:_".contains(c))
            );
        }
    }
    if let Ok(sql) = event.context_statement() {
        let sql = String::from_utf8(sql).unwrap();
        let outside_names: String = sql.split('`').step_by(2).collect();
        assert_inert(&outside_names.replacen("; SET @=", "", 1));
    }
}

/// Nothing but hexadecimal is quoted, and no further statement starts.
fn assert_inert(sql: &str) {
    let plain = |c: char| c.is_ascii_alphanumeric() || "@._=, ()/*!-".contains(c);
    for (index, part) in sql.split('\'').enumerate() {
        let allowed = |c: char| {
            if index % 2 == 0 {
                plain(c)
            } else {
                c.is_ascii_hexdigit()
            }
        };
        assert!(part.chars().all(allowed), "{sql}");
    }
}
