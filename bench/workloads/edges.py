"""edges.lua in PyTorch."""
import rcf_peer as peer
import torch


def make(backbone="resnet101", batch=3, side=1024):
    batch, side = int(batch), int(side)
    model = peer.RCF(backbone).to(memory_format=torch.channels_last)
    sgd = torch.optim.SGD(model.parameters(), lr=0.008, momentum=0.9, weight_decay=5e-4, fused=True)
    images = torch.randn(batch, 3, side, side).contiguous(memory_format=torch.channels_last)
    chance = torch.rand(batch, 1, side // 4, side // 4)
    classes = (chance > 0.92).byte() + (chance > 0.95).byte()

    def step():
        loss = peer.loss(model(images, classes.shape[2:])[-1], classes)
        assert loss.isfinite()
        sgd.zero_grad()
        loss.backward()
        sgd.step()

    return step, model
