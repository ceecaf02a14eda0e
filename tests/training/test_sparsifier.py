import math
import pickle

import pytest
import torch
from brevitas import nn as qnn
from torch import nn

import skipflow

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def train_model(model, sparsifier, steps, scale=1.0):
    optimizer = torch.optim.Adam(model.parameters(), 0.01, eps=1e-12)
    for _ in range(steps):
        inputs = torch.randn(64, 4)
        loss = nn.functional.mse_loss(model(inputs), inputs.abs() + 0.3 * torch.randn(64, 4))
        optimizer.zero_grad()
        sparsifier(scale * loss).backward()
        optimizer.step()
    return loss.item()


def create_perceptron(relu=nn.ReLU):
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(4, 32), relu(), nn.Linear(32, 4))


@pytest.mark.parametrize(
    ("relu", "scale"),
    [(nn.ReLU, 1e-4), (nn.ReLU, 1e3), (lambda: qnn.QuantReLU(return_quant_tensor=True), 1)],
)
def test_sparsifier_reaches_density_at_any_loss_scale(relu, scale):
    model = create_perceptron(relu)
    sparsifier = skipflow.Sparsifier(model, 0.2, ramp=150)
    assert train_model(model, sparsifier, 500, scale) < 0.15  # the noise alone gives 0.09
    assert sparsifier.densities() == {"1": pytest.approx(0.2, abs=0.04)}
    hidden = model.eval()[:2](torch.randn(999, 4))
    assert (getattr(hidden, "value", hidden) != 0).float().mean() == pytest.approx(0.2, abs=0.04)


def test_sparsifier_supports_shared_relus_named_layers_and_any_rank():
    torch.manual_seed(0)
    relu = nn.ReLU(inplace=True)
    layers = [nn.Conv1d(2, 6, 3), relu, nn.Conv1d(6, 5, 3), relu, nn.Conv1d(5, 1, 1), nn.SiLU()]
    model = nn.Sequential(*layers)
    for density, names in ((0.1, {"1"}), ({"5": 0.3}, {"5"})):
        sparsifier = skipflow.Sparsifier(model, density)
        model.zero_grad()
        model(torch.randn(3, 2, 9))
        sparsifier(torch.tensor(1.0)).backward()
        assert model[0].weight.grad.any()
        assert set(sparsifier.densities()) == names
        sparsifier.remove()
    assert b"Sparsifier" not in pickle.dumps(model)


def test_sparsifier_ignores_validation_and_resumes_from_state(tmp_path):
    model, inputs = create_perceptron(), torch.randn(8, 4)
    first = skipflow.Sparsifier(model, 0.1, ramp=10)
    train_model(model, first, 20)
    torch.save(first.state_dict(), tmp_path / "state.pt")
    model.eval()(inputs)
    with torch.no_grad():
        model.train()(inputs)
    resumed, unloaded = (skipflow.Sparsifier(model, 0.1, ramp=10) for _ in range(2))
    resumed.load_state_dict(torch.load(tmp_path / "state.pt"))
    loss = model(inputs).square().mean()
    assert first(loss) == resumed(loss) != unloaded(loss)


def test_sparsifier_rejects_invalid_arguments():
    for arguments, cause in (
        ((nn.Linear(2, 2), 0.2), "no ReLU modules"),
        ((create_perceptron(), {"act": 0.2}), "no layer 'act'"),
        ((create_perceptron(), 20), "density is 20"),
        ((create_perceptron(), 0.2, 0), "ramp is 0"),
        ((create_perceptron(), 0.2, 9, -1), "max_loss_increase is -1"),
    ):
        with pytest.raises(skipflow.SkipflowError, match=cause):
            skipflow.Sparsifier(*arguments)
    with pytest.raises(skipflow.SkipflowError, match="training mode"):
        skipflow.Sparsifier(create_perceptron(), 0.2)(torch.tensor(1.0))


def test_sparsifier_does_not_overshoot_target():
    model = create_perceptron()
    train_model(model, lambda loss: loss, 100)
    sparsifier, densities = skipflow.Sparsifier(model, 0.3, ramp=50), []
    for _ in range(30):
        train_model(model, sparsifier, 10)
        densities.append(sparsifier.densities()["1"])
    assert min(densities) > 0.27
    assert densities[-1] < 0.32


def compute_final_penalty(losses, **options):
    model, inputs = create_perceptron(), torch.randn(8, 4)
    sparsifier = skipflow.Sparsifier(model, 0.1, ramp=10, **options)
    for loss in losses:
        model(inputs)
        penalty = sparsifier(torch.tensor(loss, dtype=torch.float64)).item() - loss
    return penalty


@pytest.mark.parametrize(("initial", "final"), [(1.0, 1.3), (-30.0, -21.0)])
def test_sparsifier_backs_off_and_warns_once_if_loss_rises(initial, final):
    steady_penalty, losses = compute_final_penalty([initial] * 90), [initial] * 30 + [final] * 60
    with pytest.warns(UserWarning, match="loss rose from .* max_loss_increase = 0.1") as records:
        assert compute_final_penalty(losses) < 0.01 * steady_penalty
    assert len(records) == 1
    unguarded_penalty = compute_final_penalty(losses, max_loss_increase=math.inf)
    assert 0.5 * steady_penalty < unguarded_penalty <= steady_penalty
