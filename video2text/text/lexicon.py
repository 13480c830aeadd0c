"""English word lists for decoding constraints and caption comparison."""

ARTICLES = frozenset("a an the".split())
_PREPOSITIONS = "at by for from in into of on onto to with".split()
NON_FINAL_WORDS = frozenset(
    [
        *ARTICLES,
        *_PREPOSITIONS,
        *"and or but is are was were his their its while as that who some another about".split(),
    ]
)
"""Words that cannot end a caption."""
FUNCTION_WORDS = NON_FINAL_WORDS | frozenset("her up down out off over one two".split())
"""Words that may occur more than once in a caption."""

# Decoding allows one word of each group. Otherwise an uncertain model emits two: "a parrot plays with a bird".
_SYNONYM_GROUPS = (
    "bird parrot cockatoo owl eagle pigeon duck swan penguin",
    "dog puppy puppies bulldog",
    "cat kitten kitty",
    "rabbit bunny",
    "turtle tortoise",
    "horse pony",
    "monkey chimpanzee chimp gorilla",
    "plane airplane aeroplane aircraft jet",
    "bike bicycle motorcycle motorbike",
    "couch sofa",
    "road highway freeway motorway",
    "phone smartphone cellphone",
    "beard bearded",
)
_CANONICAL_WORDS = {word: group.split()[0] for group in _SYNONYM_GROUPS for word in group.split()}


def get_synonym_group(word: str) -> str:
    """Return the canonical word shared by `word`, its regular plural and its synonyms."""
    stem = word if word in FUNCTION_WORDS or word.endswith("ss") or len(word) < 4 else word.removesuffix("s")
    return _CANONICAL_WORDS.get(word) or _CANONICAL_WORDS.get(stem, stem)


def requires_an(word: str) -> bool:
    """Return True if `word` certainly starts with a vowel sound. Those that start with "u" or "h" are ambiguous."""
    return word.startswith(tuple("aeio")) and not word.startswith(("eu", "ew", "one", "once", "oui"))


def get_content_words(caption: str) -> set[str]:
    """Return the lower-case words of `caption` that are not function words."""
    return set(caption.lower().split()) - FUNCTION_WORDS


def compute_word_overlap(first: str, second: str) -> float:
    """Compute the overlap coefficient of two captions' content words, in [0, 1]."""
    first_words, second_words = get_content_words(first), get_content_words(second)
    return len(first_words & second_words) / max(1, min(len(first_words), len(second_words)))
