"""A detector's preprocessing and postprocessing, equivalent to Ultralytics' `predict`."""

from typing import NamedTuple

import cv2
import numpy as np

_PAD_VALUE, _NMS_IOU_THRESHOLD, _MAX_DETECTIONS = 114, 0.7, 300


class Detection(NamedTuple):
    """One detected object."""

    name: str  # of the class
    class_index: int
    confidence: float
    box: tuple[float, ...]  # left, top, right and bottom, in the image's pixels


class Letterbox:
    """Scales an image to fit the model's input frame, and centres it. Sizes are (height, width)."""

    def __init__(self, image_size: tuple[int, ...], frame_size: tuple[int, ...]) -> None:
        self._image_size, self._frame_size = image_size, frame_size
        self._scale = float(np.divide(frame_size, image_size).min())
        self._scaled_size = [max(1, round(extent * self._scale)) for extent in image_size]
        self._offset = np.subtract(frame_size, self._scaled_size) // 2

    def create_frame(self, pixels: np.ndarray) -> np.ndarray:
        """Convert uint8 [height, width, 3] to the model's size, as uint8 [3, height, width]."""
        (top, left), (height, width) = self._offset, self._scaled_size
        frame = np.full((*self._frame_size, 3), _PAD_VALUE, np.uint8)
        frame[top : top + height, left : left + width] = cv2.resize(pixels, (width, height))
        return frame.transpose(2, 0, 1)

    def map_to_image(self, corners: np.ndarray) -> np.ndarray:
        """Convert rows of left, top, right and bottom from frame to image coordinates."""
        points = (corners.reshape(-1, 2) - self._offset[::-1]) / self._scale
        return np.minimum(np.maximum(points, 0), self._image_size[::-1]).reshape(-1, 4)


def decode_detections(
    output: np.ndarray, letterbox: Letterbox, class_names: list[str], confidence: float
) -> list[Detection]:
    """Apply the confidence threshold and non-maximum suppression to the model's `output`.

    `output` has one column per anchor: the box's centre and size, then each class's score.
    """
    output = output[:, output[4:].max(axis=0) > confidence].astype(float)
    centres, sizes = output[:2].T, output[2:4].T
    classes, scores = output[4:].argmax(axis=0).tolist(), output[4:].max(axis=0).tolist()
    boxes = np.hstack([centres - sizes / 2, sizes]).tolist()
    kept = cv2.dnn.NMSBoxesBatched(boxes, scores, classes, 0, _NMS_IOU_THRESHOLD)[:_MAX_DETECTIONS]
    corners = letterbox.map_to_image(np.hstack([centres - sizes / 2, centres + sizes / 2])).tolist()
    return [Detection(class_names[classes[i]], classes[i], scores[i], (*corners[i],)) for i in kept]
