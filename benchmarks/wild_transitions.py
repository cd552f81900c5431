"""Repaint on cluttered web photos, to be judged by eye: python -m benchmarks.wild_transitions

It prints each film's last t and state, and writes a contact sheet per object to its GFDL_HOME.
"""

from collections.abc import Iterator

import numpy as np
from PIL import Image

import gfdl
from benchmarks.common import DATA_DIRECTORY
from gfdl.animation.encoding import Animation
from gfdl.api import TrainedRun
from gfdl.paths import get_storage_path

# The training collection, the source state and the target state, by object in `wild`.
CASES = {"banana": ("bananas", "underripe", "overripe"), "tomato": ("vegnet", "Unripe", "Ripe")}
# The tomatoes of `wild` resemble the bell peppers of `vegnet` more than its plum tomatoes.
_ANCHOR_OBJECTS = {"tomato": "4. Tomato"}
_TUNING_PHOTO_COUNT = 8  # The first of the shuffled photos, on which constants were chosen.
_START_COUNT = 10
_FRAME_SIZE = 320  # Pixels.


def iterate_animations(run: TrainedRun, object_name: str) -> Iterator[Animation]:
    """Yield Repaints by `run` of random unripe photos of `object_name`, a key of CASES."""
    _, source, target = CASES[object_name]
    like = _ANCHOR_OBJECTS.get(object_name)
    paths = sorted((DATA_DIRECTORY / "wild" / object_name / "unripe").iterdir())
    indices = np.random.default_rng(0).permutation(len(paths))
    for index in indices[_TUNING_PHOTO_COUNT:][:_START_COUNT]:
        with Image.open(paths[index]) as image:
            yield run.animate(image, source, target, view="repaint", size=_FRAME_SIZE, like=like)


def build_contact_strip(animation: Animation) -> np.ndarray:
    """Return the first, middle and last frames of `animation`, side by side."""
    frames = [animation.frames[index] for index in (0, len(animation.frames) // 2, -1)]
    return np.hstack([frame.resize((_FRAME_SIZE, _FRAME_SIZE)) for frame in frames])


def main() -> None:
    """Write the contact sheets, and print where each film ends."""
    for object_name, (collection_name, _, _) in CASES.items():
        run = gfdl.train(gfdl.load_collection(DATA_DIRECTORY / collection_name))
        strips = []
        for animation in iterate_animations(run, object_name):
            print(f"{object_name}: t = {animation.times[-1]:.2f}, {animation.states[-1]}")
            strips.append(build_contact_strip(animation))
        output_path = get_storage_path(f"repaint-wild-{object_name}.png")
        Image.fromarray(np.vstack(strips)).save(output_path)
        print(f"Wrote {output_path}")


if __name__ == "__main__":
    main()
