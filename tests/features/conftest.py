import pytest

from fake_backbone import install_fake_backbone


@pytest.fixture
def backbone_calls(monkeypatch):
    return install_fake_backbone(monkeypatch)
