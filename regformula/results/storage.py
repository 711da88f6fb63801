"""Models as JSON files: what predictions and the summary need, no rows, and nothing that runs.

docs/saved-format.md describes the format. It follows the fields of ``Fit``, so a change to any of those, or to what
expressions learn, needs a new version and a migration.
"""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from regformula.errors import DataError, FormulaError, listing
from regformula.fitting.fit import Fit
from regformula.results import migrations
from regformula.results.consistency import check_loaded
from regformula.results.encoding import decode, encode

FORMAT, VERSION = "regformula", 3

FilePath = str | os.PathLike[str]


def write(path: FilePath, fit: Fit) -> None:
    """Write a model beside ``path`` and then move it into place, so that a failure leaves any old file whole."""
    model = {"labels": fit.design.labels} | encode(fit)
    header = {"format": FORMAT, "version": VERSION, "checksum": checksum(model)}
    lines = ",\n".join(f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in model.items())
    text = f'{json.dumps(header)[:-1]}, "model": {{\n{lines}\n}}}}\n'

    target = Path(path).expanduser().resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot save {path}: there is no folder {target.parent}.")
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("x", encoding="ascii") as file:
            if target.exists():
                shutil.copymode(target, draft)
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def read(path: FilePath, env: Mapping[str, Any]) -> Fit:
    """Read a model, or say what is wrong with the file."""
    try:
        document = json.loads(Path(path).expanduser().read_bytes())
    except (ValueError, RecursionError) as error:
        raise DataError(f"cannot load {path}: it is cut short or is not JSON ({error}).") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise DataError(f"cannot load {path}: it is JSON, but not a model that regformula saved.")
    if isinstance(version := document.get("version"), int) and version > VERSION:
        raise DataError(
            f"cannot load {path}: it has the newer format version {version}, and this release reads up to version "
            f"{VERSION}. Upgrade regformula."
        )
    model: Any = document.get("model")
    try:
        expected = migrations.checksum_1(model) if version == 1 else checksum(model)
    except (OverflowError, RecursionError):
        expected = ""
    if version not in range(1, VERSION + 1) or document.get("checksum") != expected:
        raise DataError(
            f"cannot load {path}: it was edited or damaged after saving, as its version or checksum does not match. "
            "Restore it, or fit and save the model again."
        )
    try:
        fit = _restore(migrations.upgraded(model, int(document["version"])))
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
        raise DataError(f"cannot load {path}: its model is malformed ({type(error).__name__}: {error}).") from None
    return replace(fit, design=replace(fit.design, env=_own_functions(fit, env, path)))


def checksum(model: Any) -> str:
    """Hash what the JSON means, so that a file outlives a tool that sorts its keys or writes 1 for 1.0."""
    as_floats = json.loads(json.dumps(model), parse_int=_unsigned_zero, parse_float=_unsigned_zero)
    return hashlib.sha256(json.dumps(as_floats, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def _unsigned_zero(number: str) -> float:
    return float(number) + 0.0


def _restore(model: dict[str, Any]) -> Fit:
    fit = decode(Fit, {key: value for key, value in model.items() if key != "labels"})
    if fit.design.labels != model["labels"]:
        raise ValueError("the coefficients do not match the terms")
    check_loaded(fit)
    return fit


def _own_functions(fit: Fit, env: Mapping[str, Any], path: FilePath) -> dict[str, Any]:
    names = fit.design.learnt.functions
    if absent := [name for name in names if not callable(env.get(name))]:
        entries = ", ".join(f"{name!r}: {name}" for name in absent)
        raise FormulaError(
            f"the model in {path} uses {listing(absent)} from env, and a saved model holds no code. "
            f"Load it with env={{{entries}}}."
        )
    return {name: env[name] for name in names}
