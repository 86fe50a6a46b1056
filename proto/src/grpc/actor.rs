//! Whom the audit log names for a gRPC request.

use super::identity;
use crate::{Holder, Identity};
use tonic::Request;

/// A caller can claim any actor, but not the name in a person's own certificate.
pub fn of<T>(request: &Request<T>, claimed: &str) -> String {
    certified(identity(request), claimed)
}

/// The name comes first, so that it survives where a long actor is cut.
fn certified(caller: Option<&Identity>, claimed: &str) -> String {
    match caller {
        // With the shared certificate, brackets could pass for the mark of a personal one.
        Some(it)
            if it.holder == Holder::Operator
                && (it.name != it.holder.to_string() || claimed.contains('(')) =>
        {
            format!("{} ({claimed})", it.name)
        }
        _ => claimed.to_owned(),
    }
}

#[test]
fn only_a_personal_certificate_adds_its_name() {
    let shown = |holder, name: &str, claimed| {
        let identity = Identity {
            service: "alpha".parse().unwrap(),
            holder,
            name: name.into(),
        };
        certified(Some(&identity), claimed)
    };
    assert_eq!(shown(Holder::Operator, "ann", "a@db1"), "ann (a@db1)");
    assert_eq!(shown(Holder::Operator, "operator", "a@db1"), "a@db1");
    let posing = shown(Holder::Operator, "operator", "ann (a@db1)");
    assert_eq!(posing, "operator (ann (a@db1))");
    // A manager that relays a command has named its caller already.
    assert_eq!(shown(Holder::Node, "db2", "ann (a@db1)"), "ann (a@db1)");
    assert_eq!(certified(None, "a@db1"), "a@db1");
}
