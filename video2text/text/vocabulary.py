"""The mapping between tokens and token ids."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

SPECIAL_TOKENS = "<pad>", "<bos>", "<eos>", "<unk>"
PAD, BOS, EOS, UNKNOWN = range(len(SPECIAL_TOKENS))

UNSPACED_SCRIPTS = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003134f"
"""Character ranges of the scripts written without spaces: Thai, Lao, Burmese, Khmer, kana and Han."""


class Vocabulary:
    """A list of tokens, indexed by token id.

    Args:
        tokens: All tokens, starting with `SPECIAL_TOKENS`.
    """

    def __init__(self, tokens: Sequence[str]) -> None:
        self.tokens = list(tokens)
        self.token_ids = {token: token_id for token_id, token in enumerate(self.tokens)}

    @classmethod
    def from_captions(
        cls, captions: Iterable[Sequence[str]], size: int, known_tokens: Sequence[str] = SPECIAL_TOKENS
    ) -> Vocabulary:
        """Build a vocabulary from token frequencies.

        Args:
            captions: Tokenized captions.
            size: How many of the most frequent tokens to include. Ties are broken by code point.
            known_tokens: Tokens that come first and keep their ids, such as those of a model being fine-tuned.

        Returns:
            A vocabulary of at most `len(known_tokens) + size` tokens.
        """
        counts = Counter(token for caption in captions for token in caption)
        most_frequent = sorted(counts, key=lambda token: (-counts[token], token))[:size]
        return cls(list(dict.fromkeys([*known_tokens, *most_frequent])))

    def __len__(self) -> int:
        return len(self.tokens)

    def encode(self, caption: Sequence[str]) -> list[int]:
        """Convert tokens to ids, between `BOS` and `EOS`. An out-of-vocabulary token becomes `UNKNOWN`."""
        return [BOS, *(self.token_ids.get(token, UNKNOWN) for token in caption), EOS]

    def decode(self, token_ids: Iterable[int]) -> str:
        """Convert token ids to text, omitting the special tokens."""
        text = " ".join(self.tokens[token_id] for token_id in token_ids if token_id >= len(SPECIAL_TOKENS))
        return text if text.isascii() else re.sub(f"(?<=[{UNSPACED_SCRIPTS}]) (?=[{UNSPACED_SCRIPTS}])", "", text)
