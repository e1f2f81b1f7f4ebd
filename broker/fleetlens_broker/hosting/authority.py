"""The installation's own certificate authority, and the broker's certificate from it."""

import ipaddress
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from fleetlens_core.errors import FleetlensError
from fleetlens_core.files import write_atomically

# A Pi has no clock battery and learns the time over this very link, so every date must do.
_FROM = datetime(1970, 1, 1, tzinfo=UTC)
_UNTIL = datetime(9999, 12, 31, 23, 59, 59, tzinfo=UTC)
_AUTHORITY = "Fleetlens authority"
_SIGNS_CERTIFICATES = x509.KeyUsage(False, False, False, False, False, True, True, False, False)


class Authority:
    """Made on first use, then kept: every enrolled unit trusts this one and no other."""

    def __init__(self, folder: Path) -> None:
        self.certificate = folder / "authority.pem"
        self._key_file = folder / "authority.key"
        if not self.certificate.exists():
            self._create()

    def issue(self, hosts: Iterable[str], certificate: Path, key_file: Path) -> None:
        """Write a server certificate that is good for each of these names and addresses.

        It keeps those of the one that it replaces, since units were enrolled with them.
        """
        names = [*map(_host_name, hosts), *_names_in(certificate)]
        signer = serialization.load_pem_private_key(self._key_file.read_bytes(), None)
        assert isinstance(signer, ec.EllipticCurvePrivateKey)
        key = _new_key(key_file)
        draft = (
            _draft("Fleetlens broker", key)
            .add_extension(x509.SubjectAlternativeName(dict.fromkeys(names)), critical=False)
            .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
            .add_extension(
                x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()), critical=False
            )
        )
        _sign(draft, signer, certificate)

    def _create(self) -> None:
        key = _new_key(self._key_file)
        draft = (
            _draft(_AUTHORITY, key)
            .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
            .add_extension(_SIGNS_CERTIFICATES, critical=True)
        )
        _sign(draft, key, self.certificate)


def _new_key(path: Path) -> ec.EllipticCurvePrivateKey:
    key = ec.generate_private_key(ec.SECP256R1())
    pem = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    write_atomically(path, pem)
    return key


def _draft(subject: str, key: ec.EllipticCurvePrivateKey) -> x509.CertificateBuilder:
    return (
        x509.CertificateBuilder()
        .subject_name(x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, subject)]))
        .issuer_name(x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, _AUTHORITY)]))
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(_FROM)
        .not_valid_after(_UNTIL)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
    )


def _sign(draft: x509.CertificateBuilder, signer: ec.EllipticCurvePrivateKey, path: Path) -> None:
    write_atomically(path, draft.sign(signer, hashes.SHA256()).public_bytes(serialization.Encoding.PEM))


def _names_in(certificate: Path) -> list[x509.GeneralName]:
    if not certificate.exists():
        return []
    extensions = x509.load_pem_x509_certificate(certificate.read_bytes()).extensions
    return list(extensions.get_extension_for_class(x509.SubjectAlternativeName).value)


def _host_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        try:
            return x509.DNSName(host.encode("idna").decode())
        except UnicodeError:
            raise FleetlensError(f"{host!r} is not a host name") from None
