"""Writes classify_original.pth.tar, a checkpoint in the original's form of the tiny network at width 0.25, and
classify_original.json: images of one colour, which no crop changes, and PyTorch's next three losses on them."""
import json
import os
from collections import OrderedDict

import torch
from torch import nn

IMAGES = {"a/1.png": [250, 10, 10], "a/2.png": [200, 60, 10], "b/1.png": [10, 250, 10], "b/2.png": [60, 200, 30],
          "c/1.png": [10, 10, 250]}
WIDTHS = 4, 8, 16


def unit(inputs, outputs, kernel, stride, groups=1):
    conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs), nn.ReLU())


torch.manual_seed(1)
a, b, c = WIDTHS
features = nn.Sequential(unit(3, a, 3, 2), unit(a, b, 3, 2), unit(b, b, 3, 2, b), unit(b, c, 1, 1))
head = nn.Linear(c, 5)  # more outputs than classes, as the original has
model = nn.Sequential(OrderedDict(features=features, pool=nn.AdaptiveAvgPool2d(1), flat=nn.Flatten(), fc=head))
optimizer = torch.optim.SGD(model.parameters(), 0.1, momentum=0.8, weight_decay=0.05)

colours = (torch.tensor(list(IMAGES.values())) / 255 - torch.tensor([0.485, 0.456, 0.406]))
images = (colours / torch.tensor([0.229, 0.224, 0.225]))[:, :, None, None].expand(-1, -1, 16, 16)
labels = torch.tensor(["abc".index(path[0]) for path in IMAGES])


def step():
    loss = nn.functional.cross_entropy(model(images), labels)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    return loss.item()


step()
stem = os.path.splitext(__file__)[0]
state = OrderedDict(("module." + name, value) for name, value in model.state_dict().items())
torch.save({"epoch": 30, "arch": "tiny", "state_dict": state, "best_prec1": torch.tensor(100.0),
            "optimizer": optimizer.state_dict()}, stem + ".pth.tar")
with open(stem + ".json", "w") as file:
    print(json.dumps({"images": IMAGES, "losses": [step() for _ in range(3)]}), file=file)
