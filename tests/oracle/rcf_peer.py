"""RCF on torchvision's ResNet with the original's key names, and its loss: the other side of tests and benchmarks."""
import torch
import torch.nn.functional as F
import torchvision
from torch import nn
from torchvision.models.resnet import BasicBlock


def tiny():
    """The ResNet of nnlua's demo: one block in each stage, from 8 channels."""
    body = nn.Module()
    body.conv1, body.bn1 = nn.Conv2d(3, 8, 7, 2, 3, bias=False), nn.BatchNorm2d(8)
    body.layer1 = nn.Sequential(BasicBlock(8, 8))
    for stage, width in (2, 16), (3, 32), (4, 64):
        shortcut = nn.Sequential(nn.Conv2d(width // 2, width, 1, 2, bias=False), nn.BatchNorm2d(width))
        body.add_module(f"layer{stage}", nn.Sequential(BasicBlock(width // 2, width, 2, shortcut)))
    return body


class RCF(nn.Module):
    def __init__(self, backbone="resnet101", share_dsn4=False, align_corners=True, c1_before_pool=False):
        super().__init__()
        body = tiny() if backbone == "tiny" else getattr(torchvision.models, backbone)()
        self.conv1, self.bn1 = body.conv1, body.bn1
        widths = [body.bn1.num_features]
        for stage in range(1, 5):
            blocks = getattr(body, f"layer{stage}")
            self.add_module(f"layer{stage}", blocks)
            widths.append(getattr(blocks[0], "bn3", blocks[0].bn2).num_features)
        for side, width in enumerate(widths, 1):
            self.add_module(f"C{side}_down_channel", nn.Conv2d(width, 21, 1))
            self.add_module(f"score_dsn{side}", nn.Conv2d(21, 1, 1))
        self.score_final = nn.Conv2d(5, 1, 1)
        self.share_dsn4, self.align_corners, self.c1_before_pool = share_dsn4, align_corners, c1_before_pool

    def forward(self, images, size):
        stem = self.bn1(self.conv1(images)).relu_()
        x = F.max_pool2d(stem, 3, 2, 1)
        sides, maps = [stem if self.c1_before_pool else x], []
        for stage in range(1, 5):
            x = getattr(self, f"layer{stage}")(x)
            sides.append(x)
        for side, features in enumerate(sides, 1):
            score = getattr(self, f"score_dsn{min(side, 4) if self.share_dsn4 else side}")
            logits = score(getattr(self, f"C{side}_down_channel")(features).relu_())
            maps.append(F.interpolate(logits, size, mode="bilinear", align_corners=self.align_corners))
        return maps + [self.score_final(torch.cat(maps, 1))]


def loss(logits, classes):
    """Classes are 0 for background, 1 for an edge and 2 to ignore."""
    edge, background = (classes == 1).to(logits.dtype), (classes == 0).to(logits.dtype)
    counted = edge.sum() + background.sum()
    weight = (edge * background.sum() + 1.1 * background * edge.sum()) / counted
    return F.binary_cross_entropy_with_logits(logits, edge, weight, reduction="sum") / counted
