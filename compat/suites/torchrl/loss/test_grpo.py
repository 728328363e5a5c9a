"""GRPO's aggregations, on a table of logits in place of a language model."""

import pytest
import torch
from releases import needs
from tensordict import TensorDict
from toy_agents import assert_same_loss

pytestmark = needs("0.11", "GRPOLoss(aggregation=...)")

LENGTHS, POSITIONS, VOCABULARY = (1, 3, 6), 6, 5
EPSILON = 0.2

AGGREGATIONS = {
    "token_mean": lambda losses, mask: losses[mask].mean(),
    "prompt_mean": lambda losses, mask: torch.stack(
        [row[kept].mean() for row, kept in zip(losses, mask)]
    ).mean(),
    "none": lambda losses, mask: (losses * mask).unsqueeze(-1),
}


class Table(torch.nn.Module):
    def __init__(self, mask):
        super().__init__()
        self.mask = mask
        self.logits = torch.nn.Parameter(torch.randn(*mask.shape, VOCABULARY, device=mask.device))

    def get_dist(self, tensordict, **kwargs):
        from torchrl.modules.distributions.discrete import LLMMaskedCategorical

        return LLMMaskedCategorical(self.logits, self.mask)


@pytest.mark.parametrize("aggregation", AGGREGATIONS)
@pytest.mark.parametrize("drift", [0.0, 0.5], ids=["on_policy", "clipped"])
def test_aggregation(aggregation, drift, device):
    from torchrl.objectives.llm import GRPOLoss

    # Responses of unequal length are what tells a mean over tokens from a mean over prompts.
    mask = (torch.arange(POSITIONS) < torch.tensor(LENGTHS).unsqueeze(-1)).to(device)
    model = Table(mask)
    tokens = torch.randint(VOCABULARY, mask.shape, device=device)
    log_prob = model.logits.log_softmax(-1).gather(-1, tokens.unsqueeze(-1)).squeeze(-1)
    old_log_prob = log_prob.detach() + drift * torch.randn_like(log_prob)
    advantage = torch.tensor([[2.0], [-1.0], [0.5]], device=device).expand_as(mask)
    entries = {"tokens": {"full": tokens}, "log_probs": {"full": old_log_prob}}
    batch = TensorDict({**entries, "advantage": advantage.unsqueeze(-1)}, [len(LENGTHS)])

    loss = GRPOLoss(model, clip_epsilon=EPSILON, aggregation=aggregation, entropy_bonus=False)

    ratio = (log_prob - old_log_prob).exp()
    losses = -torch.minimum(ratio * advantage, ratio.clamp(1 - EPSILON, 1 + EPSILON) * advantage)
    expected = AGGREGATIONS[aggregation](losses, mask)
    assert_same_loss(loss, loss(batch).loss_objective.squeeze(), expected.squeeze())
