"""A photo from outside the collection, with its features and the user's edits of its mask."""

from dataclasses import dataclass
from io import BytesIO

import numpy as np
from PIL import Image

from gfdl.errors import UserError
from gfdl.features.backbones import BACKBONES
from gfdl.io.images import decode_image, shrink_image
from gfdl.runs.predictor import BACKBONE_REQUIRED_MESSAGE, Predictor


@dataclass(eq=False)
class ExternalPhoto:
    """A photo from outside the collection, with `features` of shape (n_features,).

    Attributes:
        mask: The user's mask, like `SegmentedImage.mask`, or None if it is unedited.
        previous: This photo before the last edit of `mask`.
    """

    name: str
    image: Image.Image
    features: np.ndarray
    mask: np.ndarray | None = None
    previous: ExternalPhoto | None = None

    @classmethod
    def from_bytes(cls, name: str, data: bytes, predictor: Predictor, size: int) -> ExternalPhoto:
        """Decode `data` within `size` pixels and embed it for `predictor`. Errors quote `name`."""
        if predictor.backbone not in BACKBONES:
            raise UserError(BACKBONE_REQUIRED_MESSAGE)
        try:
            display_image = shrink_image(decode_image(BytesIO(data), min_size=size), size)
            # Decoded like a collection's photos, because texture features depend on the resampling.
            input_image = decode_image(BytesIO(data), min_size=BACKBONES[predictor.backbone].size)
        except UserError as error:
            raise UserError(f"{name}: {error}") from error
        return cls(name, display_image, predictor.embed_images([input_image])[0])

    @classmethod
    def from_image(
        cls, name: str, image: Image.Image, predictor: Predictor, size: int
    ) -> ExternalPhoto:
        """Return the photo `name`: `image` embedded for `predictor`, shrunk to `size` pixels."""
        return cls(name, shrink_image(image, size), predictor.embed_images([image])[0])

    def edit_mask(
        self, predictor: Predictor, point: tuple[float, float], is_exclusive: bool = False
    ) -> ExternalPhoto:
        """Return a copy in which the part at `point` is added to the mask, or removed from it.

        `point` is (x, y), in fractions of the sides. If `is_exclusive`, only that part remains.
        If `predictor` has an object model, the copy's features describe the new mask.
        """
        from gfdl.animation.segmentation import edit_mask  # Imports torch.

        mask = edit_mask(self.image, predictor, self.mask, point, is_exclusive)
        features = self.features
        if predictor.object_model:
            features = predictor.embed_images([self.image], mask)[0]
        return ExternalPhoto(self.name, self.image, features, mask, previous=self)

    def predict_state(self, predictor: Predictor) -> str:
        """Return the state that `predictor` assigns to this photo."""
        return str(predictor.estimator.predict([self.features])[0])

    def is_ood(self, predictor: Predictor) -> bool:
        """Return whether this photo is out of distribution for `predictor`."""
        return bool(predictor.ood_detector.is_ood(self.features[None])[0])
