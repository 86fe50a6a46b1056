//! Conversion between the vocabulary and protobuf's scalars, which checks all that arrives.

use crate::{
    AgentId, BinlogPosition, Generation, Grant, Incarnation, NodeName, OperationId, ParseError,
    Revision, Seqno, ServiceName, Timestamp,
};

#[derive(Debug, thiserror::Error)]
pub enum WireError {
    #[error("the message lacks its {0}; check that both programs are the same version")]
    Missing(&'static str),
    #[error("{1} is not a known {0}; check that both programs are the same version")]
    Unknown(&'static str, i32),
    #[error(transparent)]
    Malformed(#[from] ParseError),
}

impl From<WireError> for tonic::Status {
    fn from(error: WireError) -> Self {
        Self::invalid_argument(error.to_string())
    }
}

pub trait IntoWire<W> {
    fn into_wire(self) -> W;
}

pub trait FromWire<W>: Sized {
    fn from_wire(wire: W) -> Result<Self, WireError>;
}

impl<W, T: IntoWire<W>> IntoWire<Option<W>> for Option<T> {
    fn into_wire(self) -> Option<W> {
        self.map(T::into_wire)
    }
}

impl<W, T: FromWire<W>> FromWire<Option<W>> for Option<T> {
    fn from_wire(wire: Option<W>) -> Result<Self, WireError> {
        wire.map(T::from_wire).transpose()
    }
}

impl<W, T: IntoWire<W>> IntoWire<Vec<W>> for Vec<T> {
    fn into_wire(self) -> Vec<W> {
        self.into_iter().map(T::into_wire).collect()
    }
}

impl<W, T: FromWire<W>> FromWire<Vec<W>> for Vec<T> {
    fn from_wire(wire: Vec<W>) -> Result<Self, WireError> {
        wire.into_iter().map(T::from_wire).collect()
    }
}

/// Implements both traits from an expression for each direction.
macro_rules! convert {
    ($ours:ty as $wire:ty, |$value:ident| $into:expr, |$arrived:ident| $from:expr) => {
        impl IntoWire<$wire> for $ours {
            fn into_wire(self) -> $wire {
                let $value = self;
                $into
            }
        }

        impl FromWire<$wire> for $ours {
            fn from_wire($arrived: $wire) -> Result<Self, WireError> {
                $from
            }
        }
    };
}
pub(super) use convert;

/// Lets a message also stand in a field that must be present.
macro_rules! required {
    ($name:ident) => {
        convert!(
            crate::$name as Option<pb::$name>,
            |value| Some(value.into_wire()),
            |wire| Self::from_wire(wire.ok_or(WireError::Missing(stringify!($name)))?)
        );
    };
}
pub(super) use required;

macro_rules! scalars {
    (same: $($same:ty),*; numbers: $($number:ty),*; texts: $($text:ty),*) => {
        $(convert!($same as $same, |value| value, |wire| Ok(wire));)*
        $(convert!($number as u64, |value| value.0, |wire| Ok(Self(wire)));)*
        $(convert!($text as String, |value| value.to_string(), |wire| Ok(wire.parse()?));)*
    };
}

scalars! {
    same: bool, u64, String;
    numbers: AgentId, Generation, Grant, Incarnation, OperationId, Revision, Seqno, Timestamp;
    texts: BinlogPosition, NodeName, ServiceName
}
