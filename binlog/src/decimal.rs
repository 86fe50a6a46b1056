//! The servers' binary form of a decimal: groups of nine digits, with a shorter group at each end.

use mysql_common::io::ParseBuf;

const GROUP_DIGITS: usize = 9;

/// What the digits on one side of the point take up. A whole group takes four bytes.
pub(crate) fn bytes_for(digits: usize) -> usize {
    digits / GROUP_DIGITS * 4 + (digits % GROUP_DIGITS).div_ceil(2)
}

/// From the precision, the scale and the digits. Always with a point, which makes the literal a
/// decimal. The stored top bit is set for a positive number, and a negative one has every bit inverted.
pub(crate) fn literal(bytes: &[u8]) -> Option<String> {
    let (&[precision, scale], stored) = bytes.split_first_chunk()?;
    let (whole, scale) = (usize::from(precision.checked_sub(scale)?), scale.into());
    let (sign, mask) = match stored.first()? & 0x80 {
        0 => ("-", 0xff),
        _ => ("", 0),
    };
    let mut magnitude: Vec<u8> = stored.iter().map(|byte| byte ^ mask).collect();
    magnitude[0] ^= 0x80;
    let mut magnitude = ParseBuf(&magnitude);
    let whole = digits(&mut magnitude, groups(whole).rev())?;
    let fraction = digits(&mut magnitude, groups(scale))?;
    let whole = whole.trim_start_matches('0');
    Some(format!("{sign}{whole:0>1}.{fraction}"))
}

/// The widths of the groups on one side of the point, from the point outwards.
fn groups(digits: usize) -> impl DoubleEndedIterator<Item = usize> {
    let starts = (0..digits).step_by(GROUP_DIGITS);
    starts.map(move |start| (digits - start).min(GROUP_DIGITS))
}

fn digits(stored: &mut ParseBuf, widths: impl Iterator<Item = usize>) -> Option<String> {
    let group = |width: usize| {
        let bytes = stored.checked_eat(bytes_for(width))?;
        let value = (bytes.iter()).fold(0, |value, &byte| value << 8 | u32::from(byte));
        Some(format!("{value:0width$}")).filter(|text| text.len() == width)
    };
    widths.map(group).collect()
}
