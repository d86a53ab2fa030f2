"""classify.lua in PyTorch."""
import torch
import torchvision
from mobilenet_peer import MobileNetV1

CLASSES = 1000


def make(arch="mobilenet", batch=64, side=None, classes=CLASSES):
    side = side or (299 if arch == "inception_v3" else 224)
    build = MobileNetV1 if arch in ("mobilenet", "mobilenet_v1") else getattr(torchvision.models, arch)
    options = {"aux_logits": False, "init_weights": True} if arch in ("inception_v3", "googlenet") else {}
    model = build(num_classes=classes, **options).to(memory_format=torch.channels_last)
    sgd = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9, weight_decay=1e-4, fused=True)
    random_images = torch.randn(int(batch), 3, int(side), int(side)).contiguous(memory_format=torch.channels_last)

    def step(images=random_images, labels=torch.arange(int(batch)) % classes):
        loss = torch.nn.functional.cross_entropy(model(images), labels)
        assert loss.isfinite()
        sgd.zero_grad()
        loss.backward()
        sgd.step()

    return step, model
