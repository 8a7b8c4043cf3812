import pytest
import torch
import torch.nn.functional as F

from despur.models.onednn import onednn_linear


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="torch lacks oneDNN")
@pytest.mark.parametrize("gelu", [False, True])
def test_onednn_computes_the_same_layer(gelu):
    """Whatever this CPU would choose."""
    generator = torch.Generator().manual_seed(0)
    shapes = [(130, 256), (300, 256), (300,)]
    values, weight, bias = (torch.randn(shape, generator=generator) / 4 for shape in shapes)
    expected = F.linear(values, weight, bias)
    if gelu:
        expected = F.gelu(expected)
    assert torch.allclose(onednn_linear(values, weight, bias, gelu=gelu), expected, atol=1e-5)
