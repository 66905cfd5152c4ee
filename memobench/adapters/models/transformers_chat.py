"""A language model that runs on this machine, through transformers."""

import threading
from contextlib import ExitStack
from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple

from ...models.failures import Cause, ModelFailure
from ...models.replies import without_thinking
from ...protocols import Reply
from ..lifecycle import Model
from .local_models import loading_from_hub


class _Generator(NamedTuple):
    tokenizer: Any
    model: Any
    lock: threading.Lock


@dataclass(frozen=True, eq=False, repr=False)
class TransformersChat(Model[_Generator]):
    """A model: call it with a prompt, and it returns a `Reply`. It decodes greedily, and costs nothing.

    `model` is a name on the Hugging Face Hub or a folder: a chat model, or an encoder-decoder such as T5.

    >>> TransformersChat("google/flan-t5-small").cost(500, 20)
    0.0
    """

    _libraries = ("transformers", "torch")
    model: str
    _: KW_ONLY
    max_tokens: int = 128
    device: str = "cpu"

    def __post_init__(self) -> None:
        self._check_counts("max_tokens")

    def _open(self, cleanup: ExitStack) -> _Generator:
        self._require("torch", "transformers")
        library, name = self._require("transformers", "transformers"), str(self.model)
        with loading_from_hub(self, name):
            is_seq2seq = library.AutoConfig.from_pretrained(name).is_encoder_decoder
            loader = library.AutoModelForSeq2SeqLM if is_seq2seq else library.AutoModelForCausalLM
            tokenizer, model = library.AutoTokenizer.from_pretrained(name), loader.from_pretrained(name)
        if self.device == "cpu":
            model = model.float()  # most CPUs only emulate half precision
        return _Generator(tokenizer, model.to(self.device), threading.Lock())

    def __call__(self, prompt: str) -> Reply:
        tokenizer, model, lock = self._live
        with lock:
            if tokenizer.chat_template:
                inputs = tokenizer.apply_chat_template(
                    [{"role": "user", "content": prompt}],
                    add_generation_prompt=True,
                    return_dict=True,
                    return_tensors="pt",
                )
            else:
                inputs = tokenizer(prompt, return_tensors="pt", verbose=False)
            input_tokens = inputs["input_ids"].shape[1]
            self._check_fits(model.config, input_tokens)
            output = model.generate(
                input_ids=inputs["input_ids"].to(self.device),
                attention_mask=inputs["attention_mask"].to(self.device),
                max_new_tokens=self.max_tokens,
                do_sample=False,
            )
            # The output begins with the decoder's start token, or else with the prompt.
            tokens = output[0, 1 if model.config.is_encoder_decoder else input_tokens :].tolist()
            text = tokenizer.decode(tokens, skip_special_tokens=True).strip()
            if tokenizer.decode(inputs["input_ids"][0, -4:]).rstrip().endswith("<think>"):
                text = f"<think>{text}"  # the chat template has opened the block
        stops = model.generation_config.eos_token_id
        ended = tokens[-1] in (stops if isinstance(stops, list) else [stops])
        return Reply(
            without_thinking(text),
            input_tokens=input_tokens,
            output_tokens=len(tokens),
            cost_usd=0.0,
            truncated=not ended,
        )

    def cost(self, input_tokens: int, output_tokens: int) -> float:
        """Return 0: nobody bills a call."""
        return 0.0

    def _check_fits(self, config: Any, input_tokens: int) -> None:
        # Cutting the prompt would drop the question or the context, and lower a score unseen.
        limit = getattr(config.get_text_config(), "max_position_embeddings", None)
        needed = input_tokens + (0 if config.is_encoder_decoder else self.max_tokens)
        if limit and needed > limit:
            raise ModelFailure(
                f"{self.model} takes {limit:,} tokens, and this call needs {needed:,}; "
                "lower context_tokens or max_tokens, or choose a model with a longer context",
                Cause.TOO_LONG,
            )
