//! Whom the audit log names for a gRPC request.

use scheelite_proto::grpc::identity;
use scheelite_proto::{Holder, Identity};
use tonic::Request;

/// A caller can claim any actor, but not the name in a person's own certificate.
pub fn of<T>(request: &Request<T>, claimed: &str) -> String {
    certified(identity(request), claimed)
}

/// The name comes first, so that it survives where a long actor is cut.
fn certified(caller: Option<&Identity>, claimed: &str) -> String {
    match caller {
        Some(it) if it.holder == Holder::Operator && it.name != it.holder.to_string() => {
            format!("{} ({claimed})", it.name)
        }
        _ => claimed.to_owned(),
    }
}

#[test]
fn only_a_personal_certificate_adds_its_name() {
    let shown = |holder, name: &str| {
        let (service, name) = ("alpha".parse().unwrap(), name.into());
        certified(
            Some(&Identity {
                service,
                holder,
                name,
            }),
            "root@db1",
        )
    };
    assert_eq!(shown(Holder::Operator, "ann"), "ann (root@db1)");
    assert_eq!(shown(Holder::Operator, "operator"), "root@db1");
    // A manager that relays a command has named its caller already.
    assert_eq!(shown(Holder::Node, "db2"), "root@db1");
    assert_eq!(certified(None, "root@db1"), "root@db1");
}
