"""The classifiers in torchvision; tests/support/classifiers.lua is the other side.

  python tests/oracle/classifiers.py                       records layouts, starting weights and narrow trials
  python tests/oracle/classifiers.py --compare [NAME...]   runs build/nnlua too, on every architecture or those named
"""
import sys
import tempfile
import zlib

import torch
import torch.nn.functional as F
import torchvision
from safetensors.torch import save_file
from torch import nn

import trials
from mobilenet_peer import MobileNetV1
from narrow import CLASSES, narrowed, split
from philox import uniform

NAMES = """mobilenet_v1 mobilenet_v2 resnet18 resnet34 resnet50 resnet101 resnet152 resnext50_32x4d resnext101_32x8d
resnext101_64x4d wide_resnet50_2 wide_resnet101_2 alexnet vgg11 vgg13 vgg16 vgg19 vgg11_bn vgg13_bn vgg16_bn vgg19_bn
squeezenet1_0 squeezenet1_1 densenet121 densenet161 densenet169 densenet201 inception_v3 googlenet shufflenet_v2_x0_5
shufflenet_v2_x1_0 shufflenet_v2_x1_5 shufflenet_v2_x2_0 mnasnet0_5 mnasnet0_75 mnasnet1_0 mnasnet1_3""".split()

# One of each family: what its channels are divided by in the tests and in the comparison, and its float64 input.
FAMILIES = {
    "mobilenet_v1": (8, 1, (4, 3, 40, 24)),
    "mobilenet_v2": (4, 1, (4, 3, 36, 16)),
    "resnet18": (8, 1, (4, 3, 40, 24)),
    "resnext50_32x4d": (4, 2, (4, 3, 24, 16)),
    "wide_resnet50_2": (16, 4, (4, 3, 24, 16)),
    "alexnet": (16, 4, (2, 3, 95, 63)),
    "vgg11_bn": (32, 4, (3, 3, 64, 32)),
    "squeezenet1_0": (4, 1, (2, 3, 42, 24)),
    "densenet121": (8, 1, (4, 3, 64, 29)),
    "inception_v3": (16, 8, (3, 3, 299, 299)),
    "googlenet": (8, 1, (3, 3, 48, 24)),
    "shufflenet_v2_x0_5": (4, 1, (4, 3, 40, 24)),
    "mnasnet0_5": (2, 1, (4, 3, 36, 16)),
}
RECORDED_STEPS = {"inception_v3": 1}  # 3 otherwise. Its side head takes no smaller input, and float64 is slow
AUX_WEIGHTS = {"inception_v3": [0.4], "googlenet": [0.3, 0.3]}
RECORDED_SAMPLE, COMPARED_SAMPLE = 2048, 32768
SUPPORT = "require'tests.support.classifiers'"


def build(variant, classes):
    name, divisor = split(variant)
    if name == "mobilenet_v1":
        return MobileNetV1(classes, 1 / divisor)
    if name == "mobilenet_v2":
        return torchvision.models.mobilenet_v2(num_classes=classes, width_mult=1 / divisor)
    if name.startswith("mnasnet"):
        return torchvision.models.MNASNet(float(name[7:].replace("_", ".")) / divisor, classes)
    options = {"init_weights": True, "transform_input": True} if name in AUX_WEIGHTS else {}
    with narrowed(divisor):
        return torchvision.models.get_model(name, num_classes=classes, **options)


class Masks:
    """Makes a model's dropout draw the masks that nnlua's does after torch.manualSeed(seed)."""

    def __init__(self, model):
        self.seed = self.drawn = 0
        for module in model.modules():
            if isinstance(module, nn.Dropout):
                module.forward = lambda x, module=module: self.drop(x, module.p) if module.training else x

    def drop(self, x, chance):
        units = uniform(self.seed, (self.drawn + x.numel(),), 0, 1)[self.drawn:]
        self.drawn += x.numel()
        return x * (units.reshape(x.shape) < 1 - chance) / (1 - chance)


def trial(variant, dtype, size, steps):
    model = trials.start(build(variant, CLASSES), getattr(torch, dtype))
    masks, weights = Masks(model), [1] + AUX_WEIGHTS.get(split(variant)[0], [])
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3, momentum=0.9, weight_decay=1e-4)
    before = {name: tensor.clone() for name, tensor in model.state_dict().items()}
    images, history = uniform(20000, size, -2, 2).to(getattr(torch, dtype)), []
    results = {"outputs/evaluated": model.eval()(images)}
    model.train()
    for step in range(1, steps + 1):
        labels = (torch.arange(size[0]) + step) % CLASSES
        masks.seed, masks.drawn = 40000 + step, 0
        outputs = model(images)
        outputs = outputs if isinstance(outputs, tuple) else [outputs]
        losses = [F.cross_entropy(logits, labels) for logits in outputs]
        history += losses
        optimizer.zero_grad()
        sum(weight * loss for weight, loss in zip(weights, losses, strict=True)).backward()
        if step == 1:
            results |= {f"outputs/{place}": logits for place, logits in enumerate(outputs, 1)}
            results |= {f"gradients/{name}": p.grad.clone() for name, p in model.named_parameters()}
        optimizer.step()
    results |= {f"steps/{name}": tensor - before[name] for name, tensor in model.state_dict().items()}
    results |= {"losses/all": torch.stack(history), "evaluation/logits": model.eval()(images)}
    return trials.flattened(results)


def layout(model):
    """The count of parameters, and a checksum of the keys and shapes."""
    lines = [f"{name} {'x'.join(map(str, tensor.shape))}" for name, tensor in sorted(model.state_dict().items())]
    return torch.tensor([sum(p.numel() for p in model.parameters()), zlib.crc32("\n".join(lines).encode())])


def moments(model, sample):
    """Of each parameter's first elements: the mean, the mean magnitude and the root mean square."""
    samples = [p.detach().flatten()[:sample].double() for _, p in sorted(model.named_parameters())]
    return torch.tensor([[x.mean(), x.abs().mean(), x.square().mean().sqrt()] for x in samples]).float()


def recorded_trials():
    for name, (divisor, _, size) in FAMILIES.items():
        variant, steps = f"{name}/{divisor}", RECORDED_STEPS.get(name, 3)
        case = f"{variant}, {'x'.join(map(str, size))}, steps {steps}"
        yield f"trial {case}", trials.sketch(trial(variant, "double", size, steps))


def record():
    answers = dict(recorded_trials())
    for name in NAMES:
        with torch.device("meta"):
            model = build(name, 1000)
        answers[f"layout {name}"] = layout(model)
    for name in FAMILIES:
        torch.manual_seed(1)
        answers[f"start {name}"] = moments(build(name, 1000), RECORDED_SAMPLE)
    save_file(answers, trials.HERE / "classifiers.safetensors")


def calibrate(model, images):
    """Gives each batch norm a scale and shift, and statistics near those of its input, as training would."""
    norms = [module for module in model.modules() if isinstance(module, nn.BatchNorm2d)]
    for norm in norms:
        norm.weight.uniform_(0.5, 1.5)
        norm.bias.uniform_(-0.2, 0.2)
        norm.momentum = 1
    if norms:
        model.train()(images)
    for norm in norms:
        norm.running_var += 0.1 * norm.running_var.mean()
    return model.eval()


@torch.no_grad()
def compare_whole(name):
    """At full width: the layout, the starting weights, and the logits from a state dict."""
    torch.manual_seed(1)
    model = build(name, 1000)
    images = torch.randn(2, 3, 299, 299) if name == "inception_v3" else torch.randn(4, 3, 95, 64)
    given = {"images": images, "moments": moments(model, COMPARED_SAMPLE)}
    calibrate(model, images)
    with tempfile.TemporaryDirectory() as folder:
        save_file(model.state_dict(), f"{folder}/state")
        save_file(given, f"{folder}/given")
        ours = trials.in_nnlua(f"{SUPPORT}.examine", name, folder, COMPARED_SAMPLE)
    logits, side = model(images), ours["side"].item()
    # Biases alone give much of each logit, so the part that depends on the image is held to the limit as well.
    errors = [trials.error(ours["logits"], logits),
              trials.error(ours["logits"] - ours["logits"].mean(0), logits - logits.mean(0)),
              trials.error(ours["smallest"], model(images[:, :, :side, :side]))]
    same_layout = torch.equal(ours["layout"], layout(model))
    print(f"{name}: {ours['layout'][0].item():,} parameters, {'the same' if same_layout else 'OTHER'} keys and shapes,",
          "the same start | logits {:.0e}, less their mean {:.0e}, at side {side} {:.0e}".format(*errors, side=side),
          flush=True)
    return same_layout and all(error < 1e-3 for error in errors)


def compare_training(name):
    _, divisor, small = FAMILIES[name]
    variant, side = f"{name}/{divisor}", 299 if name == "inception_v3" else 224
    cases = [(variant, "double", small, 3), (variant, "float", (4, 3, side, side), 1)]
    pairs = [trials.paired(trials.in_nnlua(f"{SUPPORT}.trial", *case), trial(*case)) for case in cases]
    return trials.report(variant, *pairs)


def compare(names):
    passed = [compare_whole(name) for name in names] + [compare_training(name) for name in names if name in FAMILIES]
    sys.exit(0 if all(passed) else "a limit was passed")


if __name__ == "__main__":
    compare(sys.argv[2:] or NAMES) if sys.argv[1:2] == ["--compare"] else record()
