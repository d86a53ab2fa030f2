"""OpenPose with the original's key names, and its loss: the other side of tests and benchmarks."""
import torch
from torch import nn


def conv(inputs, outputs, kernel):
    return nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2)


class Base(nn.Module):
    def __init__(self, scale, batch_norm):
        super().__init__()
        layers, inputs = [], 3
        for channels in 64, 64, "pool", 128, 128, "pool", 256, 256, 256, 256, "pool", 512, 512:
            if channels == "pool":
                layers.append(nn.MaxPool2d(2, ceil_mode=True))
                continue
            outputs = scale(channels)
            layers += [conv(inputs, outputs, 3), *[nn.BatchNorm2d(outputs)] * batch_norm, nn.ReLU(inplace=True)]
            inputs = outputs
        self.vgg_base = nn.ModuleDict({"layers": nn.Sequential(*layers)})
        self.conv4_3_CPM, self.conv4_4_CPM = conv(inputs, scale(256), 3), conv(scale(256), scale(128), 3)

    def forward(self, images):
        return self.conv4_4_CPM(self.conv4_3_CPM(self.vgg_base["layers"](images)).relu_()).relu_()


class Stage(nn.Module):
    def __init__(self, name, channels, kernels, outputs):
        super().__init__()
        self.branches = []
        for branch, maps in enumerate(outputs, 1):
            self.branches.append([conv(*layer) for layer in zip(channels, channels[1:] + [maps], kernels)])
            for number, layer in enumerate(self.branches[-1], 1):
                self.add_module(name.format(number, branch), layer)

    def forward(self, features):
        maps = []
        for *hidden, last in self.branches:
            x = features
            for layer in hidden:
                x = layer(x).relu_()
            maps.append(last(x))
        return maps


class OpenPose(nn.Module):
    def __init__(self, stages=6, width=1, batch_norm=False, joints=18, limbs=19):
        super().__init__()

        def scale(channels):
            return max(1, int(channels * width + 0.5))

        hidden, outputs = scale(128), (2 * limbs, joints + 1)
        self.base = Base(scale, batch_norm)
        self.stage_1 = Stage("conv{}_CPM_L{}", [hidden] * 4 + [scale(512)], (3, 3, 3, 1, 1), outputs)
        for number in range(2, stages + 1):
            channels = [sum(outputs) + hidden] + [hidden] * 6
            self.add_module(f"stage_{number}", Stage("conv{}_L{}", channels, (7, 7, 7, 7, 7, 1, 1), outputs))

    def forward(self, images):
        base, first, *later = self.children()
        features = base(images)
        outputs = [first(features)]
        for stage in later:
            outputs.append(stage(torch.cat([*outputs[-1], features], 1)))
        return outputs


def loss(outputs, pafs, heatmaps, weights):
    pairs = [pair for maps in outputs for pair in zip(maps, (pafs, heatmaps))]
    return sum((weights * (predicted - target) ** 2).mean() for predicted, target in pairs)
