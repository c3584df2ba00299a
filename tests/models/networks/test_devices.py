import pytest
import torch

from answercast.errors import InputError
from answercast.models.networks.devices import resolve_device


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_cuda_without_a_gpu_is_a_clear_error():
    with pytest.raises(InputError, match="--device cuda"):
        resolve_device("cuda")
