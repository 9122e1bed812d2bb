"""Figures for many implants together."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from needletrace.core.check import MEASURES_BY_ROLE, Check
from needletrace.core.implant import Implant
from needletrace.core.verdicts import VERDICTS, NeedleVerdict


def pool_implants(implants: Sequence[Implant]) -> dict[str, Any]:
    needles = [needle for implant in implants for needle in implant.needles]
    return {
        "implants": len(implants),
        "found": len(needles),
        "flags": dict(Counter(flag for needle in needles for flag in needle.flags)),
        "tip_r95_mm": _spread(needle.tip_r95_mm for needle in needles),
        "planned": _pool_needles([e for implant in implants for e in implant.verdicts.needles]),
    }


def pool_checks(checks: Sequence[Check]) -> dict[str, Any]:
    """Structures are pooled by name, whatever its case."""
    changes: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for dose in (check.dose for check in checks if check.dose):
        for name, each in dose.structures.items():
            for key in MEASURES_BY_ROLE[each.role]:
                planned, found = each.planned[key], each.found[key]
                if planned is not None and found is not None:
                    changes[name.casefold()][key].append(found - planned)
    return {
        "implants": len(checks),
        "verdicts": {name: sum(check.verdict == name for check in checks) for name in VERDICTS},
        "with_dose": sum(check.dose is not None for check in checks),
        "unplanned": sum(len(check.unplanned) for check in checks),
        "needles": _pool_needles([each for check in checks for each in check.needles]),
        "dose_change": {
            name: {key: _spread(values) for key, values in measures.items()}
            for name, measures in changes.items()
        },
    }


def _pool_needles(needles: Sequence[NeedleVerdict]) -> dict[str, Any]:
    return {
        "count": len(needles),
        **{name: sum(each.verdict == name for each in needles) for name in VERDICTS},
        "not_found": sum(each.shaft_max_mm is None for each in needles),
        "shaft_max_mm": _spread(each.shaft_max_mm for each in needles),
        # A tip past the scan gives only a bound, which is no measurement to average.
        "depth_mm": _spread(each.depth_mm for each in needles if each.is_depth_known),
    }


def _spread(values: Iterable[float | None]) -> dict[str, float] | None:
    known = np.array([value for value in values if value is not None])
    if not len(known):
        return None
    names = "min", "p5", "median", "p95", "max"
    figures = {
        "mean": known.mean(),
        **dict(zip(names, np.percentile(known, [0, 5, 50, 95, 100]), strict=True)),
    }
    figures |= {"sd": known.std(ddof=1)} if len(known) > 1 else {}
    return {"count": len(known), **{name: round(float(at), 2) for name, at in figures.items()}}
