"""Differentiable color statistics of images of shape (n_images, 3, size, size), in [0, 1]."""

import torch
from torch.nn import functional

# From linear sRGB to XYZ, with each row divided by the D65 white point.
_XYZ_FROM_RGB = torch.tensor(
    [[0.4339, 0.3762, 0.1899], [0.2127, 0.7152, 0.0721], [0.0178, 0.1095, 0.8727]]
)
# The first center, the last center and the number of bins along L*, a* and b*.
_BIN_RANGES = ((5, 95, 5), (-40, 60, 11), (-20, 80, 7))
_BIN_PRIOR_COUNT = 0.5  # Pixels. It keeps a bin with hardly any pixels from counting as object.


class ColorBins:
    """The trilinear assignment of each pixel to the bins of a CIELAB histogram."""

    def __init__(self, images: torch.Tensor) -> None:
        channels = convert_to_lab(images).flatten(2).unbind(1)
        lightness, green_red, blue_yellow = map(_assign_bins, channels, _BIN_RANGES, strict=True)
        # Kept as two factors: their product would have 385 values per pixel.
        self._row_weights = (lightness[..., None] * green_red[..., None, :]).flatten(2)
        self._column_weights = blue_yellow

    def compute_histogram(self, weights: torch.Tensor) -> torch.Tensor:
        """Sum pixel `weights` (n_images, size, size) into bins, shape (n_images, 55, 7)."""
        weighted_columns = self._column_weights * weights.flatten(1)[..., None]
        return self._row_weights.mT @ weighted_columns

    def compute_object_probability(self, prior: torch.Tensor, region: torch.Tensor) -> torch.Tensor:
        """Return, for each pixel, the mean of `prior` over the pixels of its color in `region`.

        Both are weights of shape (n_images, size, size). The result is scaled to a peak of 1. A
        color that also occurs around the object is probably background at its edge too.
        """
        counts = self.compute_histogram(region)
        bin_means = self.compute_histogram(prior) / (counts + _BIN_PRIOR_COUNT)
        pixel_means = ((self._row_weights @ bin_means) * self._column_weights).sum(-1)
        peaks = pixel_means.amax(1, keepdim=True).clamp(min=1e-6)
        return (pixel_means / peaks).view_as(prior)


def convert_to_lab(images: torch.Tensor) -> torch.Tensor:
    """Convert sRGB `images` to CIELAB, with L* in [0, 100]."""
    decoded = ((images.clamp(min=0.04045) + 0.055) / 1.055) ** 2.4
    linear = torch.where(images > 0.04045, decoded, images / 12.92)
    xyz = torch.einsum("ij,njhw->nihw", _XYZ_FROM_RGB.to(images), linear)
    cube_roots = xyz.clamp(min=0.008856) ** (1 / 3)
    x, y, z = torch.where(xyz > 0.008856, cube_roots, 7.787 * xyz + 16 / 116).unbind(1)
    return torch.stack([116 * y - 16, 500 * (x - y), 200 * (y - z)], dim=1)


def resize_grids(grids: torch.Tensor, size: int) -> torch.Tensor:
    """Resize `grids` (n_grids, height, width) to `size`: by area down, bilinearly up."""
    mode = "area" if grids.shape[-1] >= size else "bilinear"
    return functional.interpolate(grids[:, None], (size, size), mode=mode)[:, 0]


def _assign_bins(values: torch.Tensor, bin_range: tuple[int, int, int]) -> torch.Tensor:
    first, last, count = bin_range
    positions = (values.clamp(first, last) - first) * (count - 1) / (last - first)
    indices = torch.arange(count, device=values.device)
    return (1 - (positions[..., None] - indices).abs()).clamp(min=0)
