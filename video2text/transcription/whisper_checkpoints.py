"""OpenAI's multilingual Whisper checkpoints, each pinned to a commit and to checksums."""

from dataclasses import dataclass

from video2text.backbones.pretrained_weights import HubFile

DEFAULT_SPEECH_MODEL = "base"

_TOKENIZER_SHA256 = "27fc476bfe7f17299480be2273fc0608e4d5a99aba2ab5dec5374b4482d1a566"


@dataclass(frozen=True)
class WhisperCheckpoint:
    """A repository's commit, and the SHA-256 of each file that conversion reads."""

    repository: str
    revision: str
    weights_sha256: str
    config_sha256: str
    generation_config_sha256: str
    tokenizer_sha256: str = _TOKENIZER_SHA256

    @property
    def identity(self) -> str:
        return f"{self.repository}@{self.revision[:12]}"

    def list_files(self) -> list[HubFile]:
        checksums = {
            "config.json": self.config_sha256,
            "generation_config.json": self.generation_config_sha256,
            "tokenizer.json": self.tokenizer_sha256,
            "model.safetensors": self.weights_sha256,
        }
        return [HubFile(self.repository, self.revision, sha256, name) for name, sha256 in checksums.items()]


WHISPER_CHECKPOINTS = {
    "tiny": WhisperCheckpoint(
        "openai/whisper-tiny",
        "169d4a4341b33bc18d8881c4b69c2e104e1cc0af",
        weights_sha256="7ebd0e69e78190ffe1438491fa05cc1f5c1aa3a4c4db3bc1723adbb551ea2395",
        config_sha256="ffdccec4f3211f4c63310f2b7098f309fe70f3952cedc5e4d11e43f5b2379b98",
        generation_config_sha256="a5d5325911f16e74001a72fa13d6e208eee51548f994646de1f4b4cc8b35b512",
    ),
    "base": WhisperCheckpoint(
        "openai/whisper-base",
        "e37978b90ca9030d5170a5c07aadb050351a65bb",
        weights_sha256="07cadb9f25677c8d50df603e66a98fbd842cce45047139baeb16e6219a1e807b",
        config_sha256="a153c53883a6799b6f056b4a8d1a515c9926d03994682ba88a7616618d7da0c1",
        generation_config_sha256="444b3f636d2fff89dd9ecf549e2a085b61f7ff0fa0246d4628bac6a3b8cc9ba4",
    ),
    "small": WhisperCheckpoint(
        "openai/whisper-small",
        "973afd24965f72e36ca33b3055d56a652f456b4d",
        weights_sha256="1d7734884874f1a1513ed9aa760a4f8e97aaa02fd6d93a3a85d27b2ae9ca596b",
        config_sha256="e6a2b489da1b5aed65a8eb8d1e7466fa867ad5643a8bc138ba708bd56b2875c4",
        generation_config_sha256="71565b8ef50d0bf7a1193ed4bbed195b94e70c18894d81bba2f1233dcec3ab53",
    ),
    "large-v3-turbo": WhisperCheckpoint(
        "openai/whisper-large-v3-turbo",
        "41f01f3fe87f28c78e2fbf8b568835947dd65ed9",
        weights_sha256="542566a422ae4f3fd23f1ba11add198fca01bbf82e66e6a2857b3f608b1eb9d1",
        config_sha256="c5b526b3e3cd64cd8940dabb45e8ba726629e22d8ed389c29b552f9140daf04a",
        generation_config_sha256="cce11bfe3aaa6ae9e072ea2637caaec8795e68d9b67e655a5af16ee509681a4c",
        tokenizer_sha256="297b13372ac43916285644fb9687add3cc62ee2a1adb60da3dc25cc94c1871fd",
    ),
}
"""By `--speech-model` name."""
