//! Encrypts secrets for the database, with keys that are kept outside the database.

use crate::access::{self, SecretHash};
use aws_lc_rs::aead::{AES_256_GCM, Aad, NONCE_LEN, Nonce, RandomizedNonceKey};
use std::io::{self, Write};
use std::path::PathBuf;

/// Where this process finds its keys.
#[derive(Default)]
pub struct SealingKeys {
    /// `MATRIXLENS_SECRET_KEY`. If it is set, the other two keys are not used for encrypting.
    pub given: Option<String>,
    /// The key file, which is created when it is first needed.
    pub file: PathBuf,
    /// The administrator's token from the settings, which replicas usually share.
    pub admin_token: Option<String>,
}

impl SealingKeys {
    /// The keys to seal with. Fails if there is none, and none can be made.
    pub fn for_sealing(&self) -> io::Result<Vec<String>> {
        if let Some(given) = &self.given {
            return Ok(vec![given.clone()]);
        }
        match (
            self.read_file().or_else(|_| self.make_file()),
            &self.admin_token,
        ) {
            (Err(error), None) => Err(error),
            (in_file, token) => Ok(in_file.into_iter().chain(token.clone()).collect()),
        }
    }

    fn read_file(&self) -> io::Result<String> {
        let key = std::fs::read_to_string(&self.file)?.trim().to_owned();
        Some(key)
            .filter(|key| !key.is_empty())
            .ok_or(io::ErrorKind::InvalidData.into())
    }

    fn make_file(&self) -> io::Result<String> {
        self.file.parent().map_or(Ok(()), std::fs::create_dir_all)?;
        let mut options = std::fs::File::options();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let mut file = options.write(true).create_new(true).open(&self.file)?;
        let key = access::new_secret();
        writeln!(file, "{key}")?;
        file.sync_all()?;
        Ok(key)
    }

    /// Decrypts the first of these copies that one of our keys opens.
    pub fn unseal(&self, copies: &[Vec<u8>]) -> Option<Vec<u8>> {
        let keys = [
            self.given.clone(),
            self.read_file().ok(),
            self.admin_token.clone(),
        ];
        let open = |key: &String, copy: &Vec<u8>| {
            let (nonce, sealed) = copy.split_first_chunk::<NONCE_LEN>()?;
            let mut bytes = sealed.to_vec();
            let plain = cipher(key)?.open_in_place(Nonce::from(nonce), Aad::empty(), &mut bytes);
            Some(plain.ok()?.to_vec())
        };
        keys.iter()
            .flatten()
            .find_map(|key| copies.iter().find_map(|copy| open(key, copy)))
    }
}

/// The database holds plain hashes of tokens, so the key's hash is salted with a prefix.
fn cipher(key: &str) -> Option<RandomizedNonceKey> {
    RandomizedNonceKey::new(
        &AES_256_GCM,
        &SecretHash::of(&format!("stored secrets {key}")).0,
    )
    .ok()
}

pub fn seal(key: &str, plain: &[u8]) -> Option<Vec<u8>> {
    let mut bytes = plain.to_vec();
    let nonce = cipher(key)?
        .seal_in_place_append_tag(Aad::empty(), &mut bytes)
        .ok()?;
    Some([&nonce.as_ref()[..], &bytes].concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// No dump holds an App, so this pins the stored format.
    #[test]
    fn what_a_release_has_sealed_opens_with_its_key_alone() {
        let sealed = "070707070707070707070707d0648d44c2fcedb7dc2e8a8f577139c1d0d382ac8939";
        let opened_with = |key: &str| {
            let keys = SealingKeys {
                given: Some(key.into()),
                ..Default::default()
            };
            keys.unseal(&[hex::decode(sealed).unwrap()])
        };
        assert_eq!(opened_with("key").unwrap(), b"an App");
        assert_eq!(opened_with("another"), None);
    }
}
