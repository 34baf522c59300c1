//! TLS, with the meaning that libpq gives to `sslmode` and its kin.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
};
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

/// The options of a URL that the client library leaves to us.
#[derive(Default)]
pub(super) struct TlsOptions {
    mode: Option<String>,
    roots: Option<String>,
    certificate: Option<String>,
    key: Option<String>,
}

impl TlsOptions {
    pub(super) fn option(&mut self, name: &str) -> Option<&mut Option<String>> {
        match name {
            "sslmode" => Some(&mut self.mode),
            "sslrootcert" => Some(&mut self.roots),
            "sslcert" => Some(&mut self.certificate),
            "sslkey" => Some(&mut self.key),
            _ => None,
        }
    }

    pub(super) fn build(&self) -> Result<(SslMode, MakeRustlsConnect), String> {
        let usual = match self.roots.as_deref() {
            Some("system") => "verify-full",
            _ => "prefer",
        };
        let name = self.mode.as_deref().unwrap_or(usual);
        let mode = match name {
            "disable" => SslMode::Disable,
            "allow" | "prefer" => SslMode::Prefer,
            "require" | "verify-ca" | "verify-full" => SslMode::Require,
            _ => {
                let modes = "disable, allow, prefer, require, verify-ca or verify-full";
                return Err(format!("`sslmode` must be {modes}"));
            }
        };
        let trusted = match (name, self.roots.as_deref()) {
            ("disable", _) => None,
            ("verify-full", None | Some("system")) => {
                Some(rustls_native_certs::load_native_certs().certs)
            }
            // Anyone can get a certificate from a public authority, so only the name proves anything.
            ("verify-ca", None) | (_, Some("system")) => {
                return Err("give `sslrootcert` a file, or use `sslmode=verify-full`".to_owned());
            }
            (_, Some(file)) => Some(certificates("sslrootcert", file)?),
            (_, None) => None,
        };
        let provider = crypto::aws_lc_rs::default_provider();
        let verifier = Verifier {
            trust: trusted.map(Trust::new),
            checks_name: name == "verify-full",
            algorithms: provider.signature_verification_algorithms,
        };
        let builder = ClientConfig::builder_with_provider(Arc::new(provider))
            .with_safe_default_protocol_versions()
            .map_err(|error| error.to_string())?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let mut config = match (&self.certificate, &self.key) {
            (None, None) => builder.with_no_client_auth(),
            (Some(certificate), Some(file)) => {
                let key = PrivateKeyDer::from_pem_file(file)
                    .map_err(|error| format!("cannot read `sslkey` {file}: {error}"))?;
                (builder.with_client_auth_cert(certificates("sslcert", certificate)?, key))
                    .map_err(|error| format!("cannot use `sslcert` and `sslkey`: {error}"))?
            }
            _ => return Err("`sslcert` and `sslkey` go together".to_owned()),
        };
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        Ok((mode, MakeRustlsConnect::new(config)))
    }
}

fn certificates(option: &str, file: &str) -> Result<Vec<CertificateDer<'static>>, String> {
    match CertificateDer::pem_file_iter(file).and_then(Iterator::collect::<Result<Vec<_>, _>>) {
        Ok(found) if found.is_empty() => Err(format!("`{option}` {file} has no PEM certificate")),
        Ok(found) => Ok(found),
        Err(error) => Err(format!("cannot read `{option}` {file}: {error}")),
    }
}

#[derive(Debug)]
struct Trust {
    certificates: Vec<CertificateDer<'static>>,
    roots: RootCertStore,
}

impl Trust {
    fn new(certificates: Vec<CertificateDer<'static>>) -> Self {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(certificates.iter().cloned());
        Trust {
            certificates,
            roots,
        }
    }
}

#[derive(Debug)]
struct Verifier {
    /// With none, the line is encrypted but anyone may be at its end.
    trust: Option<Trust>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if let Some(trust) = &self.trust {
            let (parsed, all) = (
                ParsedCertificate::try_from(certificate)?,
                self.algorithms.all,
            );
            match verify_server_cert_signed_by_trust_anchor(&parsed, &trust.roots, chain, now, all)
            {
                // A self-signed certificate is usually marked as an authority's, and so refused.
                Err(Error::InvalidCertificate(CertificateError::Other(_)))
                    if trust.certificates.contains(certificate) => {}
                outcome => outcome?,
            }
            if self.checks_name {
                verify_server_name(&parsed, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
