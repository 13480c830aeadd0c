import pytest

from video2text.models.configs import Recipe


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"dropout": 2}, r"dropout must be in \[0, 0.95\], got 2"),
        ({"epochs": 1.5}, "epochs must be of type int, got 1.5"),
        ({"select": "best"}, "select must be one of loss, cider, last, got 'best'"),
        ({"min_tokens": 12}, "min_tokens must be at most max_tokens=10, got 12"),
        ({"architecture": "transformer", "heads": 5}, "units must be a multiple of heads=5, got 512"),
        ({"epoch": 1}, "unknown setting epoch"),
    ],
)
def test_override_names_parameter_bound_and_value(settings, message):
    with pytest.raises(ValueError, match=message):
        Recipe().override(settings)


def test_override_sends_each_setting_to_its_config():
    recipe = Recipe().override({"units": 8, "epochs": 2, "beam": 3})
    assert (recipe.model.units, recipe.training.epochs, recipe.decoding.beam) == (8, 2, 3)
    assert len(recipe.to_settings()) == sum(len(vars(config)) for config in recipe)
