"""pose.lua in PyTorch."""
import openpose_peer as peer
import torch


def make(stages=6, batch=10, side=368):
    batch, side = int(batch), int(side)
    model, cells = peer.OpenPose(int(stages)), -(-side // 8)
    for layer in model.modules():
        if isinstance(layer, torch.nn.Conv2d):
            torch.nn.init.zeros_(layer.bias)
            is_last = layer.out_channels in (38, 19)
            torch.nn.init.normal_(layer.weight, std=0.01 if is_last else (2 / layer.weight[0].numel()) ** 0.5)
    model.to(memory_format=torch.channels_last)
    adam = torch.optim.Adam(model.parameters(), lr=1e-4, fused=True)
    images = (torch.rand(batch, 3, side, side) - 0.5).contiguous(memory_format=torch.channels_last)
    maps = [torch.rand(batch, count, cells, cells).contiguous(memory_format=torch.channels_last) for count in (38, 19)]
    weights = (torch.rand(batch, 1, cells, cells) > 0.05).float()

    def step():
        loss = peer.loss(model(images), *maps, weights)
        assert loss.isfinite()
        adam.zero_grad()
        loss.backward()
        adam.step()

    return step, model
