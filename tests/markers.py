"""Select which cases of an expensive parametrized test the default run includes."""

import pytest


def mark_exhaustive_except(values, *default_values):
    """Return parameters of which all but `default_values` have the `exhaustive` marker."""
    assert set(default_values) <= set(values)
    return [pytest.param(value, marks=() if value in default_values else pytest.mark.exhaustive) for value in values]
