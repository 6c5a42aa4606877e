"""A model for `abtest backends --model examples/resnet.py:resnet18`. It needs torchvision."""

import torch
import torchvision


def resnet18():
    return torchvision.models.resnet18(), torch.randn(1, 3, 224, 224)
