"""Makes the compose cluster's keys, and hands each volume to the one user who may read it.

It runs as root, without a network, before the other services start. It prints no key.
"""

import json
import os
import secrets
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

# The same for any clock, and no expiry in the middle of a sweep.
VALID_FROM, VALID_UNTIL = datetime(2000, 1, 1, tzinfo=UTC), datetime(9999, 1, 1, tzinfo=UTC)


def main(settings: Mapping[str, str]) -> None:
    user, group = map(int, settings["CLUSTER_USER"].split(":"))
    # The default id may be somebody else's, who could then look into the containers.
    if subprocess.call(["test", "-w", "/work"], user=user, group=group, extra_groups=[]):
        sys.exit(
            f"User {user} cannot write to the sweep folder. Set HOST_UID and HOST_GID in .env."
        )
    write_keys(Path("/keys"), Path("/s3-keys"), settings)
    hand_over(Path("/keys"), user, group)
    for folder in (Path("/s3-keys"), Path("/s3-data")):
        hand_over(folder, *map(int, settings["S3_USER"].split(":")))


def write_keys(cluster: Path, server: Path, settings: Mapping[str, str]) -> None:
    """Fill the folders of the Dask cluster and of the S3 server. Keys made earlier stay."""
    identity = kept(cluster / "dask.pem", new_identity)
    for_host = {
        f"DASK_DISTRIBUTED__COMM__TLS__{name}": identity for name in ("CA_FILE", "CLIENT__CERT")
    }
    write(cluster / "dask.sh", exports(for_host))

    access = settings["S3_ACCESS_KEY"]
    secret = settings["S3_SECRET_KEY"] or kept(cluster / "s3-secret", secrets.token_hex)
    keys = {"AWS_ACCESS_KEY_ID": access, "AWS_SECRET_ACCESS_KEY": secret}
    write(cluster / "s3.sh", exports(keys | {"AWS_ENDPOINT_URL": settings["S3_PUBLISHED_AT"]}))
    write(cluster / "s3.ini", "[default]\n" + "".join(f"{n.lower()} = {keys[n]}\n" for n in keys))

    owner = {
        "name": "sparsesweep",
        "credentials": [{"accessKey": access, "secretKey": secret}],
        "actions": ["Admin"],
    }
    write(server / "identities.json", json.dumps({"identities": [owner]}))
    kept(server / "grpc.pem", new_identity)


def new_identity() -> str:
    """A private key and its own certificate, as PEM. Those who hold it trust only each other."""
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string("CN=sparsesweep")
    certificate = (
        x509.CertificateBuilder()
        .subject_name(name)
        .issuer_name(name)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(VALID_FROM)
        .not_valid_after(VALID_UNTIL)
        .sign(key, hashes.SHA256())
    )
    private = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    return (certificate.public_bytes(Encoding.PEM) + private).decode()


def exports(variables: Mapping[str, str]) -> str:
    return "".join(f"export {name}={shlex.quote(value)}\n" for name, value in variables.items())


def kept(path: Path, make: Callable[[], str]) -> str:
    if not path.exists():
        write(path, make())
    return path.read_text()


def write(path: Path, text: str) -> None:
    """Write a file in one step, for its owner only. Running services may be reading it."""
    if path.exists() and path.read_text() == text:
        return
    with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    os.replace(file.name, path)


def hand_over(folder: Path, user: int, group: int) -> None:
    folder.chmod(0o700)
    subprocess.run(["chown", "-hR", f"{user}:{group}", folder], check=True)


if __name__ == "__main__":
    main(os.environ)
