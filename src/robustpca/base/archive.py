"""Named arrays and plain values in one file, which is read without running any code.

The file is a ZIP archive: `model.json` holds the format's name and version and the plain values,
and each array is a `.npy` member.
"""

import json
import os
import uuid
import zipfile
import zlib
from io import BytesIO
from math import prod
from pathlib import Path
from typing import Any

from numpy.lib import format as npy

from robustpca.base.errors import InputError
from robustpca.base.types import Array

FORMAT, VERSION = "robustpca model", 3
HEADER = "model.json"
# What zipfile, json and NumPy raise on a damaged file.
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    ArithmeticError,
    EOFError,
    LookupError,
    OSError,
    RuntimeError,
    TypeError,
    ValueError,
)


def write_archive(
    path: str | os.PathLike[str], header: dict[str, Any], arrays: dict[str, Array], overwrite: bool
) -> None:
    """The file appears whole or not at all."""
    path = Path(path)
    if path.exists() and not overwrite:
        raise InputError(f"{path} already exists; pass overwrite=True to replace it")
    text = json.dumps({"format": FORMAT, "version": VERSION, **header}, indent=1)
    draft = path.parent / f".{uuid.uuid4().hex}.part"
    try:
        with zipfile.ZipFile(draft, "x") as archive:
            # A bare ZipInfo has a fixed date, so the same model gives the same bytes.
            archive.writestr(zipfile.ZipInfo(HEADER), text)
            for name, array in arrays.items():
                with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                    npy.write_array(member, array, version=(1, 0), allow_pickle=False)
        draft.replace(path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error
    finally:
        if draft.exists():
            draft.unlink()


def read_archive(path: str | os.PathLike[str]) -> tuple[dict[str, Any], dict[str, Array]]:
    try:
        file = Path(path).open("rb")  # noqa: SIM115
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    try:
        with file, zipfile.ZipFile(file) as archive:
            # Members are written uncompressed, so this bounds the memory that a file can claim.
            if (
                sum(member.file_size for member in archive.filelist)
                > os.fstat(file.fileno()).st_size
            ):
                raise ValueError("larger than the file")
            header = json.loads(archive.read(HEADER))
            if header["format"] != FORMAT:
                raise ValueError("another format")
            if header["version"] > VERSION:
                raise InputError(
                    f"{path} has format version {header['version']}, but this release reads up to "
                    f"version {VERSION}; upgrade robustpca"
                )
            names = [name for name in archive.namelist() if name.endswith(".npy")]
            return header, {name.removesuffix(".npy"): _array(archive, name) for name in names}
    except InputError:
        raise
    except _DAMAGE as error:
        raise damaged(path) from error


def damaged(path: str | os.PathLike[str]) -> InputError:
    return InputError(f"{path} is not a saved robustpca model, or it is damaged")


def _array(archive: zipfile.ZipFile, name: str) -> Array:
    # Reading the member whole checks its CRC before its header is believed.
    member = BytesIO(archive.read(name))
    npy.read_magic(member)
    shape, _, dtype = npy.read_array_header_1_0(member)
    if prod(shape) * dtype.itemsize > archive.getinfo(name).file_size:
        raise ValueError("larger than its member")
    member.seek(0)
    return npy.read_array(member, allow_pickle=False)
