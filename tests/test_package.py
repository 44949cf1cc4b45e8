import re
import subprocess
import sys
import tomllib

import pytest

import parevo as package
from parevo import demo
from parevo.config import Settings, load_settings
from parevo.verification.folders import DEFAULT
from tests.conftest import ROOT
from tests.support import parevo


def test_every_package_is_listed_for_the_wheel():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    folders = [path.parent.relative_to(ROOT) for top in ("engine", "exporters") for path in (ROOT / top).rglob("*.py")]
    found = {".".join(("parevo", *folder.parts)).replace(".engine", "") for folder in folders}
    assert set(listed) == found


def test_the_public_names():
    assert all(getattr(package, name).__name__ == name for name in package.__all__)
    assert not hasattr(package, "Nothing")


def test_the_shipped_adapters_stay_small():
    assert 0 < sum(path.stat().st_size for path in DEFAULT.rglob("*.safetensors")) <= 15_000_000


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "parevo", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "attack" in done.stdout
    assert not re.search(r"\| +(numpy|torch|onnxruntime|pydantic|tokenizers)$", done.stderr, re.MULTILINE)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["verify", "absent.jsonl"], "Cannot read absent.jsonl"),
        (["verify", demo.CLAIMS], "needs a corpus"),
        (["verify", demo.CORPUS, "--corpus", demo.CLAIMS], "swapped"),
        (["verify", demo.CLAIMS, "--corpus", demo.CORPUS, "--target", "nothing"], "The target 'nothing' is not"),
        (["attack", "--out", "run"], "Give a file of claims"),
        (["attack", demo.CORPUS, "--corpus", demo.CORPUS, "--out", "run"], "corpus.jsonl, line 1"),
        (["check", demo.CLAIMS], '"original" is missing'),
        (["export", "./absent"], "no model folder"),
    ],
)
def test_bad_input_exits_with_2_and_one_line(tmp_path, arguments, cause):
    done = parevo(*arguments, code=2, cwd=tmp_path)
    assert cause in done.stderr and done.stderr.count("\n") == 1
    assert not done.stdout and not list(tmp_path.iterdir())


def test_an_input_is_never_overwritten(tmp_path):
    (pairs := tmp_path / "pairs.jsonl").write_text('{"original": "a", "paraphrase": "b"}')
    assert "also an input" in parevo("check", pairs, "--out", pairs, code=2).stderr


def test_the_documented_settings_are_the_defaults():
    shown = re.search(r"```toml\n(.*?)```", (ROOT / "docs" / "settings.md").read_text(encoding="utf-8"), re.DOTALL)
    assert load_settings(None, tomllib.loads(shown[1])) == Settings()
