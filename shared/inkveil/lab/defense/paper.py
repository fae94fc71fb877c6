"""The figures in tables 1 to 3 of Yamashita and Iwana, in percent, for UNIPEN 1a, 1b and 1c."""

EPSILON = 0.2

_SETS = ("digits", "upper", "lower")
_ROWS = ("none", "rse", "noise", "median", "tta")
_DEFENSES = {
    "None": ((99.4, 97.3, 99.2, 99.3, 99.5), (98.4, 93.4, 98.3, 98.3, 98.5), (97.5, 94.5, 97.5, 97.6, 97.4)),
    "FGSM": ((69.5, 69.0, 69.8, 71.0, 72.9), (75.5, 72.7, 75.3, 76.2, 77.2), (65.2, 66.1, 64.9, 66.6, 70.5)),
    "BIM": ((44.5, 56.9, 44.9, 48.3, 53.8), (53.7, 58.7, 54.7, 58.0, 63.4), (39.4, 52.8, 40.6, 44.0, 52.6)),
    "PGD": ((43.7, 55.6, 44.6, 47.8, 53.9), (54.7, 60.1, 54.6, 58.9, 65.7), (40.4, 52.4, 41.5, 44.5, 54.3)),
    "Carlini-Wagner": (
        (0.38, 65.8, 51.0, 68.0, 85.6),
        (0.97, 56.8, 44.4, 70.4, 81.8),
        (1.62, 67.6, 49.6, 68.9, 86.2),
    ),
}
_LEFT_OUT = ("nothing", "jittering", "window slicing", "time warping", "window warping")
_ABLATION = {
    "None": ((99.5, 99.4, 99.5, 99.5, 99.5), (98.5, 98.1, 98.4, 98.2, 98.1), (97.4, 97.3, 97.4, 97.6, 97.6)),
    "Carlini-Wagner": (
        (85.6, 84.6, 80.0, 78.6, 76.4),
        (81.8, 81.3, 75.7, 74.5, 71.0),
        (86.2, 84.6, 80.7, 81.2, 78.4),
    ),
}


def figures(model: str) -> dict[tuple[str, str], float]:
    """By attack, and by defence or view left out. Empty for a model that the paper has no match for."""
    if model not in _SETS:
        return {}
    return {
        (attack, row): percent
        for rows, table in ((_ROWS, _DEFENSES), (_LEFT_OUT, _ABLATION))
        for attack, sets in table.items()
        for row, percent in zip(rows, sets[_SETS.index(model)], strict=True)
    }
