"""The PyTorch side of epoch.py: DATA BATCH WORKERS STEPS_IN_TURN"""
import pathlib
import sys

import torch
from torchvision import datasets, transforms

sys.path.append(str(pathlib.Path(__file__).resolve().parent.parent / "tests" / "oracle"))
from workloads.classify import make  # noqa: E402

data, (batch, workers, steps_in_turn) = pathlib.Path(sys.argv[1]), map(int, sys.argv[2:])
torch.set_flush_denormal(True)
samples = datasets.ImageFolder(data / "train", transforms.Compose([
    transforms.RandomResizedCrop(224),
    transforms.RandomHorizontalFlip(),
    transforms.ToTensor(),
    transforms.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225]),
]))
step, _ = make(classes=len(samples.classes))
for index, (images, labels) in enumerate(torch.utils.data.DataLoader(samples, batch, True, num_workers=workers)):
    step(images.contiguous(memory_format=torch.channels_last), labels)
    if index % steps_in_turn == 0:
        print(f"Epoch: [0][{index}]", flush=True)
print("FPS = not counted here", flush=True)  # the recipe ends an epoch with such a line
