"""TLS and credentials for an embedded server."""

from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Security:
    """PEM files for a certificate that names 127.0.0.1 (its key in PKCS #8), and the one user who may log in."""

    ca_file: Path
    certificate_file: Path
    key_file: Path
    username: str
    password: str = field(repr=False)
