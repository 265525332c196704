"""The files in one submission's folder under submitted/."""

import hashlib
from pathlib import Path

TIMESTAMP_FILE = "timestamp.txt"


def notebooks_in(folder: Path) -> list[Path]:
    return sorted(
        path for path in folder.glob("[!.]*") if path.suffix.lower() == ".ipynb" and path.is_file()
    )


def fingerprint_of(folder: Path) -> str:
    """A digest of all that a score depends on in the folder."""
    digests = []
    for path in [*notebooks_in(folder), *folder.glob(TIMESTAMP_FILE)]:
        try:
            with path.open("rb") as file:
                digests.append((path.name, hashlib.file_digest(file, "sha256").hexdigest()))
        except OSError as error:
            digests.append((path.name, type(error).__name__))
    return digest_of(digests)


def digest_of(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()
