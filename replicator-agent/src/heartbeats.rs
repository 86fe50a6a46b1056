//! The names of the heartbeats that agents write for their own purposes.

pub const DEPOSE: &str = "DEPOSE";
pub const DISK: &str = "DISK";
pub const MASTER_ONLINE: &str = "MASTER_ONLINE";
pub const MEMBERS: &str = "MEMBERS";
pub const PROTECT: &str = "PROTECT";
pub const REFILL: &str = "REFILL";
pub const RESTORE: &str = "RESTORE";
pub const ROTATE: &str = "ROTATE";
pub const SETTLE: &str = "SETTLE";

/// An operator's stop at any heartbeat lets these go by.
pub fn is_own(name: &[u8]) -> bool {
    let own = [
        DEPOSE,
        DISK,
        MASTER_ONLINE,
        MEMBERS,
        PROTECT,
        REFILL,
        RESTORE,
        ROTATE,
        SETTLE,
    ];
    own.iter().any(|own| name == own.as_bytes())
}

#[test]
fn only_an_operators_heartbeat_is_not_the_agents_own() {
    assert!(
        [DEPOSE, DISK, RESTORE, SETTLE]
            .iter()
            .all(|it| is_own(it.as_bytes()))
    );
    assert!(!is_own(b"DEFAULT") && !is_own(b"backup"));
}
