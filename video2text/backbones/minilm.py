"""all-MiniLM-L6-v2 (sentence-transformers): sentence embeddings for the semantic similarity of captions."""

from video2text.backbones.graph import Graph, Network
from video2text.backbones.pretrained_weights import HubFile
from video2text.runtime.tensors import Tensor

SEQUENCE_LENGTH = 64
_HEAD_COUNT, _LAYER_COUNT, _EPSILON = 12, 6, 1e-12


def build_graph(graph: Graph) -> tuple[Tensor]:
    """Return the token embeddings (batch_size, 64, 384)."""
    x = graph.create_token_input("embeddings.word_embeddings", SEQUENCE_LENGTH)
    position_embeddings = graph.weights["embeddings.position_embeddings.weight"][:SEQUENCE_LENGTH]
    x = x + graph.broadcast_constant(
        position_embeddings + graph.weights["embeddings.token_type_embeddings.weight"][0], like=x
    )
    x = graph.layer_norm("embeddings.LayerNorm", x, _EPSILON)
    mask = graph.create_padding_mask()
    for index in range(_LAYER_COUNT):
        layer = f"encoder.layer.{index}"
        query, key, value = (
            graph.dense(f"{layer}.attention.self.{projection}", x) for projection in ("query", "key", "value")
        )
        y = graph.dense(f"{layer}.attention.output.dense", graph.attend(query, key, value, _HEAD_COUNT, mask))
        x = graph.layer_norm(f"{layer}.attention.output.LayerNorm", x + y, _EPSILON)
        y = graph.dense(f"{layer}.output.dense", graph.activate("gelu", graph.dense(f"{layer}.intermediate.dense", x)))
        x = graph.layer_norm(f"{layer}.output.LayerNorm", x + y, _EPSILON)
    return (x,)


_REPOSITORY, _REVISION = "sentence-transformers/all-MiniLM-L6-v2", "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"
TOKENIZER = HubFile(
    _REPOSITORY, _REVISION, "be50c3628f2bf5bb5e3a7f17b1f74611b2561a3a27eeab05e5aa30f411572037", "tokenizer.json"
)
_WEIGHTS = HubFile(
    _REPOSITORY, _REVISION, "53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db", companions=(TOKENIZER,)
)
NETWORK = Network("minilm", _WEIGHTS, build_graph)
