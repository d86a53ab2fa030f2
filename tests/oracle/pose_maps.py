"""Records OpenPose's augmentation, targets and decoding, done step by step at full size with OpenCV and SciPy."""
import collections
import pathlib

import cv2
import numpy as np
from safetensors.numpy import save_file
from scipy.ndimage import gaussian_filter

LIMBS = list(zip([1, 8, 9, 1, 11, 12, 1, 2, 3, 2, 1, 5, 6, 5, 1, 0, 0, 14, 15],
                 [8, 9, 10, 11, 12, 13, 2, 3, 4, 16, 5, 6, 7, 17, 0, 14, 15, 16, 17]))
TANGLE = [(i % 5, (i + 1 + i // 5) % 5) for i in range(19)]  # only loops let three people hold one connection
MIRROR = [0, 1, 5, 6, 7, 2, 3, 4, 11, 12, 13, 8, 9, 10, 15, 14, 17, 16]
random = np.random.default_rng(1)
actions = collections.Counter()


def planes(x):
    return x.transpose(2, 0, 1)


def people(count, width, height):
    joints = random.uniform((0, 0, 1), (width, height, 1), (count, 18, 3))
    return joints * (random.random((count, 18, 1)) < 0.8)


def operations():
    x = random.integers(0, 256, (13, 37, 3), np.uint8)
    x[0, :4] = [[0, 0, 0], [255, 255, 255], [9, 9, 9], [255, 0, 1]]
    matrix = np.array([[29, 9, -110], [-7, 35, 5]]) / 32  # OpenCV rounds positions to these fractions

    def warp(**border):
        return planes(cv2.warpAffine(x, matrix, (45, 18), flags=cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP, **border))

    def shift(*by):
        hsv = cv2.cvtColor(x, cv2.COLOR_RGB2HSV).astype(int) + by
        hsv[..., 0] %= 180
        return planes(cv2.cvtColor(hsv.clip(0, 255).astype(np.uint8), cv2.COLOR_HSV2RGB))

    return {"noise": planes(x), "matrix": matrix, "filled": warp(borderValue=(10, 128, 250)),
            "edged": warp(borderMode=cv2.BORDER_REPLICATE), "raised": shift(10, 40, 30), "lowered": shift(-7, -40, -30),
            "dilated4": planes(cv2.dilate(x, np.ones((4, 4)))), "dilated5": planes(cv2.dilate(x, np.ones((5, 5))))}


def variant(picture, mask, joints, scale, angle, shift, flip, side=40):
    old = np.array(picture.shape[1::-1])
    w, h = size = np.round(old * scale).astype(int)
    picture, mask = cv2.resize(picture, size), cv2.resize(mask, size)
    cos, sin = np.cos(angle), np.sin(angle)
    canvas = np.array([w * abs(cos) + h * abs(sin), w * abs(sin) + h * abs(cos)])
    turn = np.array([[cos, sin], [-sin, cos]])
    matrix = np.c_[turn, canvas / 2 - turn @ size / 2]
    canvas = (canvas + 0.5).astype(int)
    picture = cv2.warpAffine(picture, matrix, canvas, flags=cv2.INTER_CUBIC, borderValue=(128,) * 3)
    mask = cv2.warpAffine(mask * 255, matrix, canvas) > 0
    points = (joints[..., :2] * size / old) @ turn.T + matrix[:, 2]
    chosen = points[1][joints[1, :, 2] > 0]
    corner = ((chosen.min(0) + chosen.max(0)) / 2 + shift + 0.5).astype(int) - (side // 2 - 1)
    window = tuple(slice(first + side, first + 2 * side) for first in corner[::-1])
    picture = np.pad(picture, ((side, side), (side, side), (0, 0)), constant_values=127)[window]
    mask, joints = np.pad(mask, side)[window], np.dstack([points - corner, joints[..., 2]])
    if flip:
        picture, mask, joints = picture[:, ::-1], mask[:, ::-1], joints[:, MIRROR] * (-1, 1, 1) + (side - 1, 0, 0)
    return {"picture": planes(picture), "mask": mask.astype(np.uint8), "joints": joints}


def augmentation():
    y, x = np.mgrid[:41, :54]
    picture = np.dstack([np.sin(x / 3), np.sin(y / 3), np.sin((x + y) / 4)])
    picture = (128 + 120 * picture * (np.sin(np.pi * x / 53) * np.sin(np.pi * y / 40))[..., None]).astype(np.uint8)
    mask, joints = ((x > 24) & (y < 22)).astype(np.uint8), people(2, 54, 41)
    cases = {"picture": planes(picture), "mask": mask, "joints": joints}
    for name, choices in ("large", (1.4, 0.4, (7.3, -9.1), False)), ("small", (0.7, -0.3, (-4.2, 3.4), True)):
        cases |= {f"{name}_{key}": value for key, value in variant(picture, mask, joints, *choices).items()}
    return cases


def targets(width=56, height=40):
    joints = people(4, width + 20, height + 20) - (10, 10, 0)
    joints[0, 1] = joints[0, 8] = (20, 20, 1)
    q = np.dstack(np.meshgrid(np.arange(3.5, width, 8), np.arange(3.5, height, 8)))
    peaks = np.exp(-((q - joints[:, :, None, None, :2]) ** 2).sum(-1) / 98) * joints[:, :, None, None, 2]
    fields = np.zeros((19, *q.shape))
    for field, ends in zip(fields, LIMBS):
        count = np.zeros(q.shape[:2])
        for a, b in joints[:, ends]:
            length = np.linalg.norm(b - a)
            if a[2] and b[2] and length:
                u = (b - a)[:2] / length
                along, aside = (q - a[:2]) @ u, (q - a[:2]) @ (-u[1], u[0])
                covered = (along >= 0) & (along <= length) & (abs(aside) <= 8)
                field[covered] += u
                count += covered
        field /= np.maximum(count, 1)[..., None]
    mask = np.zeros((height, width), np.uint8)
    mask[11, 19] = mask[36, 43] = 1
    weight = 1 - cv2.resize(cv2.dilate(mask, np.ones((16, 16))).astype(np.float32), q.shape[1::-1])
    return {"target_joints": joints, "target_mask": mask, "weight": weight[None],
            "heatmaps": np.r_[peaks.max(0), 1 - peaks.max((0, 1))[None]].astype(np.float32),
            "affinities": fields.transpose(0, 3, 1, 2).reshape(38, *q.shape[:2]).astype(np.float32)}


def find_peaks(heatmap):
    p = np.pad(gaussian_filter(heatmap, 2.5), 1)
    middle = p[1:-1, 1:-1]
    around = np.max([p[:-2, 1:-1], p[2:, 1:-1], p[1:-1, :-2], p[1:-1, 2:]], 0)
    return [(x, y, middle[y, x]) for y, x in zip(*np.nonzero((middle > 0.05) & (middle > around)))]


def connections(field, starts, ends):
    candidates, kept = [], []
    for a in starts:
        for b in ends:
            step = np.subtract(b, a)[:2]
            if length := np.linalg.norm(step):
                x, y = np.linspace(a[:2], b[:2], 10).round().astype(int).T
                products = step / length @ field[:, y, x]
                score = products.mean() + min(field.shape[2] / length - 1, 0)
                if (products > 0.05).sum() > 8 and score > 0:
                    candidates.append((a, b, score))
    for a, b, score in sorted(candidates, key=lambda candidate: -candidate[2]):
        if all(a != other[0] and b != other[1] for other in kept):
            kept.append((a, b, score))
    return kept


def assign(persons, limb, start, end, a, b, score):
    found = [p for p in persons if p.get(start) == a or p.get(end) == b]
    if not found and limb not in (9, 13):
        persons.append({start: a, end: b, "score": a[2] + b[2] + score})
    elif len(found) == 1 and found[0].get(end) != b:
        actions["overwrite" if end in found[0] else "extend"] += 1
        found[0] |= {end: b, "score": found[0]["score"] + b[2] + score}
    elif len(found) == 2 and found[0].keys() & found[1].keys() == {"score"}:
        actions["merge"] += 1
        persons.remove(found[1])
        found[0] |= found[1] | {"score": found[0]["score"] + found[1]["score"] + score}
    elif len(found) == 2:
        actions["overlap"] += 1
        for p in found:
            for joint, peak in [slot for slot in ((start, a), (end, b)) if slot[0] not in p][:1]:
                p |= {joint: peak, "score": p["score"] + peak[2] + score}
    elif len(found) > 2:
        actions["skip"] += 1


def decode(outputs, size, limbs=LIMBS):
    """Each output is bytes: 38 affinities and 19 heatmaps, with 0 at 100 and 1 at 255."""
    maps = np.mean([[cv2.resize((plane - 100.0) / 155, size) for plane in output] for output in outputs], 0)
    peaks, persons = [find_peaks(heatmap) for heatmap in maps[38:56]], []
    for limb, (start, end) in enumerate(limbs):
        for connection in connections(maps[2 * limb:2 * limb + 2], peaks[start], peaks[end]):
            assign(persons, limb, start, end, *connection)
    return np.array([[p["score"], *np.ravel([(*p[j][:2], 2) if j in p else (0, 0, 0) for j in range(18)])]
                     for p in persons if len(p) - 1 >= 3 and p["score"] / (len(p) - 1) >= 0.2])


def decoding():
    whole, half = (random.integers(0, 256, (57, *cells), np.uint8) for cells in ((14, 8), (7, 5)))
    cases = {"whole": whole, "half": half, "people": decode([whole], (64, 112)),
             "people_of_both": decode([whole, half], (64, 112)), "tangled": decode([whole], (64, 112), TANGLE)}
    assert len(actions) == 5, f"the cases must take every branch of grouping: {actions}"
    return cases


if __name__ == "__main__":
    tensors = operations() | augmentation() | targets() | decoding()
    save_file({name: np.ascontiguousarray(value) for name, value in tensors.items()},
              pathlib.Path(__file__).with_suffix(".safetensors"))
