use super::*;
use scheelite_proto::Revision;

const GRACE: Duration = Duration::from_secs(2);

pub fn name(text: &str) -> NodeName {
    text.parse().unwrap()
}

/// db1, db2 and db3, each with its name for an address. The replicas take reads.
pub fn routes(revision: u64, primary: &str, writes: Writes) -> Routes {
    let route = |node: &str| Route {
        node: name(node),
        address: Some(node.to_owned()),
        reads: if node == primary {
            Reads::Keep
        } else {
            Reads::Take
        },
        drain_millis: None,
    };
    Routes {
        revision: Revision(revision),
        primary: Some(name(primary)),
        writes,
        reason: "the reason".into(),
        datasources: ["db1", "db2", "db3"].map(route).into(),
    }
}

fn view(writes: Writes, replicas: [Reads; 2]) -> View {
    let mut routes = routes(1, "db1", writes);
    [routes.datasources[1].reads, routes.datasources[2].reads] = replicas;
    View {
        routes: Some(routes),
        stopping: false,
    }
}

fn goes(view: &View, port: Port, unreachable: &[NodeName], busy: &str, turn: usize) -> String {
    let load = |node: &NodeName| u64::from(node.as_str() == busy);
    match destination(view, port, unreachable, load, turn) {
        Destination::Server(_, address) => address.into(),
        Destination::Wait(_) => "wait".into(),
        Destination::Refuse(_) => "refuse".into(),
        Destination::Stopping => "stopping".into(),
    }
}

#[test]
fn writers_go_to_an_open_primary_and_nowhere_else() {
    for (writes, new, open) in [
        (Writes::Open, "db1", Fate::Stay),
        (Writes::Opening, "wait", Fate::Stay),
        (Writes::Leaving, "wait", Fate::Finish(None)),
        (Writes::Moving, "wait", Fate::Close),
        (Writes::Closed, "refuse", Fate::Close),
    ] {
        let view = view(writes, [Reads::Take; 2]);
        assert_eq!(goes(&view, Port::ReadWrite, &[], "", 0), new);
        assert_eq!(fate(&view, Port::ReadWrite, &name("db1"), GRACE), open);
        assert_eq!(
            fate(&view, Port::ReadWrite, &name("db2"), GRACE),
            Fate::Close
        );
    }
    assert_eq!(goes(&View::default(), Port::ReadWrite, &[], "", 0), "wait");
}

#[test]
fn readers_go_to_the_least_busy_replica_and_take_turns_among_equals() {
    let view = view(Writes::Moving, [Reads::Take; 2]);
    let turns = |busy| [0, 1, 2].map(|turn| goes(&view, Port::ReadOnly, &[], busy, turn));
    assert_eq!(turns(""), ["db2", "db3", "db2"]);
    assert_eq!(turns("db2"), ["db3"; 3]);
}

#[test]
fn readers_fall_back_to_the_primary_and_then_share_the_writers_lot() {
    let one = view(Writes::Open, [Reads::Keep, Reads::Take]);
    assert_eq!(goes(&one, Port::ReadOnly, &[], "db3", 0), "db3");
    assert_eq!(goes(&one, Port::ReadOnly, &[name("db3")], "", 0), "db1");
    let none = view(Writes::Closed, [Reads::Finish, Reads::Close]);
    assert_eq!(goes(&none, Port::ReadOnly, &[], "", 0), "refuse");
}

#[test]
fn a_reader_stays_as_long_as_its_datasource_allows() {
    let of = |view: &View, node| fate(view, Port::ReadOnly, &name(node), GRACE);
    let out = view(Writes::Moving, [Reads::Finish, Reads::Close]);
    let finish = Fate::Finish(Some(GRACE));
    assert_eq!(
        ["db1", "db2", "db3", "removed"].map(|node| of(&out, node)),
        [Fate::Stay, finish, Fate::Close, finish]
    );
    let mut draining = view(Writes::Open, [Reads::Keep; 2]);
    draining.routes.as_mut().unwrap().datasources[1].drain_millis = Some(7000);
    assert_eq!(of(&draining, "db2"), Fate::Expire(Duration::from_secs(7)));
}

#[test]
fn a_connector_that_stops_takes_nobody_and_still_obeys_a_failover() {
    let stopping = |writes| View {
        stopping: true,
        ..view(writes, [Reads::Take; 2])
    };
    let writer = |view| fate(&view, Port::ReadWrite, &name("db1"), GRACE);
    assert_eq!(
        goes(&stopping(Writes::Open), Port::ReadOnly, &[], "", 0),
        "stopping"
    );
    assert_eq!(writer(stopping(Writes::Open)), Fate::Finish(None));
    assert_eq!(writer(stopping(Writes::Moving)), Fate::Close);
}
