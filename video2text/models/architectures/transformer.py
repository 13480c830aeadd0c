"""A pre-norm Transformer: one encoder layer over a spatial grid, and a decoder with a key-value cache."""

from keras import layers, ops

from video2text import limits
from video2text.models.architectures.base import Architecture, DecoderOutput, LayerGroup, Tensors
from video2text.models.layers import DotProductAttention, PositionEmbedding
from video2text.runtime.tensors import Tensor

_EMBEDDING_SCALE = 4.0


class AttentionBlock(LayerGroup):
    """The layers of one attention sublayer. Its input projection gives queries, or queries, keys and values."""

    def __init__(self, units: int, head_count: int, projection_count: int, causal: bool = False) -> None:
        self.norm = layers.LayerNormalization()
        self.input_projection = layers.Dense(projection_count * units)
        self.attention = DotProductAttention(head_count, causal)
        self.output_projection = layers.Dense(units)


class FeedForwardBlock(LayerGroup):
    def __init__(self, units: int) -> None:
        self.norm = layers.LayerNormalization()
        self.expansion = layers.Dense(2 * units, "relu")
        self.output_projection = layers.Dense(units)


class Transformer(Architecture):
    input_names = ("grid",)
    attended_input = "grid"

    def create_layers(self) -> None:
        units, heads, layer_indices = self.config.units, self.config.heads, range(self.config.layers)
        self.grid_standardization = self.create_standardization()
        self.grid_projection = layers.Dense(units)
        self.grid_position_embedding = PositionEmbedding()
        self.encoder_attention = AttentionBlock(units, heads, 3)
        self.encoder_feed_forward = FeedForwardBlock(units)
        self.encoder_norm = layers.LayerNormalization()
        self.memory_projections = [layers.Dense(2 * units) for _ in layer_indices]
        self.embedding = self.create_embedding(units)
        self.position_embedding = PositionEmbedding(limits.MAX_TOKENS)
        self.self_attention = [AttentionBlock(units, heads, 3, causal=True) for _ in layer_indices]
        self.cross_attention = [AttentionBlock(units, heads, 1) for _ in layer_indices]
        self.feed_forward = [FeedForwardBlock(units) for _ in layer_indices]
        self.decoder_norm = layers.LayerNormalization()
        self.output_projection = layers.Dense(self.vocabulary_size)

    def encode(self, inputs: Tensors) -> tuple[Tensors, Tensors]:
        x = self.grid_projection(self.apply_dropout(self.grid_standardization(inputs["grid"])))
        x, block = self.grid_position_embedding(x), self.encoder_attention
        x, _ = self._add_attention(block, x, *ops.split(block.input_projection(block.norm(x)), 3, axis=-1))
        memory = self.encoder_norm(self._add_feed_forward(self.encoder_feed_forward, x))
        state, context = {}, {}
        for index, projection in enumerate(self.memory_projections):
            state[f"key_cache_{index}"], state[f"value_cache_{index}"] = memory[:, :0], memory[:, :0]
            context[f"keys_{index}"], context[f"values_{index}"] = ops.split(projection(memory), 2, axis=-1)
        return state, context

    def decode(self, tokens: Tensor, state: Tensors, context: Tensors) -> DecoderOutput:
        x = self.apply_dropout(self.position_embedding(self.embedding(tokens), state["key_cache_0"]) * _EMBEDDING_SCALE)
        next_state: Tensors = {}
        for index, block in enumerate(self.self_attention):
            queries, keys, values = ops.split(block.input_projection(block.norm(x)), 3, axis=-1)
            keys = ops.concatenate([state[f"key_cache_{index}"], keys], axis=1)
            values = ops.concatenate([state[f"value_cache_{index}"], values], axis=1)
            next_state |= {f"key_cache_{index}": keys, f"value_cache_{index}": values}
            x, _ = self._add_attention(block, x, queries, keys, values)

            cross_block, memory = self.cross_attention[index], (context[f"keys_{index}"], context[f"values_{index}"])
            queries = cross_block.input_projection(cross_block.norm(x))
            x, attention_weights = self._add_attention(cross_block, x, queries, *memory)
            x = self._add_feed_forward(self.feed_forward[index], x)
        return DecoderOutput(x, next_state, attention_weights)

    def compute_logits(self, hidden: Tensor, context: Tensors) -> Tensor:
        return super().compute_logits(self.decoder_norm(hidden), context)

    def _add_attention(self, block: AttentionBlock, x: Tensor, *projections: Tensor) -> tuple[Tensor, Tensor]:
        outputs, attention_weights = block.attention(*projections)
        return x + self.apply_dropout(block.output_projection(outputs)), attention_weights

    def _add_feed_forward(self, block: FeedForwardBlock, x: Tensor) -> Tensor:
        return x + self.apply_dropout(block.output_projection(block.expansion(block.norm(x))))
