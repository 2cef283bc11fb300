"""An all-reduce benchmark that prints nccl-tests' table. Runs on the hosts, under their Python 3.8+."""

import argparse
import fcntl
import os
import socket
import struct
import sys
import time
from typing import Any

SIOCGIFADDR = 0x8915


def size(text: str) -> int:
    return int(text.rstrip("KMG")) << 10 * ("KMG".find(text[-1]) + 1)


def interface_towards(address: str) -> str:
    """Left alone, gloo uses what the host's name resolves to, which is often loopback."""
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        try:
            probe.connect((address, 9))  # chooses a route, and sends nothing
        except OSError:
            return ""
        for _, name in socket.if_nameindex():
            try:
                answer = fcntl.ioctl(probe, SIOCGIFADDR, struct.pack("256s", name.encode()))
            except OSError:
                continue
            if socket.inet_ntoa(answer[20:24]) == probe.getsockname()[0]:
                return name
    return ""


def join(torch: Any, backend: str) -> Any:
    """Returns this rank's device."""
    if backend == "nccl":
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    elif interface := interface_towards(os.environ["MASTER_ADDR"]):
        os.environ.setdefault("GLOO_SOCKET_IFNAME", interface)
    torch.distributed.init_process_group(backend)
    return torch.device("cuda", torch.cuda.current_device()) if backend == "nccl" else torch.device("cpu")


def measure(torch: Any, device: Any, count: int, warmup: int, iterations: int) -> "tuple[float, int]":
    """The slowest rank's seconds per all-reduce, and the number of wrong elements on all ranks."""
    dist = torch.distributed
    ranks = dist.get_world_size()

    def reduced(value: float, operation: Any) -> float:
        cell = torch.tensor([value], dtype=torch.float64, device=device)
        dist.all_reduce(cell, operation)
        return float(cell.item())

    data = torch.full((count,), dist.get_rank() + 1.0, dtype=torch.float32, device=device)
    dist.all_reduce(data)
    wrong = (data != ranks * (ranks + 1) / 2).sum().item()
    data.zero_()
    for _ in range(warmup):
        dist.all_reduce(data)
    wrong = reduced(wrong, dist.ReduceOp.SUM)  # also lines the ranks up
    start = time.perf_counter()
    for _ in range(iterations):
        dist.all_reduce(data)
    if device.type == "cuda":
        torch.cuda.synchronize()
    return reduced((time.perf_counter() - start) / iterations, dist.ReduceOp.MAX), int(wrong)


def main() -> None:
    parser = argparse.ArgumentParser()
    for flag, name in (("-b", "smallest"), ("-e", "largest")):
        parser.add_argument(flag, dest=name, type=size)
    for flag, name in (("-f", "factor"), ("-n", "iterations"), ("-w", "warmup")):
        parser.add_argument(flag, dest=name, type=int)
    parser.add_argument("--backend")
    given = parser.parse_args()
    try:
        import torch.distributed
    except ImportError as error:
        sys.exit(f"{sys.executable} cannot import torch: {error} (name an environment with --venv)")

    backend = given.backend.replace("auto", "nccl" if torch.cuda.is_available() else "gloo")
    device = join(torch, backend)
    ranks = torch.distributed.get_world_size()
    leader = torch.distributed.get_rank() == 0

    def say(text: str) -> None:
        if leader:
            print(text)

    # Gathering objects would need NumPy.
    own = f"Pid {os.getpid()} on {socket.gethostname()} device {device.index or 0}".encode()[:200].ljust(200)
    places = [torch.zeros(200, dtype=torch.uint8, device=device) for _ in range(ranks)]
    torch.distributed.all_gather(places, torch.tensor(list(own), dtype=torch.uint8, device=device))
    say(f"# Collective test starting: all_reduce\n# torch {torch.__version__}, back end {backend}")
    for rank, place in enumerate(places):
        say(f"#  Rank {rank} {bytes(place.tolist()).decode(errors='replace').strip()}")
    say("#       size         count   type  redop         time       algbw       busbw  #wrong")
    rates, errors = [], 0
    asked = given.smallest
    while asked <= given.largest:
        count = max(1, asked // 4)
        seconds, wrong = measure(torch, device, count, given.warmup, given.iterations)
        algbw = 4 * count / seconds / 1e9
        rates.append(algbw * 2 * (ranks - 1) / ranks)
        errors += wrong
        figures = f"{seconds * 1e6:12.1f} {algbw:11.6f} {rates[-1]:11.6f} {wrong:7}"
        say(f"{4 * count:12} {count:13}  float    sum {figures}")
        asked *= given.factor
    say(f"# Out of bounds values : {errors} {'FAILED' if errors else 'OK'}")
    say(f"# Avg bus bandwidth    : {sum(rates) / len(rates):g}")
    torch.distributed.destroy_process_group()


if __name__ == "__main__":
    main()
