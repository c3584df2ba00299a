"""How quickly a loaded run predicts on one core: a whole file, and one student's next 20 questions.

python benchmarks/serving.py RUN FILE
"""

import logging
import statistics
import sys
import time

import pandas as pd
from common import ANSWERCAST, measure, print_table

import answercast


def seconds(call, repeats):
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        call()
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def main():
    logging.getLogger("answercast").disabled = True
    run, frame = answercast.load(sys.argv[1], workers=1), pd.read_csv(sys.argv[2], dtype=str)
    run.predict(frame)  # loads the models
    held = pd.read_parquet(run.path / "holdout.parquet")
    usual = held.student[(held.history - held.history.median()).abs().idxmin()]
    upcoming = pd.DataFrame({"student": usual, "question": held.question.astype(str).unique()[:20]})
    row = {
        "rows a second": f"{len(frame) / seconds(lambda: run.predict(frame), 3):,.0f}",
        "20 questions, ms": round(1000 * seconds(lambda: run.predict(upcoming), 21)),
        "--help, s": f"{min(measure(ANSWERCAST, '--help').seconds for _ in range(3)):.1f}",
    }
    print_table([row])


if __name__ == "__main__":
    main()
