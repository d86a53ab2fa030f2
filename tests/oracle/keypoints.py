"""Generated COCO keypoint sets and regions, with pycocotools' scores and masks.

    keypoints.py              records the tests' cases in keypoints.json, beside this script
    keypoints.py FILE TIMES   records TIMES as many in FILE, for tests/lua/pose/coco_spec.lua with NNLUA_KEYPOINTS=FILE
"""
import contextlib
import copy
import io
import json
import pathlib
import random
import sys
import zlib

import numpy as np
from pycocotools import mask as rle
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

COCO_NAMES = ["nose"] + [f"{side}_{part}" for part in "eye ear shoulder elbow wrist hip knee ankle".split()
                         for side in ("left", "right")]
HEIGHT, WIDTH = 24, 31


def checksum(mask):
    return zlib.crc32(np.ascontiguousarray(mask, np.uint8).tobytes())


def region():
    form = random.choice(["polygons", "polygons", "list", "string"])
    if form == "polygons":
        digits = random.choice([0, 1, 2])
        return [[round(random.uniform(-8, WIDTH + 8), digits) for _ in range(2 * random.randint(3, 6))]
                for _ in range(random.randint(1, 2))]
    cuts = sorted(random.sample(range(HEIGHT * WIDTH), random.randint(1, 12)))
    runs = {"size": [HEIGHT, WIDTH], "counts": np.diff([0, *cuts, HEIGHT * WIDTH]).tolist()}
    return runs if form == "list" else {**runs, "counts": rle.frPyObjects(runs, HEIGHT, WIDTH)["counts"].decode()}


def index(truth):
    coco = COCO()
    coco.dataset = copy.deepcopy(truth)
    coco.createIndex()
    return coco


def ignore_mask(coco, image):
    seen, ignored = np.zeros((2, image["height"], image["width"]), bool)
    for person in coco.imgToAnns[image["id"]]:
        mask = coco.annToMask(person) > 0
        if person["iscrowd"]:
            ignored |= mask & ~seen
        elif person["num_keypoints"] < 5 or person["area"] <= 1024:
            ignored |= mask
        seen |= mask
    return ignored


def mask_case(images):
    truth = {"images": [{"id": i, "height": HEIGHT, "width": WIDTH} for i in range(images)], "annotations": [],
             "categories": [{"id": 1, "keypoints": list("abcde")}]}
    for image in range(images):
        for kind in random.sample(["valid", "crowd", *random.choices(["valid", "crowd", "small", "few"], k=2)], 4):
            labelled = {"crowd": 0, "few": 4}.get(kind, 5)
            truth["annotations"].append({
                "id": len(truth["annotations"]) + 1, "image_id": image, "category_id": 1, "segmentation": region(),
                "iscrowd": int(kind == "crowd"), "area": 1024 if kind == "small" else 1025,
                "num_keypoints": labelled, "keypoints": [1, 1, 2] * labelled + [0, 0, 0] * (5 - labelled)})
    coco = index(truth)
    return {"truth": truth, "regions": [checksum(coco.annToMask(person)) for person in truth["annotations"]],
            "ignored": [checksum(ignore_mask(coco, image)) for image in truth["images"]]}


def score_case(images, names, sigmas, sides, boxes=False):
    """Whole pixels and coarse scores make ties, and the sides put areas on the ranges' ends."""
    category = {"id": 1, "keypoints": names, **({"sigmas": sigmas} if sigmas else {})}
    ids = random.sample(range(1000), images)
    truth = {"images": [{"id": i, "height": 480, "width": 640} for i in ids], "annotations": [],
             "categories": [category]}
    results = []

    def detect(image, points, noise, side):
        moved = [[0, 0, 0] if random.random() < 0.05 else
                 [round(random.gauss(x, noise)), round(random.gauss(y, noise)), 2] for x, y in points]
        results.append({"image_id": image, "category_id": 1, "score": random.randint(1, 12) / 8,
                        "keypoints": sum(moved, []), **({"bbox": [0, 0, side, side]} if boxes else {})})

    def scatter(left, top, side):
        return [(left + random.randint(0, side), top + random.randint(0, side)) for _ in names]

    for place, image in enumerate(ids):
        points = None
        for _ in range(place % 5):
            if not points or random.random() < 0.7:  # otherwise in the place of the last
                left, top, side = random.randint(0, 300), random.randint(0, 300), random.choice(sides)
                points = scatter(left, top, side)
            kind = random.choice(["labelled"] * 4 + ["crowd", "unlabelled"])
            flags = [random.choice([0, 1, 2, 2]) if kind == "labelled" else 0 for _ in names]
            truth["annotations"].append({
                "id": len(truth["annotations"]) + 1, "image_id": image, "category_id": 1, "area": side * side,
                "iscrowd": int(kind == "crowd"), "bbox": [left, top, side, side],
                "num_keypoints": sum(map(bool, flags)),
                "keypoints": sum(([x, y, v] if v else [0, 0, 0] for (x, y), v in zip(points, flags)), [])})
            for _ in range(random.choice([0, 1, 1, 2, 3])):
                detect(image, points, side * random.choice([0.01, 0.04, 0.08]), side)
        for _ in range(22 if place == 4 and len(names) < 17 else random.choice([0, 0, 1])):
            side = random.choice(sides)
            detect(image, scatter(300, 200, side), 1, side)
    random.shuffle(results)

    coco = index(truth)
    scorer = COCOeval(coco, coco.loadRes(copy.deepcopy(results)), "keypoints")
    if sigmas:
        scorer.params.kpt_oks_sigmas = np.array(sigmas)
    scorer.evaluate()
    scorer.accumulate()
    scorer.summarize()
    return {"truth": truth, "results": results, "figures": scorer.stats.tolist()}


def record(path, times):
    random.seed(1)
    sides, scores = [20, 32, 60, 96, 150], []
    with contextlib.redirect_stdout(io.StringIO()):
        for _ in range(times):
            scores += [score_case(9, COCO_NAMES, None, sides),
                       score_case(25, ["a", "b", "c"], [0.03, 0.1, 0.06], sides),
                       score_case(10, ["a", "b"], [0.05, 0.08], [20, 60], boxes=True)]
        cases = {"scores": scores, "masks": mask_case(12 * times)}
    path.write_text(json.dumps(cases, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    if len(sys.argv) > 1:
        record(pathlib.Path(sys.argv[1]), int(sys.argv[2]))
    else:
        record(pathlib.Path(__file__).with_suffix(".json"), 1)
