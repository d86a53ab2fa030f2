"""The BSDS boundary benchmark in numpy, with scipy's dense assignment solver for the matching.

Records the tests' cases and their answers in edge_benchmark.safetensors, beside this script. `suppress` and `thin`
give the same pixels as Walstruzz/edge_eval_python's ports of Dollár's edgesNms and MATLAB's bwmorph.
"""
import pathlib

import numpy as np
from safetensors.numpy import save_file
from scipy import ndimage
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist


def triangle(plane, radius):
    taps = (radius + 1 - np.abs(np.arange(-radius, radius + 1))) / (radius + 1) ** 2
    return ndimage.correlate(plane, np.outer(taps, taps), mode="reflect")


def suppress(soft):
    height, width = soft.shape
    edges = triangle(soft.astype(np.float64), 1)
    dy, dx = np.gradient(triangle(edges, 4))
    (yy, xy), xx = np.gradient(dy), np.gradient(dx, axis=1)
    normal = np.arctan(yy * np.sign(-xy) / (xx + 1e-5)) % np.pi
    y, x = np.mgrid[:height, :width]
    kept = edges.copy()
    for side in -1, 1:
        places = (y + side * np.sin(normal)).clip(0, height - 1.001), (x + side * np.cos(normal)).clip(0, width - 1.001)
        kept[ndimage.map_coordinates(edges, places, order=1) > 1.01 * edges] = 0
    border = min(5, height // 2, width // 2)
    for place, size in (x, width), (y, height):
        kept *= np.minimum(np.minimum(place, size - 1 - place) / border, 1)
    return np.round(255 * kept).astype(np.uint8)


def thin(binary):
    around = [(0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1), (1, 0), (1, 1)]  # from the east, anticlockwise
    binary, (height, width) = binary.copy(), binary.shape
    while True:
        before = binary.sum()
        for turn in 0, 4:
            padded = np.pad(binary, 1)
            x = [padded[1 + dy:1 + dy + height, 1 + dx:1 + dx + width] for dy, dx in around] * 2
            crossings = sum(~x[i] & (x[i + 1] | x[i + 2]) for i in (0, 2, 4, 6))
            least = np.minimum(*(sum(x[i] | x[i + 1] for i in range(first, 8, 2)) for first in (0, 1)))
            shielded = (x[turn + 1] | x[turn + 2] | ~x[turn + 7]) & x[turn]
            binary &= ~((crossings == 1) & (least >= 2) & (least <= 3) & ~shielded)
        if binary.sum() == before:
            return binary


def matched(predicted, truth, reach):
    """Which predicted pixels have a partner: most pairs, then least distance, then first in reading order."""
    distances = cdist(np.argwhere(predicted), np.argwhere(truth))
    count, near = len(distances), distances <= reach
    costs = np.rint(100 * distances) * (count + 1) + np.arange(count)[:, None]
    rows, columns = linear_sum_assignment(np.where(near, costs - 1e11, 0))
    return rows[near[rows, columns]]


def count(values, truths, thresholds, max_distance):
    rows = []
    for k in range(1, thresholds + 1):
        predicted = thin(values >= k / (thresholds + 1))
        partners = np.concatenate([matched(predicted, t, max_distance * np.hypot(*t.shape)) for t in truths])
        rows.append([len(partners), truths.sum(), len(set(partners)), predicted.sum()])
    return np.array(rows, np.int64)


def rates(counts):
    return counts[..., 0] / np.maximum(counts[..., 1], 1), counts[..., 2] / np.maximum(counts[..., 3], 1)


def f_measure(recall, precision):
    return 2 * recall * precision / np.maximum(recall + precision, 1e-300)


def best_point(counts):
    steps = np.arange(len(counts))
    fine = np.linspace(0, steps[-1], 99 * steps[-1] + 1)
    recall, precision = (np.interp(fine, steps, rate) for rate in rates(counts))
    f = f_measure(recall, precision)
    return np.array([(fine + 1) / (len(counts) + 1), recall, precision, f])[:, f.argmax()]


def measures(counts):
    """The eight numbers of eval_bdry.txt, then R50."""
    recall, precision = rates(counts.sum(0))
    own = rates(sum(image[f_measure(*rates(image)).argmax()] for image in counts))
    recalls, first = np.unique(recall, return_index=True)
    ap = np.interp(np.arange(101) / 100, recalls, precision[first], left=0, right=0).sum() / 100
    precisions, first = np.unique(precision, return_index=True)
    r50 = np.interp(max(0.5, precisions[0]), precisions, recall[first], right=0)
    return np.array([*best_point(counts.sum(0)), *own, f_measure(*own), ap, r50])


def scene(random, height, width, annotators):
    """A soft map as bytes, and boundaries: the outlines of random blobs, which each annotator sees differently."""
    def field(blur):
        values = ndimage.gaussian_filter(random.normal(size=(height, width)), blur)
        return values / values.std()

    shapes = field(4)
    inside = [shapes + 0.3 * field(3) > 0 for _ in range(annotators)]
    truths = np.array([mask & ~ndimage.binary_erosion(mask, border_value=1) for mask in inside])
    soft = np.exp(-(2.5 * shapes) ** 2) * (0.7 + 0.15 * field(5)) + 0.17 * np.abs(field(1))
    return np.round(255 * soft.clip(0, 1)).astype(np.uint8), truths


def record():
    random, tensors = np.random.default_rng(5), {}
    for i, size in enumerate([(37, 70), (66, 23), (7, 9), (3, 8)], 1):
        soft = np.float32(np.sqrt(scene(random, *size, 1)[0] / 255))  # smoothed bytes would often lie on a rounding tie
        tensors |= {f"soft_{i}": soft, f"suppressed_{i}": suppress(soft)}

    speckles = [random.random(size) < share for size, share in [((24, 130), 0.65), ((20, 64), 0.9), ((1, 9), 0.7)]]
    for i, binary in enumerate([*speckles, tensors["soft_1"] > 0.4, np.ones((21, 65), bool)], 1):
        tensors |= {f"binary_{i}": binary.astype(np.uint8), f"thinned_{i}": thin(binary).astype(np.uint8)}

    scenes = [scene(random, *size) for size in [(40, 70, 3), (50, 33, 1), (30, 30, 5)]]
    scenes.append((random.integers(0, 256, (24, 28), np.uint8), random.random((2, 24, 28)) < 0.3))
    for i, (soft, truths) in enumerate(scenes, 1):
        tensors |= {f"map_{i}": soft, f"truth_{i}": truths.astype(np.uint8)}
    for name, max_distance in ("exact", 0), ("near", 0.03), ("far", 0.09), ("anywhere", 1):
        tensors[f"counts_{name}"] = np.array([count(soft / 255, truths, 19, max_distance) for soft, truths in scenes])
    counts = np.array([count(suppress(np.sqrt(soft / 255)) / 255, truths, 19, 0.02) for soft, truths in scenes[:3]])
    tensors |= {"counts_suppressed": counts, "measures": measures(counts),
                "best": np.array([best_point(image) for image in counts])}
    save_file(tensors, pathlib.Path(__file__).with_suffix(".safetensors"))


if __name__ == "__main__":
    record()
