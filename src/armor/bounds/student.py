"""Student's t bound."""

from math import sqrt

from scipy.special import stdtrit

from armor.bounds.method import Sample


def student_t(sample: Sample) -> float:
    """Right for normal means. Too bold where losses are so rare that the sample lacks them."""
    return predict_student_t(sample, sample.size)


def predict_student_t(sample: Sample, size: int) -> float:
    error = sample.values.std(ddof=1) / sqrt(size)
    return float(sample.values.mean() + stdtrit(size - 1, sample.delta) * error)
