//! Reading PEM files, and what a certificate says.

use super::TlsError;
use rustls::RootCertStore;
use rustls::pki_types::{CertificateDer, pem::PemObject};
use scheelite_proto::{Holder, Identity, Timestamp};
use std::io::Read;
use std::net::IpAddr;
use std::path::Path;
use x509_parser::extensions::GeneralName;
use x509_parser::x509::AttributeTypeAndValue;

const LARGEST_FILE: u64 = 1 << 20;
const WARNING_DAYS: u64 = 30;
const DAY_MILLIS: u64 = 24 * 60 * 60 * 1000;

#[derive(Debug, Clone)]
pub struct Certificate {
    /// None for an authority's, and for a stranger's.
    pub identity: Option<Identity>,
    pub expiry: Timestamp,
    pub issuer: String,
    /// The names and IP addresses that it is valid for.
    pub hosts: Vec<String>,
}

impl Certificate {
    pub(super) fn parse(der: &[u8]) -> Option<Self> {
        let (_, parsed) = x509_parser::parse_x509_certificate(der).ok()?;
        let subject = parsed.subject();
        let identity = || {
            Some(Identity {
                service: only(subject.iter_organization())?.parse().ok()?,
                holder: only(subject.iter_organizational_unit())?.parse().ok()?,
                name: only(subject.iter_common_name())?.to_owned(),
            })
        };
        let seconds = u64::try_from(parsed.validity().not_after.timestamp()).unwrap_or(0);
        Some(Self {
            identity: identity(),
            expiry: Timestamp(seconds.saturating_mul(1000)),
            issuer: parsed.issuer().to_string(),
            hosts: (parsed.subject_alternative_name().ok().flatten().iter())
                .flat_map(|names| names.value.general_names.iter().filter_map(host))
                .collect(),
        })
    }

    /// Whole ones.
    pub fn days_left(&self, now: Timestamp) -> u16 {
        u16::try_from(self.expiry.millis_since(now) / DAY_MILLIS).unwrap_or(u16::MAX)
    }

    pub fn all_in(path: &Path) -> Result<Vec<Self>, TlsError> {
        let chain = chain(path, &read(path)?)?;
        Ok(chain.iter().filter_map(|der| Self::parse(der)).collect())
    }
}

fn host(name: &GeneralName) -> Option<String> {
    match *name {
        GeneralName::DNSName(name) => Some(name.into()),
        GeneralName::IPAddress(bytes) => {
            let v4 = <[u8; 4]>::try_from(bytes).map(IpAddr::from);
            let ip = v4.or(<[u8; 16]>::try_from(bytes).map(IpAddr::from));
            ip.ok().map(|ip| ip.to_string())
        }
        _ => None,
    }
}

fn only<'a>(mut values: impl Iterator<Item = &'a AttributeTypeAndValue<'a>>) -> Option<&'a str> {
    values
        .next()
        .filter(|_| values.next().is_none())?
        .as_str()
        .ok()
}

/// Such as `node-db1.pem`, or `operator.pem` for one that is named after its role.
pub fn file_name(holder: Holder, name: &str) -> String {
    match matches!(holder, Holder::Operator | Holder::Viewer) && name == holder.to_string() {
        true => format!("{holder}.pem"),
        false => format!("{holder}-{name}.pem"),
    }
}

/// Completes "the certificate ...", if it needs renewing.
pub fn expiry_warning(expiry: Timestamp, now: Timestamp) -> Option<String> {
    match expiry.millis_since(now).div_ceil(DAY_MILLIS) {
        0 => Some("has expired".into()),
        1 => Some("expires within a day".into()),
        days @ ..=WARNING_DAYS => Some(format!("expires within {days} days")),
        _ => None,
    }
}

pub(super) fn read(path: &Path) -> Result<Vec<u8>, TlsError> {
    let mut bytes = Vec::new();
    let read =
        std::fs::File::open(path).and_then(|it| it.take(LARGEST_FILE).read_to_end(&mut bytes));
    read.map_err(|error| {
        let advice = "it comes from `scheelite init` or `scheelite certificate issue`, and this user must be able to read it";
        TlsError::new(path, format!("{error}; {advice}"))
    })?;
    let text = String::from_utf8_lossy(&bytes);
    Ok(text.trim_start_matches('\u{feff}').into())
}

/// Never empty.
pub(super) fn chain(path: &Path, pem: &[u8]) -> Result<Vec<CertificateDer<'static>>, TlsError> {
    let chain: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(pem).collect();
    let damaged = || {
        TlsError::new(
            path,
            "it has no certificate in PEM form, or a damaged one; copy it again",
        )
    };
    chain.ok().filter(|it| !it.is_empty()).ok_or_else(damaged)
}

pub(super) fn roots(path: &Path, pem: &[u8]) -> Result<RootCertStore, TlsError> {
    let mut roots = RootCertStore::empty();
    for certificate in chain(path, pem)? {
        (roots.add(certificate)).map_err(|error| TlsError::new(path, error))?;
    }
    Ok(roots)
}

#[test]
fn the_warning_begins_thirty_days_before_the_end() {
    let left = |millis| expiry_warning(Timestamp(7 + millis), Timestamp(7));
    assert_eq!(left(30 * DAY_MILLIS + 1), None);
    assert_eq!(left(30 * DAY_MILLIS).unwrap(), "expires within 30 days");
    assert_eq!(left(1).unwrap(), "expires within a day");
    assert_eq!(
        expiry_warning(Timestamp(1), Timestamp(7)).unwrap(),
        "has expired"
    );
}
