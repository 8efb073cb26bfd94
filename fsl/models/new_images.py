from fsl.models.features import Chunk, Embedder  # SHIM

embed_new_images = Embedder.stream
__all__ = ["Chunk", "embed_new_images"]
