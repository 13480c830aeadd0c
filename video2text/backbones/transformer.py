"""The pre-norm transformer layer of CLIP-style encoders, with the weight names of their checkpoints."""

from dataclasses import dataclass

from video2text.backbones.graph import Activation, Graph
from video2text.runtime.tensors import Tensor


@dataclass(frozen=True)
class TransformerLayer:
    """A layer's hyperparameters. Each method's `name` is the prefix of the weights that it reads."""

    head_count: int
    activation: Activation
    epsilon: float

    def apply(self, graph: Graph, name: str, x: Tensor, mask: Tensor = None) -> Tensor:
        return self.add_mlp_output(graph, name, self.add_attention_output(graph, name, x, mask))

    def add_attention_output(self, graph: Graph, name: str, x: Tensor, mask: Tensor = None) -> Tensor:
        y = graph.layer_norm(f"{name}.layer_norm1", x, self.epsilon)
        return x + self.apply_attention(graph, f"{name}.self_attn", y, mask)

    def add_mlp_output(self, graph: Graph, name: str, x: Tensor) -> Tensor:
        return x + self.apply_mlp(graph, f"{name}.mlp", graph.layer_norm(f"{name}.layer_norm2", x, self.epsilon))

    def apply_attention(
        self, graph: Graph, name: str, x: Tensor, mask: Tensor = None, query_count: int | None = None
    ) -> Tensor:
        """Apply self-attention. With `query_count`, compute the outputs of only that many leading tokens."""
        query = graph.dense(f"{name}.q_proj", graph.slice_tokens(x, 0, query_count) if query_count else x)
        key, value = (graph.dense(f"{name}.{role}_proj", x) for role in "kv")
        return graph.dense(f"{name}.out_proj", graph.attend(query, key, value, self.head_count, mask))

    def apply_mlp(self, graph: Graph, name: str, x: Tensor) -> Tensor:
        return graph.dense(f"{name}.fc2", graph.activate(self.activation, graph.dense(f"{name}.fc1", x)))
