//! XA transactions: their identifiers, and the events that name them.

use crate::{Error, Event, EventKind, Query};
use mysql_common::io::ParseBuf;

/// The limit on each of an identifier's two strings.
const MAX_PART_LEN: usize = 64;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct XaPrepare {
    /// `X'..',X'..',N`, as XA statements take it.
    pub xid: String,
    /// MySQL logs `XA COMMIT .. ONE PHASE` this way.
    pub one_phase: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum XaVerb {
    Start,
    End,
    Commit,
    Rollback,
}

impl Event {
    pub fn xa_prepare(&self) -> Result<XaPrepare, Error> {
        let prepare = self.parse(EventKind::XaPrepare, "XA PREPARE event", |body| {
            let mut body = ParseBuf(body);
            let one_phase = body.checked_eat_u8()? != 0;
            let format = body.checked_eat_u32_le()?;
            let lengths = [body.checked_eat_u32_le()?, body.checked_eat_u32_le()?];
            let xid = read_xid(&mut body, format, lengths)?;
            Some(XaPrepare { xid, one_phase })
        });
        Ok(prepare?)
    }
}

impl Query {
    /// What an XA statement does, and to which xid, spelt as in [`XaPrepare::xid`]. None unless the
    /// text is exactly as the server spells such statements.
    pub fn xa(&self) -> Option<(XaVerb, String)> {
        let text = str::from_utf8(self.text.strip_prefix(b"XA ")?).ok()?;
        let (verb, rest) = text.split_once(" X'")?;
        let verb = match verb {
            "START" => XaVerb::Start,
            "END" => XaVerb::End,
            "COMMIT" => XaVerb::Commit,
            "ROLLBACK" => XaVerb::Rollback,
            _ => return None,
        };
        let (global, rest) = rest.split_once("',X'")?;
        let (branch, format) = rest.split_once("',")?;
        let (global, branch) = (hex::decode(global).ok()?, hex::decode(branch).ok()?);
        Some((verb, spell_xid(&global, &branch, format.parse().ok()?)?))
    }
}

pub(crate) fn read_xid(body: &mut ParseBuf, format: u32, lengths: [u32; 2]) -> Option<String> {
    let [global, branch] = lengths.map(|len| body.checked_eat(len as usize));
    spell_xid(global?, branch?, format.into())
}

fn spell_xid(global: &[u8], branch: &[u8], format: u64) -> Option<String> {
    let fits = global.len().max(branch.len()) <= MAX_PART_LEN;
    let (global, branch) = (hex::encode(global), hex::encode(branch));
    fits.then(|| format!("X'{global}',X'{branch}',{format}"))
}
