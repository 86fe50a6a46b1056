//! Orders and adjustments, which protobuf spells as `oneof`s.

use super::pb::{self, adjustment, instruct_command, stop};
use super::wire::{FromWire, IntoWire, WireError, convert, required};
use crate::{Adjustment, EventId, Instruction, NodeName, Orders, Stop};

convert!(EventId as String, |id| id.to_string(), |wire| Ok(
    wire.parse()?
));

convert!(
    Orders as Option<pb::Orders>,
    |orders| Some(pb::Orders {
        given: orders.given.into_wire(),
        stops: orders.stops.into_wire(),
        skips: orders.skips.into_wire(),
        reached: orders.reached,
        held: orders.held,
        immediate: orders.immediate,
    }),
    |wire| {
        let wire = wire.unwrap_or_default();
        Ok(Self {
            given: FromWire::from_wire(wire.given)?,
            stops: FromWire::from_wire(wire.stops)?,
            skips: FromWire::from_wire(wire.skips)?,
            reached: wire.reached,
            held: wire.held,
            immediate: wire.immediate,
        })
    }
);

convert!(
    Stop as pb::Stop,
    |value| pb::Stop {
        kind: Some(match value {
            Self::Seqno(seqno) => stop::Kind::Seqno(seqno.0),
            Self::Event(generation, position) => stop::Kind::Event(pb::EventStop {
                generation: generation.0,
                position: position.into_wire(),
            }),
            Self::Heartbeat(name) => stop::Kind::Heartbeat(pb::HeartbeatStop { name }),
            Self::Time(time) => stop::Kind::Time(time.0),
        })
    },
    |wire| Ok(match wire.kind.ok_or(WireError::Missing("stop"))? {
        stop::Kind::Seqno(seqno) => Self::Seqno(FromWire::from_wire(seqno)?),
        stop::Kind::Event(at) =>
            Self::Event(FromWire::from_wire(at.generation)?, at.position.parse()?),
        stop::Kind::Heartbeat(heartbeat) => Self::Heartbeat(heartbeat.name),
        stop::Kind::Time(time) => Self::Time(FromWire::from_wire(time)?),
    })
);

convert!(
    Adjustment as pb::Adjustment,
    |value| pb::Adjustment {
        kind: Some(match value {
            Self::Set(bookmark) => adjustment::Kind::Set(bookmark.into_wire()),
            Self::Erase(what) => adjustment::Kind::Erase(what.into_wire()),
            Self::Resume(resumption) => adjustment::Kind::Resume(resumption.into_wire()),
        })
    },
    |wire| Ok(match wire.kind.ok_or(WireError::Missing("adjustment"))? {
        adjustment::Kind::Set(bookmark) => Self::Set(FromWire::from_wire(bookmark)?),
        adjustment::Kind::Erase(what) => Self::Erase(FromWire::from_wire(what)?),
        adjustment::Kind::Resume(resumption) => Self::Resume(FromWire::from_wire(resumption)?),
    })
);
required!(Adjustment);

pub(super) fn encode(node: NodeName, instruction: Instruction) -> pb::InstructCommand {
    use instruct_command::Kind;
    let kind = match instruction {
        Instruction::Online { stops, skips } => Kind::Online(pb::OnlineInstruction {
            stops: stops.into_wire(),
            skips: skips.into_wire(),
        }),
        Instruction::Offline { immediate } => Kind::Offline(immediate),
        Instruction::Defer(stops) => Kind::Defer(pb::DeferInstruction {
            stops: stops.into_wire(),
        }),
        Instruction::Hold(text) => Kind::Hold(text),
        Instruction::Record(text) => Kind::Record(text),
    };
    pb::InstructCommand {
        node: node.into_wire(),
        kind: Some(kind),
    }
}

pub(super) fn decode(wire: pb::InstructCommand) -> Result<crate::Command, WireError> {
    use instruct_command::Kind;
    let instruction = match wire.kind.ok_or(WireError::Missing("instruction"))? {
        Kind::Online(online) => Instruction::Online {
            stops: FromWire::from_wire(online.stops)?,
            skips: FromWire::from_wire(online.skips)?,
        },
        Kind::Offline(immediate) => Instruction::Offline { immediate },
        Kind::Defer(defer) => Instruction::Defer(FromWire::from_wire(defer.stops)?),
        Kind::Hold(text) => Instruction::Hold(text),
        Kind::Record(text) => Instruction::Record(text),
    };
    Ok(crate::Command::Instruct(wire.node.parse()?, instruction))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Command, Generation, Seqno, Timestamp};

    #[test]
    fn instructions_survive_the_wire() {
        let stops = vec![
            Stop::Seqno(Seqno(1)),
            Stop::Event(Generation(2), "bin.000003:4".parse().unwrap()),
            Stop::Heartbeat(Some("x".into())),
            Stop::Heartbeat(None),
            Stop::Time(Timestamp(5)),
        ];
        for instruction in [
            Instruction::Defer(stops.clone()),
            Instruction::Online {
                stops,
                skips: vec!["6-7".parse().unwrap()],
            },
            Instruction::Offline { immediate: false },
            Instruction::Hold("a".into()),
            Instruction::Record("b".into()),
        ] {
            let command = Command::Instruct("db2".parse().unwrap(), instruction);
            let wire: pb::Command = command.clone().into_wire();
            assert_eq!(Command::from_wire(wire).unwrap(), command);
        }
    }
}
