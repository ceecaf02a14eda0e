"""Small float networks of the kinds that users pass to `skipflow optimize`."""

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F


class Composite(nn.Module):
    """Calls `function(inputs..., layers...)`."""

    def __init__(self, function, *layers):
        super().__init__()
        self.function, self.layers = function, nn.ModuleList(layers)

    def forward(self, *inputs):
        return self.function(*inputs, *self.layers)


def create_conv(inputs, outputs, size=3, **options):
    return nn.Conv2d(inputs, outputs, size, padding=size // 2, **options)


def create_norm(channel_count):
    norm = nn.BatchNorm2d(channel_count)
    norm.running_mean.normal_(0, 0.1)
    norm.running_var.uniform_(0.5, 2)
    return norm


def create_plain(activation=nn.ReLU):
    layers = create_conv(3, 8), activation(), create_conv(8, 8), activation(), create_conv(8, 3, 1)
    return nn.Sequential(*layers)


def create_residual_classifier():
    def run(x, stem, norm, first, second, linear):
        x = stem(x)
        x = F.max_pool2d(F.relu(x + second(F.relu(first(F.relu(norm(x)))))), 2)
        return linear(F.adaptive_avg_pool2d(x, 1).view(len(x), -1)).softmax(1)

    convs = create_conv(4, 4, bias=False), nn.Sequential(create_conv(4, 4), create_norm(4))
    return Composite(run, create_conv(3, 4), create_norm(4), *convs, nn.Linear(4, 5))


def create_inverted_residual():
    def run(x, stem, expand, depthwise, gate, project):
        x = F.hardswish(stem(x))
        y = F.silu(depthwise(F.relu6(expand(x))))
        return x + project(y * gate(y.mean((2, 3), keepdim=True)).sigmoid())

    convs = create_conv(4, 8, 1), create_conv(8, 8, groups=8), create_conv(8, 8, 1)
    return Composite(run, create_conv(3, 4), *convs, create_conv(8, 4, 1))


def create_unet():
    def run(x, stem, down, up, prelu, head):
        skip = F.leaky_relu(stem(x), 0.1)
        low = F.relu(down(F.avg_pool2d(skip, 2)))
        joined = torch.cat([skip, prelu(up(low)), F.interpolate(low, size=(8, 8))], 1)
        return F.interpolate(x, scale_factor=2) + F.pixel_shuffle(head(joined), 2)

    up = nn.ConvTranspose2d(4, 2, 2, 2)
    return Composite(
        run, create_conv(3, 4), create_conv(4, 4), up, nn.PReLU(2), create_conv(10, 12)
    )


def create_two_headed():
    def run(x, y, first, second, pixelwise, linear):
        hidden = torch.tanh(first(x) + second(y))
        return pixelwise(hidden.permute(0, 2, 1)), linear(hidden.flatten(1))

    convs = nn.Conv1d(2, 4, 3), nn.Conv1d(2, 4, 3)
    return Composite(run, *convs, nn.Linear(4, 3), nn.Linear(24, 2, bias=False))


def write_model(path, module, *arrays, batch_size=1):
    examples = tuple(torch.from_numpy(array[:batch_size]) for array in arrays)
    torch.onnx.export(module.eval(), examples, path, opset_version=17, dynamo=False)
    return path


def create_frames(count=48, shape=(3, 8, 8), seed=0):
    return np.random.default_rng(seed).standard_normal((count, *shape), np.float32)
