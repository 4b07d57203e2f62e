"""A certificate authority for tests."""

import ipaddress
import tempfile
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import NameOID

LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")

SIGNS_CERTIFICATES = x509.KeyUsage(
    digital_signature=False,
    content_commitment=False,
    key_encipherment=False,
    data_encipherment=False,
    key_agreement=False,
    key_cert_sign=True,
    crl_sign=True,
    encipher_only=False,
    decipher_only=False,
)


@dataclass(frozen=True)
class KeyPair:
    """Paths of PEM files."""

    cert: Path
    key: Path


class Authority:
    """Keeps its files under `directory`. `cert` is the path of the root to trust."""

    def __init__(self, directory):
        self._directory = Path(tempfile.mkdtemp(prefix="ca-", dir=directory))
        self._key = ec.generate_private_key(ec.SECP256R1())
        self._name = _name(f"ddlgate test {self._directory.name}")
        draft = (
            self._draft(self._name, self._key, timedelta(days=365))
            .add_extension(x509.BasicConstraints(ca=True, path_length=None), critical=True)
            .add_extension(SIGNS_CERTIFICATES, critical=True)
        )
        self.cert = self._sign_and_save(draft, self._key).cert

    def issue(self, *names, expires_in=timedelta(days=30)):
        """A server certificate for host names and addresses, by default the loopback ones.

        With a negative `expires_in` it has already expired.
        """
        names = names or LOOPBACK_NAMES
        key = ec.generate_private_key(ec.SECP256R1())
        draft = self._draft(_name(names[0]), key, expires_in).add_extension(
            x509.SubjectAlternativeName(map(_alternative_name, names)), critical=False
        )
        return self._sign_and_save(draft, key)

    def _draft(self, subject, key, expires_in):
        now = datetime.now(UTC)
        key_id = x509.SubjectKeyIdentifier.from_public_key(key.public_key())
        issuer_id = x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key())
        return (
            x509.CertificateBuilder()
            .subject_name(subject)
            .issuer_name(self._name)
            .public_key(key.public_key())
            .serial_number(x509.random_serial_number())
            .not_valid_before(min(now, now + expires_in) - timedelta(days=1))
            .not_valid_after(now + expires_in)
            .add_extension(key_id, critical=False)
            .add_extension(issuer_id, critical=False)
        )

    def _sign_and_save(self, draft, key):
        cert = draft.sign(self._key, hashes.SHA256())
        stem = self._directory / f"{cert.serial_number:x}"
        pair = KeyPair(stem.with_suffix(".crt"), stem.with_suffix(".key"))
        pem = serialization.Encoding.PEM
        pair.cert.write_bytes(cert.public_bytes(pem))
        pair.key.touch(mode=0o600)
        pair.key.write_bytes(
            key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        )
        return pair


def _name(common_name):
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, common_name)])


def _alternative_name(name):
    try:
        return x509.IPAddress(ipaddress.ip_address(name))
    except ValueError:
        return x509.DNSName(name)
