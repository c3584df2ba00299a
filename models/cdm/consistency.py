"""The EIRS paper's test of its assumption: a student's answers to questions that share a concept tend to agree."""

import numpy as np
from scipy import sparse, stats

from ...data.log import AnswerLog
from ...features.arrays import membership
from ...features.concepts import deepest_concepts


def consistency_test(log: AnswerLog) -> dict[str, float]:
    """Over a labelled log's students: the mean share of pairs that agree, and the paper's test that it tops a half.

    Any two answers of a student agree at least half of the time, so the share among all pairs stands beside it.
    """
    catalog = log.catalog
    concepts = deepest_concepts(catalog.question_concepts, catalog.concept_level)
    topics, topic = np.unique(concepts, axis=0, return_inverse=True)
    member = membership(topics, len(catalog.concepts))
    overlap, cells = (member @ member.T > 0).astype(float), (log.student, topic.reshape(-1)[log.question])
    right, wrong = (
        sparse.csr_array(((log.correct == outcome) * 1.0, cells), (len(catalog.students), len(topics)))
        for outcome in (1, 0)
    )

    def related_pairs(counts: sparse.csr_array) -> np.ndarray:
        return ((counts @ overlap) * counts).sum(axis=1) - counts @ overlap.diagonal()

    def all_pairs(counts: sparse.csr_array) -> np.ndarray:
        return counts.sum(axis=1) * (counts.sum(axis=1) - 1)

    counted = related_pairs(right + wrong) > 0
    if counted.sum() < 2:
        return {"students": counted.sum(), "agreement": np.nan, "agreement_of_any_pair": np.nan, "p_value": np.nan}
    related, anyhow = (
        (pairs(right) + pairs(wrong))[counted] / pairs(right + wrong)[counted] for pairs in (related_pairs, all_pairs)
    )
    return {
        "students": counted.sum(),
        "agreement": related.mean(),
        "agreement_of_any_pair": anyhow.mean(),
        "p_value": stats.ttest_1samp(related, 0.5, alternative="greater").pvalue,
    }
