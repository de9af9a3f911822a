"""The product with one kind of vector on a GPU, with everything chosen but the vector itself.

On a small graph, checking a vector and finding its plan take several times as long as the product.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from trigraph.kernels import arrays
from trigraph.kernels.backend import Backend
from trigraph.kernels.checks import FLOAT_TYPES
from trigraph.kernels.csr import Csr
from trigraph.kernels.product import Product


class ReadyProduct(NamedTuple):
    product: Product
    csr: Csr
    tensor: Any
    kind: tuple[Any, ...]

    @classmethod
    def like(cls, x: Any, csr: Csr, choose: Callable[[Csr], Backend]) -> ReadyProduct | None:
        """For vectors like `x`, which has been multiplied, if they need no conversion."""
        if not arrays.is_tensor(x) or not x.is_cuda or x.ndim != 1 or csr.tracked is not None:
            return None
        if arrays.device_of(x) != csr.device or arrays.type_name(x.dtype) not in FLOAT_TYPES:
            return None
        kind = x.layout, x.shape, x.dtype, x.device, csr.prepared
        return cls(choose(csr).product(csr), csr, arrays.library(x).Tensor, kind)

    def takes(self, x: Any) -> bool:
        return (
            type(x) is self.tensor
            and (x.layout, x.shape, x.dtype, x.device, self.csr.prepared) == self.kind
            and x.is_contiguous()
            and not (x.requires_grad or x.is_neg())
        )
