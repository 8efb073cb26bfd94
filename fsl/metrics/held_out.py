"""Names that are on their way out."""

from fsl.metrics.estimates import Estimate

Rate = Estimate


class BalancedRate(Estimate):
    of = Estimate.of_average
