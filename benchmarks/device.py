"""Training speed and peak memory of each torch model on a device, and its agreement with the CPU.

python benchmarks/device.py [--device auto] [--answers N]. It needs no data, and takes under 8 minutes.
"""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from resource import RUSAGE_SELF, getrusage

import numpy as np
import torch
from common import print_table
from workbench import first_fold, first_rows, timed_fit

from answercast.models import REGISTRY, model_class
from answercast.models.base import Runtime
from answercast.models.networks.devices import resolve_device


def measure_model(name, preset, device, examples):
    """In a process of its own, so that the peak is this model's."""
    few = [first_rows(own, 2000) for own in examples]
    timed_fit(name, few, preset, device, epochs=1)  # warms up
    model, speed = timed_fit(name, examples, preset, device, epochs=1)
    peak = getrusage(RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    if device.startswith("cuda"):
        peak = torch.cuda.max_memory_allocated(device)
    on_cpu = type(model)(model.settings, Runtime())
    on_cpu.restore(model.dump())
    inputs, rows = few[1].inputs, few[1].outcomes.rows
    gap = np.abs(np.column_stack(model.predict(inputs, rows)) - np.column_stack(on_cpu.predict(inputs, rows))).max()
    return {
        "model": name,
        "preset": preset,
        "answers a second": f"{speed:,.0f}",
        "peak GB": f"{peak / 1e9:.2f}",
        "validation loss": min(model.curve),
        "largest logit gap to the CPU": float(gap),
    }


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--device", default="auto")
    parser.add_argument("--answers", type=int, help="by default 60,000 on a CPU and 500,000 elsewhere")
    arguments = parser.parse_args()
    device = resolve_device(arguments.device)
    examples = first_fold(arguments.answers or (60_000 if device == "cpu" else 500_000))
    jobs = [(name, "default") for name in REGISTRY if model_class(name).USES_TORCH]
    jobs += [(name, "paper") for name in ("bst", "autoint", "irt")]
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        rows = [pool.submit(measure_model, *job, device, examples).result() for job in jobs]
    print_table(rows)
    if max(row["largest logit gap to the CPU"] for row in rows) > 0.02:
        sys.exit(f"{device} disagrees with the CPU")


if __name__ == "__main__":
    main()
