"""LLMEnv fed by DataLoadingPrimer, with scripted responses in place of a model."""

import itertools

import pytest
import torch
from releases import needs
from tensordict import TensorDict

pytestmark = [
    needs("0.9", "torchrl.envs.llm"),
    pytest.mark.filterwarnings("ignore:LLMEnv is deprecated", "ignore:eos_token_id is missing"),
]
END = 99


class Prompts:
    """An endless data loader of batches of two: prompt n is "prompt n", or the tokens [n, n + 10]."""

    batch_size = 2

    def __init__(self, device, text):
        self.device, self.text = device, text

    def __iter__(self):
        for first in itertools.count(0, 2):
            yield self._batch([first, first + 1])

    def _batch(self, numbers):
        if self.text:
            return TensorDict({"text": strings(*(f"prompt {n}" for n in numbers))}, [2], device=self.device)
        tokens = torch.tensor([[n, n + 10] for n in numbers])
        return TensorDict({"tokens": tokens, "attention_mask": torch.ones_like(tokens)}, [2], self.device)


def strings(*texts):
    from tensordict import NonTensorData, NonTensorStack

    return NonTensorStack(*map(NonTensorData, texts))


def llm_env(device, text, **options):
    from torchrl.envs.llm import LLMEnv

    return LLMEnv.from_dataloader(Prompts(device, text), from_text=text, device=device, **options)


def next_prompts(env):
    """The numbers of the prompts that a reset loads."""
    return [int(text.split()[1]) for text in env.reset()["text"]]


def test_a_primer_feeds_prompts_in_order(device):
    from torchrl.envs.llm import DataLoadingPrimer, LLMEnv

    primer = DataLoadingPrimer(dataloader=Prompts(device, text=True), batch_size=2, device=device)
    env = LLMEnv(from_text=True, batch_size=2, device=device).append_transform(primer)
    assert [next_prompts(env) for _ in range(3)] == [[0, 1], [2, 3], [4, 5]]


def test_repeats_are_grouped(device):
    assert next_prompts(llm_env(device, text=True, repeats=2, group_repeats=True)) == [0, 0, 1, 1]


def test_a_response_is_appended_to_the_text(device):
    env = llm_env(device, text=True)
    step = env.step(env.reset().set("text_response", strings(" yes", " no")))
    assert list(step["next", "text"]) == ["prompt 0 yes", "prompt 1 no"]


def test_a_rollout_accumulates_the_responses(device):
    trajectory = llm_env(device, text=True).rollout(3, lambda td: td.set("text_response", strings("!", "?")))
    assert list(trajectory[:, -1]["next", "text"]) == ["prompt 0!!!", "prompt 1???"]


def test_a_response_is_appended_to_the_tokens(device):
    env = llm_env(device, text=False, eos_token_id=END)
    step = env.step(env.reset().set("tokens_response", torch.tensor([[5, 6], [7, 8]], device=device)))
    assert step["next", "tokens"].tolist() == [[0, 10, 5, 6], [1, 11, 7, 8]]
    assert step["next", "attention_mask"].tolist() == [[1] * 4] * 2


def test_the_end_token_ends_only_its_own_sequence(device):
    env = llm_env(device, text=False, eos_token_id=END)
    step = env.step(env.reset().set("tokens_response", torch.tensor([[5, 6], [7, END]], device=device)))
    assert step["next", "done"].tolist() == [[False], [True]]
