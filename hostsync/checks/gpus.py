"""What nvidia-smi, amd-smi, rocm-smi and npu-smi say about a host's accelerators."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

_MIB = 2**20
_UNITS = {"B": 1, "KB": 2**10, "MB": _MIB, "GB": 2**30}
_NVIDIA_GPU = re.compile(r"[0-9]+, (.+), (\S+)")
_NVIDIA_PROCESS = re.compile(r"([0-9]{1,10}), (.*), (?:([0-9]{1,12})|\S+|\[.*\])")
_NVIDIA_FAULT = re.compile(r"Unable to|ERR!|GPU is lost|requires reset|Unknown Error", re.IGNORECASE)
_ROCM_PROCESS = re.compile(
    r"([0-9]{1,10})\s+(\S.{0,100}?)\s+([0-9]{1,4})\s+(?:([0-9]{1,19})|UNKNOWN)\s+\S+(?:\s+\S+)?"
)
_ASCEND_HEALTH = ("OK", "Warning", "Alarm", "Critical", "UNKNOWN")


@dataclass(frozen=True)
class GpuProcess:
    pid: int
    name: str
    memory: int | None


@dataclass
class Gpus:
    """One model for each device."""

    models: list[str] = field(default_factory=list)
    driver: str | None = None
    faults: list[str] = field(default_factory=list)


def nvidia_gpus(text: str) -> Gpus:
    """A GPU that has fallen off the bus is an error line among the others' rows."""
    gpus = Gpus()
    for line in map(str.strip, text.splitlines()):
        if _NVIDIA_FAULT.search(line):
            gpus.faults.append(line)
        elif match := _NVIDIA_GPU.fullmatch(line[:300]):
            gpus.models.append(match[1])
            gpus.driver = match[2]
    return gpus


def nvidia_processes(text: str) -> Iterator[GpuProcess]:
    for line in text.splitlines():
        if match := _NVIDIA_PROCESS.fullmatch(line.strip()[:1000]):
            yield GpuProcess(int(match[1]), match[2], int(match[3]) * _MIB if match[3] else None)


def amd_gpus(text: str) -> Gpus:
    gpus = Gpus()
    for gpu in _amd_entries(text):
        asic, driver = _mapping(gpu.get("asic")), _mapping(gpu.get("driver"))
        gpus.models.append(_first_known(asic, "market_name", "device_id") or "AMD GPU")
        gpus.driver = _first_known(driver, "version", "driver_version") or gpus.driver
    return gpus


def amd_processes(text: str) -> Iterator[GpuProcess]:
    """A process is listed under every GPU, with no memory on those that it does not use."""
    for gpu in _amd_entries(text):
        listed = gpu.get("process_list")
        for item in listed if isinstance(listed, list) else [gpu]:
            process = _mapping(_mapping(item).get("process_info", item))
            memory = _amd_bytes(
                _mapping(process.get("memory_usage")).get("vram_mem", process.get("mem_usage"))
            )
            if isinstance(process.get("pid"), int) and memory != 0:
                yield GpuProcess(process["pid"], str(process.get("name", "")), memory)


def rocm_gpus(text: str) -> Gpus:
    document = _mapping(_json_in(text))
    cards = [_mapping(card) for name, card in document.items() if re.fullmatch("card[0-9]+", name)]
    models = [_first_known(card, "card series", "card model") or "AMD GPU" for card in cards]
    return Gpus(models, _first_known(_mapping(document.get("system")), "driver version"))


def rocm_processes(text: str) -> Iterator[GpuProcess]:
    """Monitors that have only opened the driver are listed too, with no GPU."""
    for line in text.splitlines():
        match = _ROCM_PROCESS.fullmatch(" ".join(line[:300].split()))
        if match and int(match[3]):
            yield GpuProcess(int(match[1]), match[2], int(match[4]) if match[4] else None)


def ascend_gpus(text: str) -> Gpus:
    """Each chip has a row with its name and health. A board with two chips has two."""
    version = re.search(r"Version:\s*(\S+)", text)
    gpus = Gpus(driver=version[1] if version else None)
    for cells in _table_rows(text.partition("Process id")[0]):
        health = next((index for index, cell in enumerate(cells) if cell in _ASCEND_HEALTH), 0)
        number, _, model = " ".join(cells[:health]).partition(" ")
        if number.isdecimal() and model:
            gpus.models.append(model if model.startswith("Ascend") else f"Ascend {model}")
            if cells[health] not in ("OK", "Warning"):
                gpus.faults.append(f"NPU {number} has health {cells[health]}")
    return gpus


def ascend_processes(text: str) -> Iterator[GpuProcess]:
    header, _, table = text.partition("Process id")[2].partition("\n")
    unit = 1 if "memory(B)" in header else _MIB
    for cells in _table_rows(table):
        if len(cells) >= 4 and re.fullmatch("[0-9]{1,10}", cells[1]):
            memory = int(cells[3]) * unit if re.fullmatch("[0-9]{1,19}", cells[3]) else None
            yield GpuProcess(int(cells[1]), cells[2], memory)


def _table_rows(text: str) -> Iterator[list[str]]:
    for line in map(str.strip, text.splitlines()):
        if line.startswith("|"):
            yield [" ".join(cell.split()) for cell in line.strip("|").split("|")]


def _json_in(text: str) -> Any:
    """The AMD tools print warnings around their JSON."""
    for start in list(re.finditer(r"^[\[{]", text, re.MULTILINE))[:20]:
        try:
            return json.JSONDecoder().raw_decode(text, start.start())[0]
        except (ValueError, RecursionError):
            continue
    return None


def _amd_entries(text: str) -> list[dict[str, Any]]:
    """A list, or in newer releases a list under `gpu_data`."""
    document = _json_in(text)
    entries = document.get("gpu_data", [document]) if isinstance(document, dict) else document
    return (
        [_mapping(entry) for entry in entries if "gpu" in _mapping(entry)]
        if isinstance(entries, list)
        else []
    )


def _mapping(value: Any) -> dict[str, Any]:
    """Keys change case between releases, and a missing section is the text N/A."""
    return {key.lower(): item for key, item in value.items()} if isinstance(value, dict) else {}


def _first_known(mapping: dict[str, Any], *keys: str) -> str | None:
    return next(
        (str(mapping[key]).strip() for key in keys if mapping.get(key) not in (None, "", "N/A")), None
    )


def _amd_bytes(amount: Any) -> int | None:
    if isinstance(amount, dict):
        amount = f"{amount.get('value')} {amount.get('unit', 'B')}"
    match = re.fullmatch(r"([0-9]{1,19}(?:\.[0-9]+)?) ?([KMG]?B)?", str(amount))
    return int(float(match[1]) * _UNITS[match[2] or "B"]) if match else None


@dataclass(frozen=True)
class Tool:
    """A vendor's tool: which probes run it, and how to read them."""

    name: str
    vendor: str
    probe: str
    read_gpus: Callable[[str], Gpus]
    process_probe: str
    read_processes: Callable[[str], Iterator[GpuProcess]]


TOOLS = (
    Tool("nvidia-smi", "NVIDIA", "nvidia", nvidia_gpus, "nvidia_processes", nvidia_processes),
    Tool("npu-smi", "Ascend", "ascend", ascend_gpus, "ascend", ascend_processes),
    Tool("amd-smi", "AMD", "amd", amd_gpus, "amd_processes", amd_processes),
    Tool("rocm-smi", "AMD", "rocm", rocm_gpus, "rocm_processes", rocm_processes),
)
