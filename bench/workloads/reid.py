"""reid.lua in PyTorch."""
import reid_peer as peer
import torch

CLASSES = 751


def make(backbone="resnet50", height=256, width=128, batch=64):
    model = peer.Baseline(backbone, CLASSES).to(memory_format=torch.channels_last)
    centers = torch.nn.Parameter(torch.randn(CLASSES, model.width))
    whole = peer.objective(model, centers)
    adam = torch.optim.Adam(model.parameters(), lr=3.5e-4, weight_decay=5e-4, fused=True)
    sgd = torch.optim.SGD([centers], lr=peer.CENTER_LR, fused=True)
    images = torch.randn(int(batch), 3, int(height), int(width)).contiguous(memory_format=torch.channels_last)
    labels = torch.arange(int(batch)) // 4

    def step():
        assert sum(peer.backward(whole, images, labels)[2]).isfinite()
        peer.update(adam, sgd, centers)

    return step, whole
