"""Item analysis beside the IRT packages on PyPI: agreement on the SAT12 exam, and speed on a large simulated one.

    python -m venv PEERS && PEERS/bin/pip install mirt==1.2.0 girth==0.8.0
    python benchmarks/item_analysis.py PEERS/bin/python

Each tool starts from answers in memory, after a small fit that warms it up, and gives difficulties, discriminations
and abilities. Ours also fits the pooled curves, and makes the whole of questions.csv and scores.csv.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

TOOLS = ["answercast", "mirt, accelerated", "mirt", "girth"]


def prepare(tool, right):
    """A function that analyses the [students, questions] outcomes."""
    if tool == "girth":
        import girth

        def fit():
            found = girth.twopl_mml(right.T)
            return found["Difficulty"], found["Discrimination"], found["Ability"]

    elif tool.startswith("mirt"):
        import mirt

        def fit():
            found = mirt.fit_mirt(
                right, compute_standard_errors=False, accelerate="none" if tool == "mirt" else "squarem"
            )
            questions = found.model.parameters
            return questions["difficulty"], questions["discrimination"], mirt.fscores(found, right).theta.ravel()

    else:
        from answercast.models.diagnosis.questions import analyse_items
        from answercast.models.diagnosis.students import student_table

        log = as_log(right)

        def fit():
            items = analyse_items(log)
            students = student_table(log, items.two_pl).set_index("student").sort_index()
            return items.table.irt_difficulty, items.table.discrimination, students.ability

    return fit


def as_log(right):
    import pandas as pd

    from answercast.data.readers.reading import read_dataset
    from answercast.data.readers.schema import Schema

    sheet = pd.DataFrame(right, [f"s{code:09}" for code in range(len(right))]).add_prefix("Q")
    log = read_dataset(sheet.rename_axis("student").reset_index(), Schema()).log
    return log.take(log.timeline_order())


def work(tool, answers, out):
    """In the tool's own interpreter. A quick tool gets the best of three runs."""
    right, costs = np.load(answers).astype(int), []
    prepare(tool, right[:300, :10])()
    fit = prepare(tool, right)
    while len(costs) < 3 and sum(seconds for seconds, _ in costs) < 8:
        began, cpu = time.perf_counter(), time.process_time()
        difficulty, discrimination, ability = fit()
        costs.append((time.perf_counter() - began, time.process_time() - cpu))
    np.savez(out, difficulty=difficulty, discrimination=discrimination, ability=ability, cost=min(costs))


def run(tool, right, arguments):
    """None if it takes too long."""
    with tempfile.TemporaryDirectory() as folder:
        answers, out = Path(folder, "answers.npy"), Path(folder, "out.npz")
        np.save(answers, right)
        python = sys.executable if tool == "answercast" else arguments.peers
        try:
            subprocess.run([python, __file__, "--work", tool, answers, out], check=True, timeout=arguments.limit)
        except subprocess.TimeoutExpired:
            return None
        return dict(np.load(out))


def agreement(found, reference):
    names = ("difficulty", "discrimination", "ability")
    return {name: float(np.corrcoef(found[name], reference[name])[0, 1]) for name in names}


def main():
    import pandas as pd
    from common import SHARED, print_table

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("peers", help="a Python that has mirt and girth")
    parser.add_argument("--limit", type=float, default=60, help="the seconds that one tool may take")
    arguments = parser.parse_args()

    sheet = pd.read_csv(SHARED / "data/formats/exam-wide.csv", index_col=0)
    right = (sheet.iloc[1:] == sheet.iloc[0]).to_numpy()
    ours = run("answercast", right, arguments)
    print_table([{"SAT12, ours with": peer} | agreement(ours, run(peer, right, arguments)) for peer in TOOLS[2:]])

    random = np.random.default_rng(0)
    slope, difficulty, ability = random.lognormal(0, 0.3, 100), random.normal(size=100), random.normal(size=50_000)
    right = random.logistic(size=(50_000, 100)) < slope * (ability[:, None] - difficulty)
    truth, rows = {"difficulty": difficulty, "discrimination": slope, "ability": ability}, []
    for tool in TOOLS:
        row = {"50,000 by 100, with the truth": tool, "seconds": f"over {arguments.limit:g}"}
        if found := run(tool, right, arguments):
            seconds, cpu = (f"{cost:.2f}" for cost in found["cost"])
            row |= {"seconds": seconds, "CPU seconds": cpu} | agreement(found, truth)
        rows.append(row)
    print_table(rows)


if __name__ == "__main__":
    work(*sys.argv[2:]) if sys.argv[1:2] == ["--work"] else main()
