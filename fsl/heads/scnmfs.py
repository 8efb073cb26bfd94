"""k-NN on supervised constrained NMF (Fan, Cai and Niranjan, 2024)."""

from torch import Tensor

from fsl.errors import require_number
from fsl.heads.base import HEADS
from fsl.heads.subspace import NonNegativeHead
from fsl.subspaces import fast, paper
from fsl.subspaces.factors import Factors, random_start


@HEADS.register_built_in("scnmfs")
class SCNMFS(NonNegativeHead):
    """Nearest neighbours among the codes of supervised constrained NMF, in which a class's supports share one code.

    From Fan, Cai and Niranjan, "Non-negative Subspace Feature Representation for Few-shot Learning in Medical Imaging"
    (2024), https://arxiv.org/abs/2404.02656.

    1. From the supports' features X and one-hot labels Q, find a basis U ≥ 0 and one code for each class, Z ≥ 0, that
       minimise ‖X − UZᵀQ‖² + β‖U‖².
    2. With U fixed, find each query's non-negative code.
    3. Let the supports whose codes are nearest the query's vote.

    Args:
        beta: The weight β of the penalty on the basis. `NonNegativeHead` describes the other arguments.
    """

    def __init__(
        self,
        rank: int = 30,
        solver: str = "fast",
        neighbours: int = 5,
        iterations: int | str = "auto",
        beta: float = 0.5,
    ) -> None:
        # A class's supports share one code, so none has a shorter one than the others.
        super().__init__(rank, solver, neighbours, iterations, unit_codes=False)
        require_number("model.beta", beta)
        self.beta = beta

    def solve(self, x: Tensor, members: Tensor) -> Factors:
        if self.solver == "paper":
            # The start needs a code for each class, so it takes its shape from the class sums.
            start = random_start(members @ x, self.rank)
            return paper.scnmfs(x, members, start, self.beta, self.iterations)
        return fast.scnmfs(x, members, self.rank, self.beta, self.iterations)
