"""MobileNetV1 in PyTorch, under the original script's names. torchvision has none."""
from torch import nn

BLOCKS = [(64, 1), (128, 2), (128, 1), (256, 2), (256, 1), (512, 2), *[(512, 1)] * 5, (1024, 2), (1024, 1)]


def unit(inputs, outputs, kernel, stride, groups=1):
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False)
    return [convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]


class MobileNetV1(nn.Module):
    def __init__(self, num_classes=1000, width=1.0):
        super().__init__()
        channels = int(32 * width)
        self.model = nn.Sequential(nn.Sequential(*unit(3, channels, 3, 2)))
        for outputs, stride in BLOCKS:
            depthwise = unit(channels, channels, 3, stride, channels)
            self.model.append(nn.Sequential(*depthwise, *unit(channels, int(outputs * width), 1, 1)))
            channels = int(outputs * width)
        self.fc = nn.Linear(channels, num_classes)

    def forward(self, images):
        return self.fc(nn.functional.adaptive_avg_pool2d(self.model(images), 1).flatten(1))
