"""nnlua's uniform numbers in NumPy, so that both sides can make the same weights and inputs without storing them."""
import numpy as np
import torch

LOW = np.uint64(0xFFFFFFFF)
HALF = np.uint64(32)


def uniform(seed, shape, low=-1.0, high=1.0):
    """What `torch.manualSeed(seed)` and then `torch.empty("double", shape):uniform(low, high)` give."""
    c0 = np.arange(int(np.prod(shape)), dtype=np.uint64)
    c1, c2, c3 = (np.zeros_like(c0) for _ in range(3))
    for i in range(10):
        k0, k1 = np.uint64((seed + i * 0x9E3779B9) % 2**32), np.uint64(i * 0xBB67AE85 % 2**32)
        p0, p1 = np.uint64(0xD2511F53) * c0, np.uint64(0xCD9E8D57) * c2
        c0, c1, c2, c3 = (p1 >> HALF) ^ c1 ^ k0, p1 & LOW, (p0 >> HALF) ^ c3 ^ k1, p0 & LOW
    unit = ((c1 << HALF | c0) >> np.uint64(11)) * 2.0**-53
    return torch.from_numpy(low + (high - low) * unit).reshape(shape)
