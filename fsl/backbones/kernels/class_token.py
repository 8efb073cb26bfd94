"""A transformer's last block, for a network whose features are its class token."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import linear


class ClassTokenBlock(nn.Module):
    """Gives what one of timm's transformer blocks gives for the class token, and skips the work for the other tokens.

    With one query, no token's key or value need be made. Both are linear in the token, so:

    1. Carry each attention head's query back through the keys' weights, and compare it with the tokens themselves.
    2. Average the tokens by their attention, and apply the values' weights to that one average.

    The keys' bias adds the same to every token's logit, which the softmax cancels.
    """

    def __init__(self, block: nn.Module) -> None:
        super().__init__()
        self.block: Any = block

    @staticmethod
    def suits(block: Any) -> bool:
        """Whether `block` has plain attention, with no gate and with no norm on its queries or keys."""
        from timm.layers import Attention
        from timm.models.vision_transformer import Block

        if type(block) is not Block or type(block.attn) is not Attention:
            return False
        norms = (block.attn.q_norm, block.attn.k_norm, block.attn.norm)
        has_norms = not all(isinstance(norm, nn.Identity) for norm in norms)
        return not has_norms and getattr(block.attn, "gate", None) is None

    def forward(self, tokens: Tensor) -> Tensor:
        """Return the class token [N, 1, D] that follows from tokens [N, T, D], as the block does in eval mode."""
        block = self.block
        class_token = tokens[:, 0] + block.ls1(self._attend(block.norm1(tokens)))
        class_token = class_token + block.ls2(block.mlp(block.norm2(class_token)))
        return class_token.unsqueeze(1)

    def _attend(self, tokens: Tensor) -> Tensor:
        """Return attention's output [N, D] for the first of tokens [N, T, D]."""
        attention = self.block.attn
        by_head = (attention.num_heads, -1)
        query_weight, key_weight, value_weight = attention.qkv.weight.chunk(3)
        query_bias, _, value_bias = [None] * 3 if attention.qkv.bias is None else attention.qkv.bias.chunk(3)

        queries = attention.scale * linear(tokens[:, 0], query_weight, query_bias).unflatten(1, by_head)
        probes = torch.einsum("nhk,hkd->nhd", queries, key_weight.unflatten(0, by_head))
        averages = (probes @ tokens.mT).softmax(dim=2) @ tokens
        values = torch.einsum("nhd,hkd->nhk", averages, value_weight.unflatten(0, by_head)).flatten(1)
        if value_bias is not None:
            values = values + value_bias
        return attention.proj(values)
