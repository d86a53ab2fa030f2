"""The re-identification model and its three losses in PyTorch, on backbones that torchvision and timm define."""
import torch
import torch.distributed as dist
import torch.nn.functional as F
import torchvision
from torch import nn

from narrow import narrowed, split

CENTER_WEIGHT, CENTER_LR, MARGIN = 5e-4, 0.5, 0.3
SE_NAMES = {"se_resnet50": "legacy_seresnet50", "se_resnext50": "legacy_seresnext50_32x4d",
            "senet154": "legacy_senet154"}


class SplitNorm(nn.Module):
    def __init__(self, channels):
        super().__init__()
        self.IN = nn.InstanceNorm2d(channels // 2, affine=True)
        self.BN = nn.BatchNorm2d(channels // 2)

    def forward(self, x):
        first, rest = x.chunk(2, 1)
        return torch.cat([self.IN(first.contiguous()), self.BN(rest.contiguous())], 1)


def backbone(name, divisor):
    if name in SE_NAMES:
        import timm  # only here, so that the benchmark neither needs it nor counts its memory
        with narrowed(divisor):
            whole = timm.create_model(SE_NAMES[name])
        whole.layer0.add_module("pool", whole.pool0)
        parts = ["layer0"]
    else:
        with narrowed(divisor):
            whole = getattr(torchvision.models, name.removesuffix("_ibn_a"))()
        parts = ["conv1", "bn1", "relu", "maxpool"] if name.endswith("_ibn_a") else ["conv1", "bn1", "maxpool"]
    if name.endswith("_ibn_a"):
        for block in [*whole.layer1, *whole.layer2, *whole.layer3]:
            block.bn1 = SplitNorm(block.conv1.out_channels)
    for module in whole.layer4.modules():
        if isinstance(module, nn.Conv2d):
            module.stride = (1, 1)
    base = nn.Sequential()
    for part in parts + ["layer1", "layer2", "layer3", "layer4"]:
        base.add_module(part, getattr(whole, part))
    return base


class Baseline(nn.Module):
    def __init__(self, variant, classes):
        super().__init__()
        name, divisor = split(variant)
        self.width = (512 if name in ("resnet18", "resnet34") else 2048) // divisor
        self.base = backbone(name, divisor)
        self.bottleneck = nn.BatchNorm1d(self.width)
        self.bottleneck.bias.requires_grad_(False)
        self.classifier = nn.Linear(self.width, classes, bias=False)
        nn.init.normal_(self.classifier.weight, std=0.001)

    def forward(self, images):
        features = F.adaptive_avg_pool2d(self.base(images), 1).flatten(1)
        necked = self.bottleneck(features)
        return (self.classifier(necked), features) if self.training else necked


def squared_distances(a, b):
    return a.square().sum(1, keepdim=True) + b.square().sum(1) - 2 * a @ b.t()


def triplet_loss(features, labels, margin=MARGIN):
    distances = squared_distances(features, features).clamp(min=1e-12).sqrt()
    same = labels[:, None] == labels
    positive = distances.masked_fill(~same, -torch.inf).max(1).values
    negative = distances.masked_fill(same, torch.inf).min(1).values
    if margin is None:
        return F.soft_margin_loss(negative - positive, torch.ones_like(positive))
    return F.margin_ranking_loss(negative, positive, torch.ones_like(positive), margin=margin)


def center_loss(features, labels, centers):
    own = F.one_hot(labels, len(centers))
    return (squared_distances(features, centers) * own).clamp(1e-12, 1e12).sum() / len(labels)


class Objective(nn.Module):
    """The model with its centers, so that DistributedDataParallel takes care of both."""

    def __init__(self, model, centers):
        super().__init__()
        self.model, self.centers = model, centers

    def forward(self, images, labels):
        logits, features = self.model(images)
        return logits, features, [F.cross_entropy(logits, labels, label_smoothing=0.1), triplet_loss(features, labels),
                                  center_loss(features, labels, self.centers)]


def gathered(rows):
    if not dist.is_initialized():
        return rows
    parts = [torch.empty_like(rows) for _ in range(dist.get_world_size())]
    dist.all_gather(parts, rows.detach().contiguous())
    return torch.cat(parts)


def objective(model, centers):
    whole = Objective(model, centers)
    return nn.parallel.DistributedDataParallel(whole) if dist.is_initialized() else whole


def backward(whole, images, labels):
    """Forward, the three losses and backward. Returns the outputs and the losses."""
    whole.zero_grad()
    logits, features, losses = whole(images, labels)
    (losses[0] + losses[1] + CENTER_WEIGHT * losses[2]).backward()
    return logits, features, losses


def update(optimizer, center_optimizer, centers):
    optimizer.step()
    centers.grad /= CENTER_WEIGHT
    center_optimizer.step()
