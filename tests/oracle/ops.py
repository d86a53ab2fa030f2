"""Records each op's value and gradients from float64 PyTorch in ops.safetensors, for tests/lua/nn/ops_spec.lua.

Input i of a case is uniform(i, shape), and the output's gradient is uniform(100, shape).
"""
import pathlib

import torch
import torch.nn.functional as F
from safetensors.torch import save_file

import reid_peer as peer
from philox import uniform

M, MAP, LABELS = (3, 4), (2, 4, 5, 4), torch.tensor([1, 1, 0, 3, 3, 0])
INDEX = torch.tensor([[0, 3], [2, 2], [1, 0]])


def in_place(x, y):
    z = x.clone()
    row = z[1]
    z[:, 1:3].mul_(y[:, :2])
    z.add_(1)
    return z * row


def into_buffer(x, y):
    z = torch.ones(3, 8, dtype=x.dtype)
    z[:, :4] = x
    z[:, 2:6] *= y
    return z.t()


def residual(x, y, w, b):
    return F.relu(F.batch_norm(x, None, None, w, b, True) + F.batch_norm(y, None, None, b, w, True))


def flat(*tensors):
    return torch.cat([t.flatten() for t in tensors])


def balanced_edges(logits, balance=1.1):
    classes = torch.tensor([0, 0, 1, 2, 0]).repeat(8).view_as(logits)
    edges, background = (classes == 1).sum().double(), (classes == 0).sum().double()
    weights = ((classes == 1) * background + (classes == 0) * edges * balance) / (edges + background)
    loss = F.binary_cross_entropy_with_logits(logits, (classes == 1).double(), weights, reduction="sum")
    return loss / (edges + background)


SIZES = [(3, 3), (1, 2), (7, 6), (5, 4), (2, 9), (1, 1)]

CASES = {
    "arithmetic": ([M, (4,)], lambda x, y: (x + y) * x - x / (y + 2) + 3 - (-x) * 2),
    "add with a factor": ([M, (3, 1)], lambda x, y: torch.add(x, y, alpha=0.5) + torch.addcmul(x, x, y, value=2)),
    "exponentials": ([M], lambda x: x.exp() + (x + 2).log() + (x + 2).sqrt() + (x + 2).rsqrt() + (x / 2).log1p()),
    "curves": ([M], lambda x: x.sin() + x.cos() * x.tanh() + x.sigmoid() + x.erf() + x.abs()),
    "steps": ([M], lambda x: x * ((x * 3).floor() + (x * 3).ceil() + (x * 3).round() + x.sign())),
    "powers": ([M, M], lambda x, y: (x + 2) ** y + x**2 + 2**y + (x * 5) % (y + 2)),
    "extremes": ([M, M], lambda x, y: torch.maximum(x, y) * torch.minimum(x, y) + x.clamp(-0.3, 0.4)),
    "where": ([M, (4,)], lambda x, y: torch.where(x > y, x * 2, y) + x.masked_fill(x < 0, 7)),
    "sums": ([MAP], lambda x: x.sum(1, True) + x.mean((2, 3), True) + x.sum() + x.mean() + x.prod(3, True)),
    "spreads": ([M], lambda x: x.var(1, keepdim=True) + x.std(0, False, True) + x.std()),
    "norms": ([M], lambda x: x.norm() + x.norm(1, 1, True) + x.norm(3, 0, True) + x.norm(torch.inf)),
    "max and min": ([M], lambda x: x.max(1, True).values + x.min(0, True).values + x.max() * x.min()),
    "sort and topk": ([M], lambda x: torch.cat([x.sort(1, True).values, x.topk(2, 1, False).values], 1)),
    "cumsum": ([M], lambda x: x.cumsum(1) + x.cumsum(0)),
    "softmax": ([MAP], lambda x: x.softmax(1) + x.log_softmax(3)),
    "gather": ([M], lambda x: torch.cat([x.gather(1, INDEX), x[:, [3, 3, 0]]], 1)),
    "scatter": ([M, (3, 2)], lambda x, y: x.scatter_add(1, INDEX, y) + x.index_copy(1, torch.tensor([2, 0]), y)),
    "masked select": ([M], lambda x: x[x > 0]),
    "products": ([M, (4, 2), (4,)], lambda x, y, v: x @ y + (x @ v)[:, None] + v @ v),
    "views": ([MAP], lambda x: x.permute(0, 2, 3, 1)[:, 1:4].reshape(6, 16).t()[2].expand(2, 6).repeat(1, 2)),
    "joins": ([M, M], lambda x, y: torch.cat([torch.stack([x, y], 1).view(3, 8), x], 1)),
    "writes in place": ([M, M], in_place),
    "writes into a buffer": ([M, M], into_buffer),
    "linear": ([(2, 3, 4), (5, 4), (5,)], F.linear),
    "convolution": ([MAP, (3, 4, 3, 3), (3,)], lambda x, w, b: F.conv2d(x, w, b, 1, 1).relu()),
    "strided convolution": ([(2, 4, 8, 7), (6, 2, 3, 2), (6,)], lambda x, w, b: F.conv2d(
        x, w, b, (2, 3), (2, 1), (2, 1), 2)),
    "depthwise convolution": ([MAP, (4, 1, 3, 3)], lambda x, w: F.conv2d(x, w, None, 2, 1, 1, 4)),
    "transposed convolution": ([(2, 3, 3, 2), (3, 2, 4, 4), (2,)], lambda x, w, b: F.conv_transpose2d(x, w, b, 2, 1)),
    "grouped transposed convolution": ([(2, 4, 3, 3), (4, 3, 3, 2), (6,)], lambda x, w, b: F.conv_transpose2d(
        x, w, b, (2, 3), (2, 0), (1, 2), 2, (2, 1))),
    "trigonometry": ([M], lambda x: x.tan() + x.asin() * x.acos() + x.atan() + x.sinh() * x.cosh()),
    "max pooling": ([MAP], lambda x: F.max_pool2d(x, 3, 2, 1)),
    "max pooling, rounded up": ([MAP], lambda x: F.max_pool2d(x, (2, 3), 2, ceil_mode=True)),
    "average pooling": ([MAP], lambda x: F.avg_pool2d(x, 3, 2, 1, True) + F.avg_pool2d(x, 3, 2, 1, True, False)),
    "adaptive average pooling": ([(2, 2, 5, 4)], lambda x: flat(*(F.adaptive_avg_pool2d(x, s) for s in SIZES))),
    "adaptive max pooling": ([(2, 2, 5, 4)], lambda x: flat(*(F.adaptive_max_pool2d(x, s) for s in SIZES))),
    "bilinear resizing": ([(2, 2, 5, 4)], lambda x: flat(*(F.interpolate(x, s, mode="bilinear") for s in SIZES))),
    "bilinear resizing, corners aligned": ([(2, 2, 5, 4)], lambda x: flat(
        *(F.interpolate(x, s, mode="bilinear", align_corners=True) for s in SIZES + [(10, 8)]))),
    "batch norm": ([MAP, (4,), (4,)], lambda x, w, b: F.batch_norm(x, None, None, w, b, True)),
    "batch norm of vectors": ([(6, 4), (4,), (4,)], lambda x, w, b: F.batch_norm(x, None, None, w, b, True).relu()),
    "batch norm in evaluation": ([MAP, (4,), (4,)], lambda x, w, b: F.batch_norm(
        x, uniform(7, (4,)), uniform(8, (4,), 1, 2), w, b).relu()),
    "batch norm, add and ReLU": ([MAP, MAP, (4,), (4,)], residual),
    "instance norm": ([MAP, (4,), (4,)], lambda x, w, b: F.instance_norm(x, weight=w, bias=b)),
    "activations": ([M], lambda x: F.relu6(x * 9) + F.hardtanh(x * 2) + F.leaky_relu(x, 0.1) + F.softplus(x)),
    "cross-entropy": ([(6, 4)], lambda x: F.cross_entropy(x, LABELS)),
    "cross-entropy, smoothed and weighted": ([(6, 4)], lambda x: F.cross_entropy(
        x, LABELS, uniform(7, (4,), 1, 2), label_smoothing=0.1)),
    "cross-entropy of maps": ([(1, 4, 2, 3)], lambda x: F.cross_entropy(x, LABELS.view(1, 2, 3), reduction="sum")),
    "cross-entropy of probabilities": ([(6, 4), (6, 4)], lambda x, t: F.cross_entropy(
        x, t.softmax(1), uniform(7, (4,), 1, 2), label_smoothing=0.1) + F.cross_entropy(x[0], t[0].softmax(0))),
    "balanced edges": ([(2, 1, 5, 4)] * 2, lambda x, y: balanced_edges(x * 4) + balanced_edges(y * 300)
                       + balanced_edges(x, 2)),
    "triplet": ([(6, 4)], lambda x: peer.triplet_loss(x, LABELS) + 2 * peer.triplet_loss(x, LABELS, None)),
    "center": ([(6, 4), (5, 4)], lambda x, centers: peer.center_loss(x, LABELS, centers)),
    "regression": ([M, M], lambda x, y: F.mse_loss(x, y) + F.l1_loss(x, y)),
}

OPTIMIZERS = {name: (name, {}) for name in
              "SGD Adam AdamW RMSprop Adagrad Adadelta Adamax NAdam RAdam ASGD Rprop".split()}
OPTIMIZERS |= {"SGD with momentum": ("SGD", {"momentum": 0.9, "dampening": 0.2}),
               "SGD with Nesterov": ("SGD", {"momentum": 0.9, "nesterov": True}),
               "RMSprop with momentum": ("RMSprop", {"momentum": 0.9})}


def record(cases):
    answers = {}
    for case, (shapes, function) in cases.items():
        inputs = [uniform(i, shape).requires_grad_() for i, shape in enumerate(shapes, 1)]
        output = function(*inputs)
        output.backward(uniform(100, output.shape))
        answers[f"{case}/output"] = output.detach().contiguous()
        answers |= {f"{case}/{i}": x.grad.contiguous() for i, x in enumerate(inputs, 1)}
    return answers


if __name__ == "__main__":
    answers = record(CASES)
    torch.set_default_dtype(torch.float64)  # some optimizers keep their scalars in the default type
    for case, (name, settings) in OPTIMIZERS.items():
        x = uniform(1, M).requires_grad_()
        optimizer = getattr(torch.optim, name)([x], **settings, **({} if name == "Rprop" else {"weight_decay": 0.1}))
        for step in range(1, 9):
            x.grad = uniform(100 + step, M)
            optimizer.step()
        answers[f"optim/{case}"] = x.detach() - uniform(1, M)

    save_file(answers, pathlib.Path(__file__).with_suffix(".safetensors"))
