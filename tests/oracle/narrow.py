"""Narrow variants of PyTorch models, for tests that must be cheap. "resnet50/8" has an eighth of the channels."""
import contextlib
from unittest import mock

from torch import nn

CLASSES = 5


def split(variant):
    name, _, divisor = variant.partition("/")
    return name, int(divisor or 1)


@contextlib.contextmanager
def narrowed(divisor):
    """Divides the channels of the layers made inside it, except colours and CLASSES. The model's own code is intact."""
    def scale(channels):
        assert channels in (3, CLASSES) or channels % divisor == 0, channels
        return channels if channels in (3, CLASSES) else channels // divisor

    make_conv, make_norm, make_linear = nn.Conv2d.__init__, nn.BatchNorm2d.__init__, nn.Linear.__init__

    def conv(self, in_channels, out_channels, *rest, groups=1, **named):
        inputs = scale(in_channels)
        make_conv(self, inputs, scale(out_channels), *rest, groups=min(groups, inputs), **named)

    def norm(self, channels, **named):
        make_norm(self, scale(channels), **named)

    def linear(self, inputs, outputs, **named):
        make_linear(self, scale(inputs), scale(outputs), **named)

    with mock.patch.object(nn.Conv2d, "__init__", conv), mock.patch.object(nn.BatchNorm2d, "__init__", norm), \
            mock.patch.object(nn.Linear, "__init__", linear):
        yield
