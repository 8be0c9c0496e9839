"""The generators. Each public module here defines `FAMILIES`, a tuple of `Family`."""

from __future__ import annotations

import importlib
import pkgutil

from shmoo.conformance.case import Family


def load(module: str) -> tuple[Family, ...]:
    families: tuple[Family, ...] = importlib.import_module(f"{__name__}.{module}").FAMILIES
    return families


def modules() -> list[str]:
    return sorted(found.name for found in pkgutil.iter_modules(__path__) if not found.name.startswith("_"))


def by_name() -> dict[str, Family]:
    return {family.name: family for module in modules() for family in load(module)}
