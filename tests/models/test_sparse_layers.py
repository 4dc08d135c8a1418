import copy

import pytest
import torch
from torch import nn

from modules import ChunkSparseLinear, SelectiveMLP
from tests.support import BACKENDS, DEVICE, integers, random

every_backend = pytest.mark.parametrize("name", BACKENDS)


@pytest.mark.needs("gather_matmul_col")
@every_backend
@pytest.mark.parametrize(
    ("activation", "bias"),
    [(nn.ReLU, True), (nn.GELU, True), (nn.SiLU, False), (nn.Identity, True)],
)
def test_a_selective_mlp_is_the_dense_one_with_the_other_neurons_zeroed(name, activation, bias):
    dense = nn.Sequential(nn.Linear(20, 50, bias), activation(), nn.Linear(50, 12, bias)).to(DEVICE)
    selective, x = SelectiveMLP(dense, name), random(2, 3, 20, dtype=torch.float32)
    for index in ([49, 3, 17], [], list(range(50))):
        kept = torch.isin(torch.arange(50, device=DEVICE), integers(index))
        torch.testing.assert_close(selective(x, integers(index)), dense[2](dense[:2](x) * kept))


@pytest.mark.parametrize(
    ("layers", "error", "message"),
    [
        ([nn.Linear(2, 3), nn.ReLU()], TypeError, r"not \(Linear, ReLU\)"),
        ([nn.Linear(2, 3), nn.Tanh(), nn.Linear(3, 2)], ValueError, "not Tanh"),
        ([nn.Linear(2, 3), nn.GELU("tanh"), nn.Linear(3, 2)], ValueError, "exact nn.GELU"),
        ([nn.Linear(2, 3), nn.ReLU(), nn.Linear(4, 2)], ValueError, "makes 3 neurons"),
    ],
)
def test_an_mlp_that_it_cannot_match_is_refused(layers, error, message):
    with pytest.raises(error, match=message):
        SelectiveMLP(nn.Sequential(*layers))


@pytest.mark.needs("chunk_sparse_linear")
@every_backend
def test_a_chunk_sparse_linear_drops_in(name):
    dense, x = nn.Linear(6, 10, device=DEVICE), random(2, 3, 6, dtype=torch.float32)
    layer = ChunkSparseLinear(6, 10, device=DEVICE, chunk_size=4, backend=name)
    layer.load_state_dict(dense.state_dict())
    dense(x).square().sum().backward()

    for chunks, rows in [(None, range(10)), ([2], [8, 9]), (integers([0]), range(4))]:
        twin = copy.deepcopy(layer)
        twin.active_chunks = chunks
        twin(x).square().sum().backward()
        kept = torch.isin(torch.arange(10, device=DEVICE), integers(rows))
        torch.testing.assert_close(twin.weight.grad, dense.weight.grad * kept[:, None])
        torch.testing.assert_close(twin.bias.grad, dense.bias.grad * kept)


@pytest.mark.needs("chunk_sparse_linear")
@every_backend
def test_it_shares_a_linear_layers_parameters_and_trains_under_autocast(name):
    dense, x = nn.Linear(6, 10, bias=False, device=DEVICE), random(3, 6, dtype=torch.float32)
    layer = ChunkSparseLinear.from_linear(dense, chunk_size=4, backend=name)
    layer.active_chunks = [1]
    with torch.autocast(DEVICE, torch.bfloat16):
        output = layer(x)
        assert torch.equal(output, dense(x))
    output.relu_().sum().backward()  # An activation in place must work on the output.
    expected = (output > 0).float().T[4:8] @ x.bfloat16().float()
    torch.testing.assert_close(dense.weight.grad[4:8], expected, rtol=1e-2, atol=1e-2)
    assert layer.num_chunks == 3


def test_adamw_still_moves_inactive_rows():
    layer = ChunkSparseLinear(4, 8, device=DEVICE, chunk_size=4, backend="torch")
    optimizer = torch.optim.AdamW(layer.parameters(), weight_decay=0)
    for chunk in (0, 1):
        before, layer.active_chunks = layer.weight.clone(), [chunk]
        optimizer.zero_grad()
        layer(torch.ones(1, 4, device=DEVICE)).sum().backward()
        optimizer.step()
    assert not layer.weight.grad[:4].any()
    assert (layer.weight[:4] != before[:4]).all()
