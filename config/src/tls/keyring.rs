//! The certificate that a program shows, and the authorities that it trusts.

use super::certificate::{self, Certificate, expiry_warning, file_name};
use super::{TRUST_FILE, TlsError};
use rustls::crypto::{CryptoProvider, ring};
use rustls::pki_types::{PrivateKeyDer, UnixTime, pem::PemObject};
use rustls::server::WebPkiClientVerifier;
use rustls::{ClientConfig, ServerConfig, version::TLS13};
use scheelite_proto::grpc::Credentials;
use scheelite_proto::{Holder, Identity, NodeName, ServiceName, Timestamp};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{fmt, io};

const VARIABLE: &str = "SCHEELITE_CERTIFICATE";
const REMINDER_INTERVAL: Duration = Duration::from_secs(24 * 60 * 60);

/// Its clones share what has been read. Nothing is read until it is needed.
#[derive(Clone)]
pub struct Keyring {
    pub dir: PathBuf,
    service: ServiceName,
    local: Option<NodeName>,
    held: Arc<Mutex<Option<Arc<Held>>>>,
}

struct Held {
    path: PathBuf,
    files: [Vec<u8>; 2],
    identity: Identity,
    expiry: Timestamp,
    client: Arc<ClientConfig>,
    server: Arc<ServerConfig>,
    https: Arc<ServerConfig>,
    reminded: Mutex<Option<Instant>>,
}

impl Keyring {
    pub fn new(dir: PathBuf, service: &ServiceName, local: Option<&NodeName>) -> Self {
        Self {
            dir,
            service: service.clone(),
            local: local.cloned(),
            held: Arc::default(),
        }
    }

    /// For a program with no configuration. The authorities are beside the certificate.
    pub fn from_environment(service: &ServiceName) -> Option<Self> {
        Some(Self::new(named_file()?.parent()?.into(), service, None))
    }

    /// Shows this certificate from now on. False if the files have not changed. After an error,
    /// whatever was shown before still is.
    pub fn take_up(&self, holder: Holder, name: &str) -> Result<bool, TlsError> {
        let path = self.dir.join(file_name(holder, name));
        let files = self.read(&path)?;
        if lock(&self.held)
            .as_ref()
            .is_some_and(|it| it.files == files)
        {
            return Ok(false);
        }
        let held = self.open(&path, files)?;
        if held.identity.holder != holder {
            let found = held.identity.holder;
            let problem = format!("it has the role {found}, and this program needs {holder}");
            return Err(TlsError::new(&path, problem));
        }
        *lock(&self.held) = Some(Arc::new(held));
        Ok(true)
    }

    /// Whom this program calls as.
    pub fn identity(&self) -> Result<Identity, TlsError> {
        Ok(self.current()?.identity.clone())
    }

    /// It asks for no certificate, since browsers and load balancers have none.
    pub fn https(&self) -> io::Result<Arc<ServerConfig>> {
        Ok(self.current().map_err(io::Error::other)?.https.clone())
    }

    /// A warning that the certificate needs renewing, once a day.
    pub fn reminder(&self) -> Option<String> {
        let held = lock(&self.held).clone()?;
        let warning = expiry_warning(held.expiry, Timestamp::now())?;
        let mut reminded = lock(&held.reminded);
        if reminded.is_some_and(|at| at.elapsed() < REMINDER_INTERVAL) {
            return None;
        }
        *reminded = Some(Instant::now());
        let (name, path) = (&held.identity.name, held.path.display());
        Some(format!(
            "the certificate of {name} {warning}; run `scheelite certificate issue`, and replace {path}"
        ))
    }

    /// What a daemon has taken up, or else the certificate of whoever runs this program.
    fn current(&self) -> Result<Arc<Held>, TlsError> {
        let mut held = lock(&self.held);
        if let Some(held) = &*held {
            return Ok(held.clone());
        }
        let path = named_file().unwrap_or_else(|| self.strongest_readable());
        let opened = self.open(&path, self.read(&path)?)?;
        Ok(held.insert(Arc::new(opened)).clone())
    }

    fn strongest_readable(&self) -> PathBuf {
        let path = |holder, name: &str| self.dir.join(file_name(holder, name));
        let own = |holder| (self.local.as_ref()).map(|name| path(holder, name.as_str()));
        let usual = path(Holder::Operator, "operator");
        let choices = [
            Some(usual.clone()),
            own(Holder::Node),
            Some(path(Holder::Viewer, "viewer")),
            own(Holder::Connector),
        ];
        let choices = || choices.iter().flatten().cloned();
        let readable = choices().find(|path| std::fs::File::open(path).is_ok());
        (readable.or_else(|| choices().find(|path| path.exists()))).unwrap_or(usual)
    }

    fn read(&self, path: &Path) -> Result<[Vec<u8>; 2], TlsError> {
        let own = certificate::read(path)?;
        if path
            .metadata()
            .is_ok_and(|it| it.permissions().mode() & 0o007 != 0)
        {
            let problem = "it holds a key, and is open to every user; run `chmod o-rwx` on it";
            return Err(TlsError::new(path, problem));
        }
        Ok([own, certificate::read(&self.dir.join(TRUST_FILE))?])
    }

    fn open(&self, path: &Path, files: [Vec<u8>; 2]) -> Result<Held, TlsError> {
        let ([own, trusted], trust_path) = (&files, &self.dir.join(TRUST_FILE));
        let refuse = |problem: &dyn fmt::Display| TlsError::new(path, problem);
        let chain = certificate::chain(path, own)?;
        let key = PrivateKeyDer::from_pem_slice(own).map_err(|_| {
            refuse(&"it has no private key; put the key and the certificate in this one file")
        })?;
        let roots = Arc::new(certificate::roots(trust_path, trusted)?);
        let verifier = (WebPkiClientVerifier::builder_with_provider(roots.clone(), provider())
            .build())
        .map_err(|error| TlsError::new(trust_path, error))?;
        let service = &self.service;
        let certified =
            Certificate::parse(&chain[0]).and_then(|it| Some((it.identity?, it.expiry)));
        let (identity, expiry) = (certified.filter(|(it, _)| it.service == *service))
            .ok_or_else(|| refuse(&format_args!("it is no certificate of the service {service}; issue one with `scheelite certificate issue`")))?;
        (verifier.verify_client_cert(&chain[0], &chain[1..], UnixTime::now())).map_err(|error| {
            refuse(&format_args!(
                "{} does not vouch for it ({error}); check the clock, or issue it again with `scheelite certificate issue`",
                trust_path.display()
            ))
        })?;

        let unusable = |error| {
            refuse(&format_args!(
                "its key does not go with its certificate ({error})"
            ))
        };
        let mut client = ClientConfig::builder_with_provider(provider())
            .with_protocol_versions(&[&TLS13])
            .map_err(|error| refuse(&error))?
            .with_root_certificates(roots)
            .with_client_auth_cert(chain.clone(), key.clone_key())
            .map_err(unusable)?;
        let mut server = ServerConfig::builder_with_provider(provider())
            .with_protocol_versions(&[&TLS13])
            .map_err(|error| refuse(&error))?
            .with_client_cert_verifier(verifier)
            .with_single_cert(chain.clone(), key.clone_key())
            .map_err(unusable)?;
        client.alpn_protocols = vec![b"h2".into()];
        server.alpn_protocols = vec![b"h2".into()];
        // A resumed session would not show that its certificate has expired since.
        server.send_tls13_tickets = 0;
        let https = ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .map_err(|error| refuse(&error))?
            .with_no_client_auth();
        let https = https.with_single_cert(chain, key).map_err(unusable)?;
        Ok(Held {
            path: path.into(),
            identity,
            expiry,
            client: client.into(),
            server: server.into(),
            https: https.into(),
            reminded: Mutex::default(),
            files,
        })
    }
}

#[expect(
    deprecated,
    reason = "it lacks post-quantum key exchange, and builds with a C compiler alone"
)]
fn provider() -> Arc<CryptoProvider> {
    ring::default_provider().into()
}

fn named_file() -> Option<PathBuf> {
    let path = std::env::var_os(VARIABLE).filter(|it| !it.is_empty())?;
    Some(Path::new(".").join(path))
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Credentials for Keyring {
    fn client(&self) -> io::Result<Arc<ClientConfig>> {
        Ok(self.current().map_err(io::Error::other)?.client.clone())
    }

    fn server(&self) -> io::Result<Arc<ServerConfig>> {
        Ok(self.current().map_err(io::Error::other)?.server.clone())
    }

    fn identify(&self, certificate: &[u8]) -> Option<Identity> {
        Certificate::parse(certificate)?.identity
    }

    fn expiry(&self) -> Option<Timestamp> {
        Some(self.current().ok()?.expiry)
    }
}

impl fmt::Debug for Keyring {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Keyring").field(&self.dir).finish()
    }
}

/// As a setting: what it has read so far does not count.
impl PartialEq for Keyring {
    fn eq(&self, other: &Self) -> bool {
        (&self.dir, &self.service, &self.local) == (&other.dir, &other.service, &other.local)
    }
}

impl Eq for Keyring {}

/// For connections to a database server whose certificate one of these authorities has issued.
pub fn trusting(authorities: &Path) -> Result<Arc<ClientConfig>, TlsError> {
    let roots = certificate::roots(authorities, &certificate::read(authorities)?)?;
    let config = ClientConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .map_err(|error| TlsError::new(authorities, error))?
        .with_root_certificates(roots);
    Ok(config.with_no_client_auth().into())
}
