//! Random schemas and workloads, with random kills, leave the same rows on all nodes.
//!
//! `SCHEELITE_SEED` and `SCHEELITE_ROUNDS` choose another run, or a longer one.

use crate::support::*;
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};

/// Each type, with values at its edges. `?` stands for a random digit.
const TYPES: &[(&str, &[&str])] = &[
    ("TINYINT", &["-128", "127", "?"]),
    ("SMALLINT UNSIGNED", &["65535", "??"]),
    ("MEDIUMINT", &["-8388608", "???"]),
    ("INT UNSIGNED", &["4294967295", "???"]),
    ("BIGINT", &["-9223372036854775808", "????"]),
    ("BIGINT UNSIGNED", &["18446744073709551615", "?"]),
    (
        "DECIMAL(65, 30)",
        &["-99999999999999999999999999999999999.5", "?.??"],
    ),
    ("FLOAT", &["3.4e38", "1.17e-38", "0.?"]),
    ("DOUBLE", &["1.7976931348623157e308", "-0e0", "?e0 / 3"]),
    ("BIT(11)", &["b'11111111111'", "?"]),
    ("DATE", &["'1000-01-01'", "'9999-12-31'", "'202?-02-1?'"]),
    ("TIME(6)", &["'-838:59:59'", "'-00:00:00.00000?'"]),
    ("DATETIME(3)", &["'9999-12-31 23:59:59.999'", "NOW(3)"]),
    ("TIMESTAMP(6) NULL", &["'2038-01-18 00:00:00.?'", "NOW(6)"]),
    ("YEAR", &["1901", "215?"]),
    ("CHAR(255)", &["''", "'a '", "'A'", "REPEAT('😀', 2?)"]),
    (
        "VARCHAR(300) CHARACTER SET latin1",
        &["'é?'", "'a'", "'A'", "REPEAT('x', 29?)"],
    ),
    ("VARCHAR(20) CHARACTER SET utf16", &["'😀?'", "''"]),
    ("BINARY(4)", &["X'00'", "X'2000FF?0'"]),
    ("VARBINARY(10)", &["X''", "X'5C27?0'"]),
    ("TEXT", &["REPEAT('é?', ???)", "''"]),
    ("MEDIUMBLOB", &["REPEAT(X'00F?', ?0000)", "X''"]),
    ("ENUM('a', 'b', 'é')", &["'a'", "'é'"]),
    ("SET('x', 'y', 'z')", &["''", "'x,z'"]),
    (
        "JSON",
        &[
            "JSON_OBJECT('k', ?, 'list', JSON_ARRAY(1.5, NULL, 'é'))",
            "'[]'",
        ],
    ),
    (
        "GEOMETRY",
        &["POINT(?, -?)", "ST_GeomFromText('LINESTRING(0 0, ? 1)')"],
    ),
];

const SETTINGS: &[&str] = &[
    "binlog_format = 'ROW'",
    "binlog_format = 'ROW'",
    "binlog_format = 'MIXED'",
    "binlog_format = 'STATEMENT'",
    "binlog_row_image = 'FULL'",
    "binlog_row_image = 'MINIMAL'",
    "binlog_row_image = 'NOBLOB'",
    "time_zone = '+0?:30'",
    "sql_mode = ''",
    "sql_mode = 'TRADITIONAL,ANSI_QUOTES,NO_BACKSLASH_ESCAPES'",
    "auto_increment_increment = 1?",
    "unique_checks = 1, foreign_key_checks = 0",
    "foreign_key_checks = 1",
];

const VICTIMS: &[&str] = &[
    "db1 agent",
    "db1 database",
    "db2 agent",
    "db2 database",
    "db3 agent",
    "db3",
];

struct Table {
    name: String,
    /// Names, and indexes into `TYPES`. Every table also has `id` and `k`.
    columns: Vec<(String, usize)>,
}

struct Generator {
    random: StdRng,
    tables: Vec<Table>,
    names: u32,
}

impl Generator {
    fn name(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    fn pick(&mut self, templates: &[&str]) -> String {
        let template = templates.choose(&mut self.random).unwrap();
        let fill = |c| {
            if c == '?' {
                self.random.random_range('1'..='5')
            } else {
                c
            }
        };
        template.chars().map(fill).collect()
    }

    fn value(&mut self, kind: usize) -> String {
        if self.random.random_ratio(1, 8) {
            "NULL".into()
        } else {
            self.pick(TYPES[kind].1)
        }
    }

    fn column(&mut self) -> (String, usize) {
        (self.name("c"), self.random.random_range(0..TYPES.len()))
    }

    fn create_table(&mut self) -> String {
        let columns: Vec<_> = (0..self.random.random_range(2..8))
            .map(|_| self.column())
            .collect();
        let listed: String = columns
            .iter()
            .map(|(name, kind)| format!(", {name} {}", TYPES[*kind].0))
            .collect();
        let id = self.pick(&[
            "INT AUTO_INCREMENT PRIMARY KEY",
            "BIGINT AUTO_INCREMENT UNIQUE",
            "INT DEFAULT ?",
        ]);
        let name = self.name("t");
        self.tables.push(Table {
            name: name.clone(),
            columns,
        });
        format!("CREATE TABLE {name} (id {id}, k INT{listed})")
    }

    fn change_schema(&mut self) -> String {
        let (index, column, fresh) = (
            self.random.random_range(0..self.tables.len()),
            self.column(),
            self.name("t"),
        );
        let choice = self.random.random_range(0..7);
        let table = &mut self.tables[index];
        let name = table.name.clone();
        match choice {
            0 => {
                table.columns.push(column.clone());
                format!(
                    "ALTER TABLE {name} ADD {} {} AFTER k",
                    column.0, TYPES[column.1].0
                )
            }
            1 if table.columns.len() > 1 => {
                format!("ALTER TABLE {name} DROP {}", table.columns.remove(0).0)
            }
            2 => format!("CREATE INDEX {} ON {name} (k)", column.0),
            3 => {
                table.name = fresh.clone();
                format!("RENAME TABLE {name} TO {fresh}")
            }
            4 => {
                let columns = table.columns.clone();
                self.tables.push(Table {
                    name: fresh.clone(),
                    columns,
                });
                format!("SET binlog_format = 'ROW'; CREATE TABLE {fresh} AS SELECT * FROM {name}")
            }
            5 => format!("TRUNCATE {name}"),
            _ => self.create_table(),
        }
    }

    fn change_rows(&mut self) -> String {
        let table = self.tables.choose(&mut self.random).unwrap();
        let (name, columns) = (table.name.clone(), table.columns.clone());
        let (column, kind) = columns.choose(&mut self.random).unwrap().clone();
        let rows = self.pick(&["k = ?", "k > ?", "k < ?"]);
        match self.random.random_range(0..6) {
            0 => format!("DELETE FROM {name} WHERE {}", self.pick(&["k = ?"])),
            1 | 2 => format!(
                "UPDATE {name} SET {column} = {}, k = {} WHERE {rows}",
                self.value(kind),
                self.pick(&["k", "?"])
            ),
            _ => {
                let names: String = columns
                    .iter()
                    .map(|(name, _)| format!(", {name}"))
                    .collect();
                let values: String = columns
                    .iter()
                    .map(|(_, kind)| format!(", {}", self.value(*kind)))
                    .collect();
                let row = format!("({}{values})", self.pick(&["?"]));
                format!(
                    "INSERT INTO {name} (k{names}) VALUES {}",
                    vec![row; self.random.random_range(1..4)].join(", ")
                )
            }
        }
    }

    fn next(&mut self) -> String {
        let [a, b, c] = [(); 3].map(|()| self.change_rows());
        match self.random.random_range(0..20) {
            0 | 1 => self.change_schema(),
            2..=4 => format!("SET {}", self.pick(SETTINGS)),
            5 => format!("BEGIN; {a}; {b}; ROLLBACK"),
            6 => format!("BEGIN; {a}; SAVEPOINT s; {b}; ROLLBACK TO s; {c}; COMMIT"),
            7 | 8 => format!("BEGIN; {a}; {b}; {c}; COMMIT"),
            9 => {
                let (xid, end) = (self.name("x"), self.pick(&["COMMIT", "ROLLBACK"]));
                format!(
                    "XA START '{xid}'; {a}; {b}; XA END '{xid}'; XA PREPARE '{xid}'; XA {end} '{xid}'"
                )
            }
            _ => a,
        }
    }
}

#[test]
fn generated_workloads_with_kills_leave_identical_rows() {
    let (seed, rounds) = (setting("SCHEELITE_SEED", 1), setting("SCHEELITE_ROUNDS", 8));
    println!("seed {seed}");
    let mut generator = Generator {
        random: StdRng::seed_from_u64(seed),
        tables: Vec::new(),
        names: 0,
    };
    let cluster = Cluster::start_with("--set thl-file-size=262144 --set channels=4");
    cluster.cctrl("set policy maintenance");
    for round in 0..rounds {
        let mut root = cluster.root("db1");
        root.run("USE app; SET NAMES utf8mb4");
        (0..if round == 0 { 6 } else { 1 }).for_each(|_| root.run(&generator.create_table()));
        // One replica keeps up, and the other has a backlog to share among its channels.
        let behind = generator.pick(&["db2", "db3"]);
        cluster.cctrl(&format!("replicator {behind} offline"));
        (0..80).for_each(|_| root.run(&generator.next()));
        cluster.cctrl(&format!("replicator {behind} online"));
        let victim = generator.pick(VICTIMS);
        cluster.sandbox(&format!("kill {victim}"));
        cluster.sandbox(&format!("start {victim}"));
        cluster.cctrl("wait db1 online; wait db2 online; wait db3 online");
    }

    let dump = |node| -> Vec<Vec<String>> {
        cluster.wait_until_caught_up(node);
        let mut app = cluster.app(node);
        let mut rows_of = |table: &Table| {
            let rows = app.rows::<mysql::Row>(&format!("SELECT * FROM {}", table.name));
            let spell = |row: mysql::Row| {
                row.unwrap()
                    .iter()
                    .map(|value| value.as_sql(false))
                    .collect::<Vec<_>>()
                    .join(",")
            };
            let mut rows: Vec<_> = rows.into_iter().map(spell).collect();
            rows.sort();
            rows
        };
        generator.tables.iter().map(&mut rows_of).collect()
    };
    let expected = dump("db1");
    assert!(expected.iter().map(Vec::len).sum::<usize>() > 50);
    for replica in ["db2", "db3"] {
        for ((table, found), expected) in generator.tables.iter().zip(dump(replica)).zip(&expected)
        {
            assert!(found == *expected, "{} differs on {replica}", table.name);
        }
    }
    cluster.assert_same_data();
}
