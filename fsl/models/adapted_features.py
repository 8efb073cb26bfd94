from fsl.models.activations import ActivationEmbedder, activations_for  # SHIM

__all__ = ["ActivationEmbedder", "activations_for"]
