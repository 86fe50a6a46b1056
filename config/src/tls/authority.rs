//! A service's own certificate authority.

use super::certificate::{self, Certificate, file_name};
use super::{TRUST_FILE, TlsError};
use atomic_write_file::{OpenOptions, unix::OpenOptionsExt as _};
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa,
    Issuer, KeyPair, KeyUsagePurpose, PKCS_ECDSA_P256_SHA256,
};
use rustls::pki_types::{PrivateKeyDer, pem::PemObject};
use scheelite_proto::grpc::service_host_name;
use scheelite_proto::{Holder, Identity, ServiceName, Timestamp};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

/// Its key, then its certificate. No daemon needs it.
const FILE: &str = "authority.pem";
const DAY: Duration = Duration::from_secs(24 * 60 * 60);
/// Some browsers accept no more than 825.
pub const USUAL_VALIDITY_DAYS: u16 = 730;
pub const LONGEST_VALIDITY_DAYS: u16 = 3650;
const OWN_VALIDITY_DAYS: u16 = 3 * LONGEST_VALIDITY_DAYS;
const CERTIFICATE_START: &str = "-----BEGIN CERTIFICATE-----";

pub struct Authority {
    dir: PathBuf,
    issuer: Issuer<'static, KeyPair>,
    certificate: String,
}

impl Authority {
    /// It takes the place of any other in `dir`, whose certificates stay trusted.
    pub fn create(dir: &Path, service: &ServiceName) -> Result<Self, TlsError> {
        let (path, trust_path) = (dir.join(FILE), dir.join(TRUST_FILE));
        let name = format!("Scheelite authority {}", Timestamp::now().0);
        let subject = [
            (DnType::OrganizationName, service.as_str()),
            (DnType::CommonName, &name),
        ];
        let make = || {
            let mut params = params(Vec::new(), &subject, OWN_VALIDITY_DAYS)?;
            params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
            params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
            let key = KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256)?;
            Ok::<_, rcgen::Error>((params.self_signed(&key)?.pem(), key.serialize_pem()))
        };
        let (certificate, key) = make().map_err(|error| TlsError::new(&path, error))?;
        let earlier = match trust_path.exists() {
            true => certificate::read(&trust_path)?,
            false => Vec::new(),
        };
        write(
            &trust_path,
            &[certificate.as_bytes(), &earlier].concat(),
            0o644,
        )?;
        write(&path, (key + &certificate).as_bytes(), 0o600)?;
        Self::open(dir)
    }

    pub fn open(dir: &Path) -> Result<Self, TlsError> {
        let path = dir.join(FILE);
        if !path.exists() {
            let problem = "it is missing; run this with the scheelite.ini that `scheelite init` left in its own folder";
            return Err(TlsError::new(&path, problem));
        }
        let pem = certificate::read(&path)?;
        let open = || {
            let key = KeyPair::try_from(&PrivateKeyDer::from_pem_slice(&pem).ok()?).ok()?;
            let text = str::from_utf8(&pem).ok()?;
            let certificate = text.get(text.find(CERTIFICATE_START)?..)?.to_owned();
            Some(Self {
                dir: dir.into(),
                issuer: Issuer::from_ca_cert_pem(&certificate, key).ok()?,
                certificate,
            })
        };
        let problem =
            "it is damaged; restore it, or make another with `scheelite certificate new-authority`";
        open().ok_or_else(|| TlsError::new(&path, problem))
    }

    pub fn has_issued(&self, certificate: &Certificate) -> bool {
        let own = Certificate::all_in(&self.dir.join(FILE));
        own.is_ok_and(|own| own.iter().any(|it| it.issuer == certificate.issuer))
    }

    /// Stops trusting the authorities before this one. Gives the file that changed.
    pub fn trust_alone(&self) -> Result<PathBuf, TlsError> {
        let path = self.dir.join(TRUST_FILE);
        write(&path, self.certificate.as_bytes(), 0o644).map(|()| path)
    }

    /// Writes a new key and its certificate, in one file. `hosts` are the names and IP addresses at
    /// which its holder serves.
    pub fn issue(&self, to: &Identity, hosts: &[String], days: u16) -> Result<PathBuf, TlsError> {
        let path = self.dir.join(file_name(to.holder, &to.name));
        let pem = self.certify(to, hosts, days);
        let pem = pem.map_err(|error| TlsError::new(&path, error))?;
        write(&path, pem.as_bytes(), 0o600).map(|()| path)
    }

    fn certify(&self, to: &Identity, hosts: &[String], days: u16) -> Result<String, rcgen::Error> {
        use ExtendedKeyUsagePurpose::{ClientAuth, ServerAuth};
        let as_node = service_host_name(&to.service);
        let others = hosts.iter().filter(|host| **host != as_node).cloned();
        let names = others.chain((to.holder == Holder::Node).then(|| as_node.clone()));
        let subject = [
            (DnType::OrganizationName, to.service.as_str()),
            (DnType::OrganizationalUnitName, &to.holder.to_string()),
            (DnType::CommonName, &to.name),
        ];
        let mut params = params(names.collect(), &subject, days)?;
        params.use_authority_key_identifier_extension = true;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = match to.holder {
            Holder::Node | Holder::Connector => vec![ClientAuth, ServerAuth],
            Holder::Operator | Holder::Viewer => vec![ClientAuth],
            Holder::Server => vec![ServerAuth],
        };
        let key = KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256)?;
        Ok(key.serialize_pem() + &params.signed_by(&key, &self.issuer)?.pem())
    }
}

fn params(
    names: Vec<String>,
    subject: &[(DnType, &str)],
    days: u16,
) -> Result<CertificateParams, rcgen::Error> {
    let mut params = CertificateParams::new(names)?;
    params.distinguished_name = DistinguishedName::new();
    for (part, value) in subject {
        params.distinguished_name.push(part.clone(), *value);
    }
    // A day early, for hosts whose clocks are behind.
    params.not_before = (SystemTime::now() - DAY).into();
    params.not_after = (SystemTime::now() + DAY * u32::from(days)).into();
    Ok(params)
}

/// At one stroke, since a daemon may be reading it.
fn write(path: &Path, bytes: &[u8], mode: u32) -> Result<(), TlsError> {
    let write = || {
        let mut file = OpenOptions::new()
            .preserve_mode(false)
            .mode(mode)
            .open(path)?;
        file.write_all(bytes)?;
        file.commit()
    };
    write().map_err(|error| TlsError::new(path, error))
}
