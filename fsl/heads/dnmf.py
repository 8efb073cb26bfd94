"""k-NN on discriminative NMF (Fan, Cai and Niranjan, 2024)."""

from torch import Tensor

from fsl.errors import require_number
from fsl.heads.base import HEADS
from fsl.heads.subspace import NonNegativeHead
from fsl.subspaces import fast, paper
from fsl.subspaces.factors import Factors, random_start


@HEADS.register_built_in("dnmf")
class DNMF(NonNegativeHead):
    """Nearest neighbours among the codes of discriminative NMF, which also predict the supports' labels.

    From Fan, Cai and Niranjan, "Non-negative Subspace Feature Representation for Few-shot Learning in Medical Imaging"
    (2024), https://arxiv.org/abs/2404.02656.

    1. From the supports' features X and one-hot labels Q, find a basis U ≥ 0, codes V ≥ 0 and a linear map A of any
       sign that minimise ‖X − UVᵀ‖² + α‖Q − AVᵀ‖².
    2. With U fixed, find each query's non-negative code. A query has no label, so A takes no part.
    3. Let the supports whose codes are nearest the query's vote.

    Args:
        alpha: The weight α of the label term. `NonNegativeHead` describes the other arguments.
    """

    def __init__(
        self,
        rank: int = 30,
        solver: str = "fast",
        neighbours: int = 5,
        iterations: int | str = "auto",
        alpha: float = 0.5,
        *,
        unit_codes: bool = True,
    ) -> None:
        super().__init__(rank, solver, neighbours, iterations, unit_codes=unit_codes)
        require_number("model.alpha", alpha)
        self.alpha = alpha

    def solve(self, x: Tensor, members: Tensor) -> Factors:
        if self.solver == "paper":
            start = random_start(x, self.rank)
            return paper.dnmf(x, members, start, self.alpha, self.iterations)
        return fast.dnmf(x, members, self.rank, self.alpha, self.iterations)
