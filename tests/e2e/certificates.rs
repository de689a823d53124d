//! A private authority, and certificates from it.

use std::path::{Path, PathBuf};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

pub(crate) struct Authority {
    issuer: CertifiedIssuer<'static, KeyPair>,
    pub(crate) file: PathBuf,
}

impl Authority {
    /// Its certificate is written to `folder`, as `NAME.crt`.
    pub(crate) fn new(folder: &Path, name: &str) -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, name);
        let issuer = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
        let file = folder.join(format!("{name}.crt"));
        std::fs::write(&file, issuer.pem()).unwrap();
        Self { issuer, file }
    }

    /// Writes a certificate for `host` and its key beside its own, and returns their paths.
    pub(crate) fn issue(&self, name: &str, host: &str) -> [String; 2] {
        self.issue_until(name, host, 4000)
    }

    /// The same, for one that expires as this year begins.
    pub(crate) fn issue_until(&self, name: &str, host: &str, year: i32) -> [String; 2] {
        let (key, mut params) = (KeyPair::generate().unwrap(), CertificateParams::new([host.to_owned()]).unwrap());
        params.not_after = rcgen::date_time_ymd(year, 1, 1);
        let certificate = params.signed_by(&key, &self.issuer).unwrap();
        [("crt", certificate.pem()), ("key", key.serialize_pem())].map(|(kind, pem)| {
            let file = self.file.with_file_name(format!("{name}.{kind}"));
            std::fs::write(&file, pem).unwrap();
            file.display().to_string()
        })
    }
}
