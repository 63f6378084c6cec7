import pytest

from hardwon import Settings
from hardwon.core.errors import UsageError


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_variable_outranks_the_file(tmp_path, monkeypatch, encoding):
    (tmp_path / "config.toml").write_text("budget = 300\r\nthreshold = 0.8\r\n", encoding=encoding, newline="")
    monkeypatch.setenv("HARDWON_BUDGET", "200")
    settings = Settings.load(tmp_path)
    assert (settings.budget, settings.threshold) == (200, 0.8)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("budget = 'lots'", "budget in .* must be a whole number"),
        ("bugdet = 3", "no setting bugdet"),
        ("threshold = 7", "from 0 to 1"),
        ("budget =", "Cannot read the settings"),
    ],
)
def test_a_wrong_setting_is_named(tmp_path, text, cause):
    (tmp_path / "config.toml").write_text(text)
    with pytest.raises(UsageError, match=cause):
        Settings.load(tmp_path)
