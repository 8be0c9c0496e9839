"""The thresholds of the numerical checks. Rounding alone stays inside them on the default sweep."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Limits:
    pcc: float
    gain_error: float
    relative_error: float

    @property
    def worst_tile_error(self) -> float:
        return 2 * self.relative_error


def limits_of(weights: str) -> Limits:
    if weights == "bfp4":
        return Limits(pcc=0.98, gain_error=0.05, relative_error=0.2)
    return Limits(pcc=0.998, gain_error=0.05, relative_error=0.06)
