"""CMC, mAP and k-reciprocal re-ranking by the dense method, in numpy.

    ranking.py          records the tests' cases and their answers in ranking.safetensors, beside this script
    ranking.py FILE     scores a safetensors file that holds query and gallery (features, a row for each image),
                        query_ids, gallery_ids, query_cameras and gallery_cameras. Market-1501 takes about 5 GB
"""
import pathlib
import sys

import numpy as np
from safetensors.numpy import load_file, save_file

K1, K2, LAMBDA, RANKS = 20, 6, 0.3, 50


def squared_distances(a, b):
    distances = a @ b.T.copy()
    distances *= -2
    distances += (a * a).sum(1)[:, None]
    distances += (b * b).sum(1)[None, :]
    return np.maximum(distances, 0, out=distances)


def reranked_distances(query, gallery):
    items = np.concatenate([query, gallery])
    e = squared_distances(items, items)
    e /= e.max(1, keepdims=True)
    np.fill_diagonal(e, -1)  # an item is its own closest
    near = np.stack([np.argsort(row, kind="stable")[:K1 + 1].copy() for row in e])
    np.fill_diagonal(e, 0)

    def reciprocal(i, k):
        return {j for j in near[i, :k + 1] if i in near[j, :k + 1]}

    halves = [reciprocal(i, round(K1 / 2)) for i in range(len(items))]
    v = np.zeros_like(e)
    for i in range(len(items)):
        core = reciprocal(i, K1)
        members = list(core.union(*(halves[j] for j in core if 3 * len(halves[j] & core) > 2 * len(halves[j]))))
        v[i, members] = np.exp(-e[i, members])
    v /= v.sum(1, keepdims=True)
    averaged = np.empty_like(v, order="F")
    for i in range(len(items)):
        averaged[i] = v[near[i, :K2]].mean(0)

    final = LAMBDA * e[:len(query), len(query):]
    for q in range(len(query)):
        used = np.flatnonzero(averaged[q])  # elsewhere the minimum is 0
        s = np.minimum(averaged[q, used], averaged[len(query):, used]).sum(1)
        final[q] += (1 - LAMBDA) * (1 - s / (2 - s))
    return final


def score(case, normalize, rerank):
    """Returns mAP and then the CMC curve, in percent."""
    query, gallery = case["query"], case["gallery"]
    if normalize:
        query, gallery = (x / np.maximum(np.linalg.norm(x, axis=1, keepdims=True), 1e-12) for x in (query, gallery))
    distances = reranked_distances(query, gallery) if rerank else squared_distances(query, gallery)

    rows = []
    for row, identity, camera in zip(distances, case["query_ids"], case["query_cameras"]):
        order = np.argsort(row, kind="stable")
        same = case["gallery_ids"][order] == identity
        positions = 1 + np.flatnonzero(same[~(same & (case["gallery_cameras"][order] == camera))])
        if len(positions):
            precision = np.mean(np.arange(1, len(positions) + 1) / positions)
            rows.append([precision, *(positions[0] <= np.arange(1, min(RANKS, len(gallery)) + 1))])
    return 100 * np.mean(rows, axis=0)


def clustered_case(random, identities, queries, galleries, width, spread):
    centres = random.normal(size=(identities, width))
    case = {}
    for split, count in ("query", queries), ("gallery", galleries):
        ids = random.integers(identities, size=count)
        features = (centres[ids] + random.normal(0, spread, (count, width))) * random.uniform(0.7, 1.4, (count, 1))
        case |= {split: features.astype(np.float32), split + "_ids": ids.astype(np.int32),
                 split + "_cameras": random.integers(1, 4, size=count, dtype=np.int32)}
    return case


def record():
    random = np.random.default_rng(5)
    cases = {
        "large": clustered_case(random, 60, 260, 300, 7, 0.5),  # over one block of rows; some queries have no match
        "small": clustered_case(random, 3, 5, 12, 3, 2),  # fewer items than K1
        "least": clustered_case(random, 2, 2, 3, 2, 6),  # fewer than K2
    }
    tensors = {}
    for name, case in cases.items():
        tensors |= {f"{name}_{key}": value for key, value in case.items()}
        exact = {key: value.astype(np.float64) for key, value in case.items()}
        tensors[name + "_scores"] = np.array([[score(exact, normalize, rerank) for rerank in (False, True)]
                                              for normalize in (False, True)])
    save_file(tensors, pathlib.Path(__file__).with_suffix(".safetensors"))


def report(path):
    case = load_file(path)
    for rerank in False, True:
        mean_ap, *cmc = score(case, True, rerank)
        ranks = "  ".join(f"rank{k} {cmc[min(k, len(cmc)) - 1]:.4f}" for k in (1, 5, 10))
        print(f"{'re-ranked' if rerank else 'plain':9}  mAP {mean_ap:.4f}  {ranks}")


if __name__ == "__main__":
    if len(sys.argv) > 1:
        report(sys.argv[1])
    else:
        record()
