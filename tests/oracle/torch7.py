"""Records in torch7.safetensors what PyTorch gives for Torch7's less common layers, losses and tensor functions.

The cases are those of tests/lua/nn/torch7_layers_spec.lua, with the inputs that ops.py describes.
"""
import pathlib

import torch
import torch.nn.functional as F
from safetensors.torch import save_file

from ops import M, flat, record
from philox import uniform

MAP, SIGNS, LABELS = (2, 4, 4, 3), torch.tensor([1., -1, -1]).double(), torch.tensor([1, 3, 0])
TARGETS, WEIGHTS = uniform(7, M, 0, 1), uniform(8, (4,), 1, 2)


def contrast(x):
    """Jarrett and others' local normalisation, with Torch7's correction at the edges."""
    kernel = torch.outer(WEIGHTS[:3], WEIGHTS[:3]).expand(1, 4, 3, 3)

    def smooth(y):
        return F.conv2d(y, kernel / kernel.sum(), padding=1)

    def divided(y):
        return y / F.threshold(smooth(y * y).sqrt() / smooth(torch.ones_like(y)), 0.6, 0.7)

    centred = x - smooth(x) / smooth(torch.ones_like(x))
    return flat(centred, divided(x), divided(centred))


def connected(x, w, b):
    first = F.conv2d(x[:, [0, 2]], w[None, :2], b[:1]), F.conv2d(x[:, 1:2], w[None, 2:], b[1:])
    second = F.conv_transpose2d(x[:, [0, 2]], w[:2, None], b[:1]), F.conv_transpose2d(x[:, 1:2], w[2:, None], b[1:])
    return flat(torch.cat(first, 1), torch.cat(second, 1))


def temporal(x, w, b):
    frames = x.transpose(1, 2)
    convolved = F.conv1d(frames, w.view(2, 3, 4).transpose(1, 2), b, 2)
    return flat(convolved.transpose(1, 2), F.max_pool1d(frames, 2).transpose(1, 2))


CASES = {
    "activations": ([M], lambda x: flat(
        x.abs(), x**2, (x + 2).sqrt(), x.exp(), (x + 2).log(), F.softsign(x), F.logsigmoid(x), F.tanhshrink(x),
        F.gelu(x), F.silu(x), F.softmin(x, 1), x.clamp(-0.2, 0.3), F.threshold(x, 0.1, 5), F.elu(x, 0.7),
        F.hardshrink(x), F.softshrink(x, 0.2), x**3, x * 3, x + 3, F.softplus(x, 2))),
    "PReLU": ([MAP, (4,), (1,)], lambda x, w, v: flat(F.prelu(x, w), F.prelu(x, v), F.prelu(x[:1], w))),
    "learnt terms": ([M, (4,), (3, 1), (1,)], lambda x, a, b, c: flat(x + a, x * a, x + b, x * b, x * c, x + c)),
    "lookup table": ([M], lambda w: F.embedding(torch.tensor([[2, 0], [2, 1]]), w)),
    "bilinear": ([(2, 3), (2, 4), (5, 3, 4), (5,)], F.bilinear),
    "temporal": ([(2, 6, 4), (2, 12), (2,)], temporal),
    "connection tables": ([(2, 3, 3, 3), (3, 2, 2), (2,)], connected),
    "slicing": ([(2, 3, 4)], lambda x: flat(
        x[:, 1], x[:, :, 1:3], x[:, 1:], x.permute(1, 2, 0), x[:, :, None].expand(2, 3, 2, 4), x[:, [2, 0]],
        x.sum(2), x.mean(1), x.max(2).values, x.min(1).values)),
    "padding": ([(1, 2, 3, 4)], lambda x: flat(
        F.pad(x, (1, 2, -1, 1)), F.pad(x, (2, 1, 1, 2), "reflect"), F.pad(x, (2, 1, 0, 2), "replicate"),
        F.pad(x, (0, 0, 0, 0, 2, 0), value=5), F.pad(x, (0, 1)))),
    "enlarging": ([(1, 8, 2, 3)], lambda x: flat(F.interpolate(x, scale_factor=2), F.pixel_shuffle(x, 2))),
    "pairs": ([M, M], lambda x, y: flat(
        x / (y + 2), x.maximum(y), x.minimum(y), (x * y).sum(1), F.cosine_similarity(x, y), (x - y).norm(1, 1),
        x.t() @ y, x @ y.t())),
    "containers": ([(2, 2, 4, 4)], lambda x: flat(
        torch.cat([x[:, 0].tanh(), x[:, 1].sigmoid()], 2), torch.cat([x, F.pad(F.max_pool2d(x, 4), (1, 2, 1, 2))], 1),
        x.softmax(3), x[:, :, 1].tanh(), x[:, :, 2].tanh())),
    "norms": ([MAP], lambda x: flat(
        F.normalize(x.flatten(1)), F.lp_pool2d(x, 2, 2, 1), F.local_response_norm(x, 3, 0.5, 0.75, 2),
        F.local_response_norm(x, 2))),
    "contrast": ([MAP], contrast),
    "losses of elements": ([M], lambda x: flat(
        F.binary_cross_entropy(x.sigmoid(), TARGETS, WEIGHTS), F.binary_cross_entropy_with_logits(x, TARGETS),
        F.smooth_l1_loss(x * 2, TARGETS, reduction="sum"), F.kl_div(x, TARGETS, reduction="sum") / 12, x.abs().sum(),
        F.mse_loss(x, TARGETS) * 2 + F.l1_loss(x, TARGETS), F.cross_entropy(x, LABELS) + F.mse_loss(x, TARGETS) / 2)),
    "margins": ([M, M], lambda x, y: flat(
        F.soft_margin_loss(x[:, 0], SIGNS), (0.3 - x[:, 0] * SIGNS).relu().mean(),
        F.hinge_embedding_loss(x[:, 0], SIGNS), F.cosine_embedding_loss(x, y, SIGNS, -0.2),
        F.margin_ranking_loss(x[:, 0], y[:, 0], SIGNS, 1), F.multi_margin_loss(x, LABELS),
        F.multi_margin_loss(x, LABELS, 2, 0.5, WEIGHTS), F.multi_margin_loss(x[0], LABELS[0]))),
    "tensor functions": ([M, M], lambda x, y: flat(
        1 / (x + 2), (x * 3).trunc(), (x * 3).frac(), (x * 3).fmod(-0.7), x.atan2(y), x.lerp(y, 0.3),
        x.renorm(2, 1, 1), x.tril(), x.triu(1), x.diag(1), x[0].diag(-1), x.cumprod(1), x.kthvalue(2, 0).values,
        x.median(1).values, x.unfold(1, 2, 2), x.unfold(0, 2, 1), x.detach().histc(3),
        F.conv2d(x[None], y[None, None, :2, :2]), F.conv2d(x[None], y[None, None].flip(2, 3), padding=(2, 3)))),
}

save_file(record(CASES), pathlib.Path(__file__).with_suffix(".safetensors"))
