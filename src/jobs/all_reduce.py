"""Times an all-reduce among torchrun's workers, and prints its bus bandwidth."""

import time

import torch
from torch import distributed

ROUNDS = 20


def seconds_for(rounds: int, values: torch.Tensor) -> float:
    started = time.perf_counter()
    for _ in range(rounds):
        distributed.all_reduce(values, distributed.ReduceOp.MAX)
    values[0].item()  # Waits for the GPU.
    return time.perf_counter() - started


def main() -> None:
    # Without GPUs NCCL names no network, so that cannot pass for a fast one.
    has_gpus = torch.cuda.is_available()
    if has_gpus:
        torch.cuda.set_device(distributed.get_node_local_rank())
    distributed.init_process_group("nccl" if has_gpus else "gloo")
    rank, ranks = distributed.get_rank(), distributed.get_world_size()
    size, device = (1 << 30, "cuda") if has_gpus else (1 << 20, "cpu")
    values = torch.full((size // 4,), float(rank), device=device)
    seconds_for(5, values)
    seconds = seconds_for(ROUNDS, values) / ROUNDS
    if values.min().item() != ranks - 1:
        raise SystemExit("the all-reduce gave a wrong result")
    if rank == 0:
        # Each rank sends and receives this share of the data.
        share = 2 * (ranks - 1) / ranks
        print(f"keelway bus bandwidth: {size * share / seconds / 1e9:.3f} GB/s")
    distributed.destroy_process_group()


main()
