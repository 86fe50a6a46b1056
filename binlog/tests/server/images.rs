//! Row images are cut at the right places, whatever the columns.

use crate::harness::*;
use scheelite_binlog::*;

const COLUMNS: &[(&str, &str)] = &[
    ("TINYINT", "1"),
    ("SMALLINT", "1"),
    ("MEDIUMINT", "1"),
    ("INT", "1"),
    ("BIGINT", "1"),
    ("FLOAT", "1"),
    ("DOUBLE", "1"),
    ("DECIMAL(65, 30)", "1"),
    ("DECIMAL(9, 0)", "1"),
    ("DECIMAL(12, 5)", "1"),
    ("BIT(1)", "1"),
    ("BIT(8)", "1"),
    ("BIT(63)", "1"),
    ("YEAR", "2000"),
    ("DATE", "'2000-01-01'"),
    ("TIME", "1"),
    ("TIME(3)", "1"),
    ("DATETIME", "NOW()"),
    ("DATETIME(1)", "NOW()"),
    ("TIMESTAMP(6) NULL", "NOW()"),
    ("CHAR(0)", "''"),
    ("CHAR(255) CHARACTER SET latin1", "'a'"),
    ("CHAR(64) CHARACTER SET utf8mb4", "'a'"),
    ("CHAR(255) CHARACTER SET utf8mb4", "'a'"),
    ("BINARY(4)", "'a'"),
    ("VARBINARY(255)", "'a'"),
    ("VARBINARY(256)", "'a'"),
    ("TINYBLOB", "'a'"),
    ("TEXT", "REPEAT('a', 300)"),
    ("MEDIUMBLOB", "'a'"),
    ("LONGBLOB", "'a'"),
    ("ENUM('a')", "'a'"),
    ("SET('a', 'b', 'c', 'd', 'e', 'f', 'g', 'h', 'i')", "'i'"),
    ("GEOMETRY", "POINT(1, 1)"),
    ("INT", "NULL"),
];
const MARIADB_COLUMNS: &[(&str, &str)] = &[
    ("UUID", "UUID()"),
    ("INET6", "'1::'"),
    ("TEXT COMPRESSED", "REPEAT('a', 300)"),
    ("VARCHAR(255) CHARACTER SET latin1 COMPRESSED", "'a'"),
];

#[tokio::test]
async fn the_key_is_found_behind_every_type_in_full_minimal_and_partial_images() {
    let server = Server::start().await;
    let columns = [COLUMNS, by_family(MARIADB_COLUMNS, &[])].concat();
    let listed = columns.iter().enumerate();
    let listed: String = listed.map(|(n, it)| format!("c{n} {}, ", it.0)).collect();
    let values: String = columns.iter().map(|it| format!("{}, ", it.1)).collect();
    let doc = "JSON_OBJECT('k', 1, 'long', REPEAT('x', 500))";
    let partial = by_family("DO 0", "SET binlog_row_value_options = 'PARTIAL_JSON'");
    let table = format!("CREATE TABLE every ({listed} doc JSON, id VARCHAR(9) PRIMARY KEY)");
    server.run(&table).await;
    let start = server.position().await;
    let script = format!(
        "INSERT INTO every VALUES ({values} {doc}, 'a'), ({values} NULL, 'b');
         {partial}; UPDATE every SET doc = JSON_SET(doc, '$.k', 2), id = 'c' WHERE id = 'a';
         SET binlog_row_image = 'MINIMAL'; UPDATE every SET c0 = 2 WHERE id = 'b';
         DELETE FROM every WHERE id = 'c'"
    );
    server.run(&script).await;

    let (mut layout, mut keys) = (None, Vec::new());
    let key = |image: Option<Vec<Cell>>| match image.map(|cells| cells[columns.len() + 1]) {
        Some(Cell::Value(bytes)) => String::from_utf8(bytes.to_vec()).unwrap(),
        other => format!("{other:?}"),
    };
    for located in server.read_files(&start).unwrap() {
        let event = located.event;
        if event.kind() == EventKind::TableMap {
            layout = event.layout().unwrap();
        } else if event.kind() == EventKind::Rows {
            let layout = layout.as_ref().unwrap();
            let changes = event.changes(layout).unwrap();
            let inverse = event.inverted(layout).unwrap();
            // The first is whole, and the last two are minimal.
            assert!(inverse.is_some() == keys.is_empty() || keys.len() == 2);
            if let Some(inverse) = inverse {
                let undone = inverse.changes(layout).unwrap().into_iter().rev();
                let redone = undone.map(|Change { before, after }| Change {
                    before: after,
                    after: before,
                });
                assert_eq!(Vec::from_iter(redone), changes);
            }
            keys.extend((changes.into_iter()).map(|it| [key(it.before), key(it.after)].join(">")));
        }
    }
    assert_eq!(
        keys,
        ["None>a", "None>b", "a>c", "b>Some(Absent)", "c>None"]
    );
}
