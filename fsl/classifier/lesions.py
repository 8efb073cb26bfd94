"""One answer for each lesion, from the probabilities of its images.

Two photographs of one lesion say more than one does, but not twice as much: they tend to be wrong together. The mean
of their probabilities ignores the first fact, and their product ignores the second. A lesion's answer lies between.
"""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from scipy.special import softmax

from fsl.classifier.calibrated import Calibrated
from fsl.data.case import Case
from fsl.data.names import folded
from fsl.metrics.calibration import Floats, Numbers

# The correlation that is assumed until a fit's own groups say otherwise, and how many repeated images it is worth.
# `python -m benchmarks.study DATA verdicts` measures it on lesions of ISIC's training classes.
USUAL_CORRELATION = 0.75
USUAL_CORRELATION_WEIGHT = 20


def lesion_numbers(cases: Iterable[Case]) -> Numbers:
    """Number the lesions [N] from 0. A picture stands alone unless the data says which lesion it shows."""
    keys = [f"{folded(case.named_group)}/{folded(case.lesion)}" if case.lesion else f"//{case.id}" for case in cases]
    return pd.factorize(np.array(keys, dtype=object))[0]


def lesion_probabilities(calibrated: Calibrated, probabilities: Floats, lesion_of_image: Numbers) -> Floats:
    """Return the probabilities [L, C] of lesions [Q], which are numbered from 0, from those [Q, C] of their images.

    1. Find how alike the scores of one group's images are, from the classifier's held-out scores.
    2. Average the logarithms of each lesion's probabilities.
    3. Multiply by the number of independent images that the lesion is worth, and take the softmax.
    """
    pooled = pool_probabilities(probabilities, lesion_of_image, correlation_within_groups(calibrated))
    # A lesion of one image keeps that image's probabilities to the last digit, and so its decision.
    is_alone = np.bincount(lesion_of_image)[lesion_of_image] == 1
    pooled[lesion_of_image[is_alone]] = probabilities[is_alone]
    return pooled


def pool_probabilities(probabilities: Floats, group_of_image: Numbers, correlation: float) -> Floats:
    """Return the probabilities [G, C] of groups, from those [Q, C] of their images. Groups are numbered from 0.

    Scores with a pairwise `correlation` r make n images worth n / (1 + (n - 1) r) independent ones, which is the
    effective sample size of a cluster. So r = 0 gives the images' product, and r = 1 their geometric mean.
    """
    sizes = np.bincount(group_of_image)
    effective_sizes = sizes / (1 + (sizes - 1) * correlation)
    # A probability that has underflowed to 0 must not outvote every other image.
    logarithms = np.log(np.maximum(probabilities, np.finfo(np.float64).tiny))
    return softmax(effective_sizes[:, None] * _means(logarithms, group_of_image), axis=1)


def correlation_within_groups(calibrated: Calibrated) -> float:
    """Return how alike the held-out scores of one group's images are, from 0 to 1.

    A patient may have lesions of several classes, so only images that share both group and label are compared. With
    few such images the estimate leans on `USUAL_CORRELATION`, and with none it is that.
    """
    held_out = calibrated.held_out
    scores = calibrated.held_out_scores.double().numpy()[calibrated.judged]
    measured, repeats = intraclass_correlation(scores, held_out.labels, held_out.groups)
    return float(np.average([measured, USUAL_CORRELATION], weights=[repeats, USUAL_CORRELATION_WEIGHT]))


def intraclass_correlation(scores: Floats, labels: Numbers, groups: Numbers) -> tuple[float, int]:
    """Return the share of the variance of scores [N, C] within classes [N] that lies between their groups [N].

    Also return the number of images beyond each group's first, which is what the estimate rests on. If the share can't
    be measured, both are 0.
    """
    _, class_of_image = np.unique(labels, return_inverse=True)
    cases, case_of_image = np.unique(np.stack([groups, labels]), axis=1, return_inverse=True)
    case_of_image = case_of_image.ravel()
    n_images = len(labels)
    n_cases = cases.shape[1]
    n_classes = len(np.unique(labels))
    repeats = n_images - n_cases
    if repeats == 0 or n_cases == n_classes:
        return 0.0, 0

    # Adding one number to all of an image's scores changes none of its probabilities.
    centred = scores - scores.mean(axis=1, keepdims=True)
    case_means = _means(centred, case_of_image)[case_of_image]
    class_means = _means(centred, class_of_image)[class_of_image]

    # A one-way analysis of variance, with cases nested in classes and of unequal sizes.
    mean_square_within = ((centred - case_means) ** 2).sum() / repeats
    mean_square_between = ((case_means - class_means) ** 2).sum() / (n_cases - n_classes)
    share_of_class = np.bincount(case_of_image)[case_of_image] / np.bincount(class_of_image)[class_of_image]
    typical_size = (n_images - share_of_class.sum()) / (n_cases - n_classes)
    variance_between = max(0.0, (mean_square_between - mean_square_within) / typical_size)
    variance = variance_between + mean_square_within
    if variance == 0:
        return 0.0, 0
    return float(variance_between / variance), repeats


def _means(values: Floats, group_of_row: Numbers) -> Floats:
    """Return the mean [G, C] of values [N, C] in each group. Groups [N] are numbered from 0, and none is empty."""
    return pd.DataFrame(values).groupby(group_of_row).mean().to_numpy()
