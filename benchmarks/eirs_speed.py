"""EIRS-IRT with 100 candidates and 5 kept for every answer, on one core, beside the row-by-row reference.

python benchmarks/eirs_speed.py [DATA]
"""

import sys
from unittest.mock import patch

from common import SHARED, print_table
from eirs_reference import reference_losses
from workbench import first_fold, first_rows, timed_fit


def main():
    train, valid = first_fold(sys.argv[1] if sys.argv[1:] else SHARED / "data" / "junyi")
    timed_fit("irt", (valid, valid), "paper", epochs=1)  # warms up
    speeds = {
        "vectorised": timed_fit("irt", (train, valid), "paper", epochs=3)[1],
        "vectorised, default sampling": timed_fit("irt", (train, valid), epochs=3)[1],
    }

    def row_by_row(backbone, bank, traits, student, correct, p_correct, sampler, draws, settings):
        sides = [
            (side // 2, side % 2) for side, count in enumerate(sampler.answer_count.tolist()) for _ in range(count)
        ]
        answers = [
            (who, question, right) for (who, right), question in zip(sides, sampler.answers.tolist(), strict=False)
        ]
        batch = zip(student.tolist(), correct.tolist(), p_correct, strict=True)
        return reference_losses(backbone, bank, traits, answers, batch, sampler, draws, settings)

    few = first_rows(valid, 6000)
    with patch("answercast.models.cdm.model.ranking_loss", row_by_row):
        speeds["row by row"] = timed_fit("irt", (few, few), "paper", epochs=1)[1]
    print_table([{"EIRS-IRT": name, "answers a second": f"{speed:,.0f}"} for name, speed in speeds.items()])


if __name__ == "__main__":
    main()
