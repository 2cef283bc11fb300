"""Stand-ins for the GPU vendors' tools and for InfiniBand's sysfs, which need hardware.

Each gives sh text for `host.install`, or files for `host.fake_sys_class`. The layouts follow output
that the tools' users have published; the values are made up.
"""

import json
import shlex


def _answering(answers):
    """A tool that knows only these arguments, as the real one refuses wrong ones."""
    cases = "".join(
        f"{shlex.quote(arguments)}) printf '%s\\n' {shlex.quote(text)} ;;\n"
        for arguments, text in answers.items()
    )
    return f'case "$*" in\n{cases}*) echo "unknown arguments: $*" >&2; exit 2 ;;\nesac'


def nvidia_smi(count=8, model="NVIDIA H100 80GB HBM3", driver="550.54.15", processes=()):
    return _answering(
        {
            "--query-gpu=index,name,driver_version --format=csv,noheader": "\n".join(
                f"{index}, {model}, {driver}" for index in range(count)
            ),
            "--query-compute-apps=pid,process_name,used_memory --format=csv,noheader,nounits": "\n".join(
                f"{pid}, {name}, 1024" for pid, name in processes
            ),
        }
    )


def amd_smi(count=8, processes=(), wrapped=True):
    gpu = {"asic": {"market_name": "AMD Instinct MI300X"}, "driver": {"name": "amdgpu", "version": "6.8.5"}}
    gpus = [{"gpu": index, **gpu} for index in range(count)]

    def listed(index):
        memory = {"vram_mem": {"value": 2**30 if index == 0 else 0, "unit": "B"}}
        infos = [{"name": name, "pid": pid, "memory_usage": memory} for pid, name in processes]
        return [{"process_info": info} for info in infos or ["No running processes detected"]]

    return _answering(
        {
            "static --asic --driver --json": json.dumps({"gpu_data": gpus} if wrapped else gpus, indent=4),
            "process --json": json.dumps(
                [{"gpu": index, "process_list": listed(index)} for index in range(count)], indent=4
            ),
        }
    )


def rocm_smi(count=8, processes=()):
    cards = {
        f"card{index}": {"Card series": "AMD Instinct MI300X", "Card model": "0x74a1"}
        for index in range(count)
    }
    rows = [f"{pid}\t{name}\t1     \t{2**30}\t0        \t0           \t" for pid, name in processes]
    table = ["===== KFD Processes =====", "PID \tPROCESS NAME\tGPU(s)\tVRAM USED\tSDMA USED\tCU OCCUPANCY\t"]
    return _answering(
        {
            "--showproductname --showdriverversion --json": "WARNING: a device is in a low-power state\n"
            + json.dumps(cards | {"system": {"Driver version": "6.8.5"}}),
            "--showpids": "\n".join([*table, *rows, "77\tmonitor\t0\t0\t0\t0\t"]),
        }
    )


def npu_smi(count=8, processes=(), health="OK"):
    rule = "+" + "=" * 27 + "+" + "=" * 15 + "+" + "=" * 30 + "+"
    lines = [
        "| npu-smi 24.1.0                   Version: 24.1.0                         |",
        "| NPU   Name                | Health        | Power(W)    Temp(C)          |",
        "| Chip                      | Bus-Id        | AICore(%)   HBM-Usage(MB)    |",
    ]
    for index in range(count):
        state = "OK" if index else health
        lines += [
            rule,
            f"| {index}     910B3               | {state:13} | 90.5        40               |",
            f"| 0                         | 0000:C{index}:00.0  | 0           3000 / 65536     |",
        ]
    lines += [rule, "| NPU     Chip              | Process id    | Process name | Process memory(MB) |", rule]
    lines += [
        f"| 0       0                 | {pid:<13} | {name:12} | 1024               |"
        for pid, name in processes
    ]
    return _answering({"info": "\n".join([*lines, "| No running processes found in NPU 1 |", rule])})


def sysfs_port(
    device, layer="InfiniBand", state="4: ACTIVE", rate="400 Gb/sec (4X NDR)", firmware="28.39.1002"
):
    port = f"infiniband/{device}/ports/1"
    return {
        f"{port}/link_layer": layer,
        f"{port}/state": state,
        f"{port}/rate": rate,
        f"infiniband/{device}/fw_ver": firmware,
    }
