"""The prompting and merging around SAM, with a fake that knows each region."""

from types import SimpleNamespace

import cv2
import numpy as np

from gfdl.animation.mask_refinement import compute_exact_mask

SIZE = 112


def make_box_mask(top, bottom, left, right):
    mask = np.zeros((SIZE, SIZE), bool)
    mask[top:bottom, left:right] = True
    return mask


class FakeSegmenter:
    """Proposes the whole image, and each of `regions` that contains a prompted point."""

    def __init__(self, regions):
        self._regions = [*regions, np.ones((SIZE, SIZE), bool)]

    def propose_at_points(self, points):
        return [
            SimpleNamespace(logits=np.where(region, 5, -5).astype(np.float32), quality=0.9)
            for column, row in (SIZE * points).astype(int)
            for region in self._regions
            if region[row, column]
        ]

    def propose_in_box(self, box):
        return []


def test_exact_mask_has_every_object_whole_and_no_shadow():
    objects = [make_box_mask(20, 60, left, left + 24) for left in (8, 44, 80)]
    true_mask = np.any(objects, axis=0)
    shadow = make_box_mask(60, 68, 8, 32)
    highlight = make_box_mask(26, 40, 50, 62)
    rough_mask = (true_mask | shadow) & ~highlight
    coverage = (true_mask | shadow).astype(np.float32)
    scores = cv2.resize(coverage, (28, 28), interpolation=cv2.INTER_AREA)

    mask = compute_exact_mask(FakeSegmenter(objects), scores, rough_mask)
    np.testing.assert_array_equal(mask, true_mask)
