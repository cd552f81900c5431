"""The Python examples of docs/reference.md run as written, in order, in one namespace."""

import re
import shutil
from pathlib import Path

import av

import gfdl

REFERENCE_PATH = Path(__file__).parents[1] / "docs" / "reference.md"


def compile_python_examples(markdown_path):
    """Return a code object for each Python block, with the line numbers of `markdown_path`."""
    markdown = markdown_path.read_text(encoding="utf-8")
    examples = []
    for match in re.finditer(r"^```python\n(.*?)^```", markdown, re.DOTALL | re.MULTILINE):
        padding = "\n" * markdown.count("\n", 0, match.start(1))
        examples.append(compile(padding + match[1], markdown_path, "exec"))
    return examples


def test_the_reference_examples_run_on_bananas(real, data, home, tmp_path, monkeypatch):
    photos, _ = real("bananas", cache_to=home)
    (tmp_path / "bananas").symlink_to(data / "bananas")
    (tmp_path / "tomorrow").mkdir()
    for path in photos.table.path[:3]:
        shutil.copy(data / "bananas" / path, tmp_path / "tomorrow")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("gfdl.animation.feature_inversion.STEP_COUNT", 2)

    namespace = {}
    for example in compile_python_examples(REFERENCE_PATH):
        exec(example, namespace)

    assert gfdl.open_run("bananas.gfdl").chain == namespace["run"].chain
    with av.open("ripening.mp4") as video:
        assert video.streams.video[0].frames > 1
    assert namespace["X"].shape == (len(photos.table), 2304)
    assert list(namespace["model"].classes_) == sorted(photos.states)
