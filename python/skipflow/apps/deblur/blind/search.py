"""A coarse-to-fine beam search for the kernel.

The alternating fit converges only if its array is not much larger than the blur, whose size is
unknown. So each level of the pyramid proposes new kernels, which compete on their evidence with the
best kernels of the coarser levels.
"""

import math
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from skipflow.apps.deblur.blind.evidence import Evidence, EvidenceModel
from skipflow.apps.deblur.blind.kernel_fit import improve_kernel
from skipflow.apps.deblur.blind.kernel_shape import compute_extent, resample_kernel, scale_kernel
from skipflow.apps.deblur.blind.light_trails import LightTrails
from skipflow.apps.deblur.blind.linear_motion import find_linear_kernel
from skipflow.apps.deblur.blind.pyramid import SCALE_RATIO, Pyramid

# The sizes of a new kernel's array and of its window, on successive levels.
_NEW_KERNEL_SIZES, _NEW_WINDOW_SIZES = (5, 7, 11, 15, 21), (112, 128, 160, 176, 208)
_FIT_WINDOW_SIZE, _EVIDENCE_WINDOW_SIZE = 352, 416
_MIN_WINDOW_RATIO = 4  # size of a fit's window / size of the kernel's array
_NEW_ITERATION_COUNT, _ITERATION_COUNT = 5, 4  # on each level
_BEAM_WIDTH = 2
# Extents in pixels of a level. Above the last, a kernel is only enlarged for the finer levels.
_MIN_DIRECT_EXTENT, _MAX_BEAM_EXTENT, _MAX_FIT_EXTENT = 8, 40, 170
_GROWTH_RATIO, _GROWTH_MARGIN = 1.2, 6  # of an enlarged kernel's array, beyond its extent
_DECISIVE_SCORE, _DECISIVE_EXTENT = 35, 28  # a better and larger kernel ends the search
_TRAIL_BONUS = 15  # recurring trails are evidence that the pyramid's image does not contain


class Method(Enum):
    """How a kernel was obtained. The methods fail on different images."""

    EDGE_FIT = auto()  # `improve_kernel` with `edges_only`
    GRADIENT_FIT = auto()
    LINE = auto()
    TRAIL = auto()
    ENLARGEMENT = auto()


class Candidate(NamedTuple):
    """A kernel at the resolution of one level."""

    kernel: np.ndarray
    pyramid: Pyramid
    level: int
    method: Method
    evidence: Evidence
    score: float  # by which candidates are ranked


class KernelSearch:
    """The search in one image.

    Args:
        pyramids: The image, with each gamma that it may have, in increasing order.
        trails: Its light trails, which were read with the last gamma.
        max_size: The maximum size of a kernel, in pixels.
    """

    def __init__(self, pyramids: Sequence[Pyramid], trails: LightTrails, max_size: float) -> None:
        self._pyramids, self._trails, self._max_size = pyramids, trails, max_size
        self._models: dict[tuple[Pyramid, int], EvidenceModel] = {}

    def find_best_candidate(self) -> Candidate:
        """Return the candidate with the highest score on any level."""
        top_level = round(math.log(self._max_size / _NEW_KERNEL_SIZES[-1], SCALE_RATIO))
        pyramids, beam, winners = self._pyramids, list[Candidate](), []
        for level in range(max(0, top_level), -1, -1):
            candidates = [self._refine_candidate(parent, parent.method) for parent in beam]
            for pyramid in pyramids:
                candidates.append(self._fit_new_candidate(pyramid, level))
                candidates += self._iter_direct_candidates(pyramid, level, _MAX_BEAM_EXTENT)
            candidates.sort(key=lambda candidate: -candidate.score)
            winners.append(candidates[0])
            best = max(winners, key=lambda candidate: candidate.score)
            beam = [item for item in candidates if compute_extent(item.kernel) <= _MAX_BEAM_EXTENT]
            del beam[_BEAM_WIDTH:]
            if best.score > _DECISIVE_SCORE:
                pyramids = [best.pyramid]
                extent = compute_extent(best.kernel) * SCALE_RATIO ** (best.level - level)
                if extent > _DECISIVE_EXTENT:
                    break
        return best

    def refine_to_full_resolution(self, best: Candidate) -> np.ndarray:
        """Return the kernel of `best` on level 0.

        On a level where noise dominates, a kernel that has collapsed to a point has the highest
        score. So each refined kernel is also scored on the level of `best`.
        """

        def compute_total_score(candidate: Candidate) -> float:
            kernel = scale_kernel(candidate.kernel, SCALE_RATIO ** (candidate.level - best.level))
            reduced = self._create_candidate(kernel, best.pyramid, best.level, candidate.method)
            return candidate.score + reduced.score

        current, pyramid = best, best.pyramid
        for level in range(best.level - 1, -1, -1):
            kernel = self._enlarge_kernel(current)
            if (extent := compute_extent(kernel)) > _MAX_FIT_EXTENT:
                return scale_kernel(current.kernel, SCALE_RATIO**current.level)
            candidates = [
                self._create_candidate(kernel, pyramid, level, Method.ENLARGEMENT),
                self._refine_candidate(current, Method.EDGE_FIT),
                self._refine_candidate(current, Method.GRADIENT_FIT),
                *self._iter_direct_candidates(pyramid, level, _GROWTH_RATIO * extent),
            ]
            current = max(candidates, key=compute_total_score)
        return current.kernel

    def _iter_direct_candidates(
        self, pyramid: Pyramid, level: int, max_extent: float
    ) -> Iterator[Candidate]:
        """Yield the kernels that need no fit: a line, and light trails."""
        max_length = max(_MIN_DIRECT_EXTENT, min(max_extent, self._get_max_size(level)))
        line = find_linear_kernel(self._get_model(pyramid, level).compute_cepstrum(), max_length)
        yield self._create_candidate(line, pyramid, level, Method.LINE)
        zoom = self._trails.zoom / SCALE_RATIO**level
        for trail in self._trails.kernels if pyramid is self._pyramids[-1] else []:
            if _MIN_DIRECT_EXTENT <= compute_extent(trail) * zoom <= max_extent:
                kernel = scale_kernel(trail, zoom)
                yield self._create_candidate(kernel, pyramid, level, Method.TRAIL)

    def _fit_new_candidate(self, pyramid: Pyramid, level: int) -> Candidate:
        """Fit a kernel from a point on a coarser level, with a method that alternates by level."""
        edges_only = (level + self._pyramids.index(pyramid)) % 2 == 0
        kernel = np.outer([1.0, 4, 1], [1, 4, 1])
        sizes = [size for size in _NEW_KERNEL_SIZES if size <= _GROWTH_RATIO * self._max_size]
        for index, size in enumerate(sizes):
            window = pyramid.select_window(level + len(sizes) - 1 - index, _NEW_WINDOW_SIZES[index])
            kernel = resample_kernel(kernel, size, SCALE_RATIO if index else 1)
            kernel = improve_kernel(kernel, window, edges_only, _NEW_ITERATION_COUNT)
        method = Method.EDGE_FIT if edges_only else Method.GRADIENT_FIT
        return self._create_candidate(kernel, pyramid, level, method)

    def _refine_candidate(self, parent: Candidate, method: Method) -> Candidate:
        """Fit the kernel of `parent` on the next finer level. The default is a gradient fit."""
        kernel, level = self._enlarge_kernel(parent), parent.level - 1
        size = max(_FIT_WINDOW_SIZE, _MIN_WINDOW_RATIO * len(kernel))
        window, edges_only = parent.pyramid.select_window(level, size), method is Method.EDGE_FIT
        kernel = improve_kernel(kernel, window, edges_only, _ITERATION_COUNT)
        method = Method.EDGE_FIT if edges_only else Method.GRADIENT_FIT
        return self._create_candidate(kernel, parent.pyramid, level, method)

    def _enlarge_kernel(self, parent: Candidate) -> np.ndarray:
        """Return the kernel of `parent` on the next finer level, with a margin for growth."""
        extent = compute_extent(parent.kernel) * SCALE_RATIO
        size = min(_GROWTH_RATIO * extent + _GROWTH_MARGIN, self._get_max_size(parent.level - 1))
        return resample_kernel(parent.kernel, int(max(size, extent)) | 1, SCALE_RATIO)

    def _create_candidate(
        self, kernel: np.ndarray, pyramid: Pyramid, level: int, method: Method
    ) -> Candidate:
        evidence = self._get_model(pyramid, level).compute_evidence(kernel)
        score = evidence.total
        if method is Method.TRAIL:  # the sharp borders of clipped lights distort the phase's terms
            score = max(score, evidence.magnitude) + _TRAIL_BONUS
        return Candidate(kernel, pyramid, level, method, evidence, score)

    def _get_max_size(self, level: int) -> float:
        return self._max_size / SCALE_RATIO**level

    def _get_model(self, pyramid: Pyramid, level: int) -> EvidenceModel:
        if (pyramid, level) not in self._models:
            window = pyramid.select_window(level, _EVIDENCE_WINDOW_SIZE)
            self._models[pyramid, level] = EvidenceModel(window)
        return self._models[pyramid, level]
