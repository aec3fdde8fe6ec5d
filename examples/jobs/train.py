"""Fits a line on every GPU of a job. torchrun finds its peers by itself."""

import argparse

import torch
from torch import distributed

parser = argparse.ArgumentParser()
parser.add_argument("--epochs", type=int, default=1)
epochs: int = parser.parse_args().epochs

has_gpus = torch.cuda.is_available()
device = torch.device(
    f"cuda:{distributed.get_node_local_rank()}" if has_gpus else "cpu"
)
distributed.init_process_group("nccl" if has_gpus else "gloo")
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(1, 1).to(device))
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for epoch in range(epochs):
    inputs = torch.randn(256, 1, device=device)
    loss = torch.nn.functional.mse_loss(model(inputs), 3 * inputs + 1)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    print(
        f"epoch {epoch} on {distributed.get_world_size()} ranks: loss {loss.item():.3f}"
    )
distributed.destroy_process_group()
