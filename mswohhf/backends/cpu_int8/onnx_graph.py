"""Construction and loading of ONNX graphs.

A graph runs without the GIL, has int8 kernels on Arm as well as x86, and loads without
transformers, which takes seconds to import.
"""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from mswohhf.core.config import RuntimeConfig
from mswohhf.runtime.caching import load_or_create
from mswohhf.runtime.executor import get_executor

_MODEL_FILE, _WEIGHTS_FILE = "model.onnx", "weights.bin"
# Lets ONNX Runtime memory-map each tensor, on Windows too.
_ALIGNMENT_BYTES = 2**16
_CONTRIB_OPERATORS = (
    "DynamicQuantizeMatMul",
    "MatMulIntegerToFloat",
    "FusedMatMul",
    "Gelu",
    "QuickGelu",
)

type TensorName = str


class GraphBuilder:
    """Builds an ONNX graph. Each operator is a method, as in `graph.Add(tensor_name, array)`.

    Large constants are written to `directory` immediately, so a model need not fit in memory.
    """

    def __init__(self, directory: Path) -> None:
        directory.mkdir(exist_ok=True)
        self._directory = directory
        self._weights_path = directory / _WEIGHTS_FILE
        self._weights_path.write_bytes(b"")
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def __getattr__(self, operator: str) -> Callable[..., TensorName]:
        from onnx.helper import make_node

        def add_node(*inputs: object, **attributes: Any) -> TensorName:
            names = [
                value if isinstance(value, str) else self._add_constant(value) for value in inputs
            ]
            domain = "com.microsoft" if operator in _CONTRIB_OPERATORS else ""
            output = f"{operator}_{len(self._nodes)}"
            self._nodes.append(make_node(operator, names, [output], domain=domain, **attributes))
            return output

        return add_node

    def _add_constant(self, values: object) -> TensorName:
        from onnx import external_data_helper, numpy_helper

        array = np.asarray(values)
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        tensor = numpy_helper.from_array(array, f"constant_{len(self._constants)}")
        if array.nbytes >= _ALIGNMENT_BYTES:
            with self._weights_path.open("ab") as file:
                file.write(bytes(-file.tell() % _ALIGNMENT_BYTES))
                offset = file.tell()
                external_data_helper.set_external_data(tensor, _WEIGHTS_FILE, offset, array.nbytes)
                file.write(tensor.raw_data)
            tensor.ClearField("raw_data")
            # A cleared protobuf field keeps its memory, which a copy of the message does not.
            tensor = type(tensor).FromString(tensor.SerializeToString())
        self._constants.append(tensor)
        return str(tensor.name)

    def save(self, input_shapes: Mapping[TensorName, list[Any]], outputs: list[TensorName]) -> None:
        """Write the graph. All inputs and outputs are float32. A dynamic dimension is a string."""
        from onnx import TensorProto, helper

        def describe_tensor(name: TensorName, shape: list[Any] | None = None) -> Any:
            return helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)

        graph = helper.make_graph(
            self._nodes,
            self._directory.name,
            [describe_tensor(name, shape) for name, shape in input_shapes.items()],
            [describe_tensor(name) for name in outputs],
            self._constants,
        )
        opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=8)
        (self._directory / _MODEL_FILE).write_bytes(model.SerializeToString())


def load_session(directory: Path, thread_count: int) -> Any:
    """Create an ONNX Runtime CPU session for the graph that was saved in `directory`."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = thread_count
    options.log_severity_level = 4
    # Spinning threads would occupy the other models' cores between operators.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    # A memory pattern would be cached for every utterance length.
    options.enable_mem_pattern = False
    return onnxruntime.InferenceSession(directory / _MODEL_FILE, options, ["CPUExecutionProvider"])


def load_worker_session(directory: Path, config: RuntimeConfig) -> Any:
    """Create a session that uses as many threads as one model worker has."""
    return load_session(directory, get_executor(config).allocation.threads_per_worker)


def get_weight_qmax() -> int:
    """Return the largest weight magnitude that ONNX Runtime multiplies without overflow here.

    An x86 CPU without VNNI adds pairs of products in 16 bits, which limits weights to 7 bits.
    """

    def write_probe(directory: Path) -> None:
        graph, weight = GraphBuilder(directory), np.full((256, 64), 127, np.int8)
        graph.save({"rows": [16, 256]}, [graph.DynamicQuantizeMatMul("rows", weight, [1.0])])

    probe = load_or_create(
        "overflow-probe", write_probe, lambda directory: load_session(directory, 1)
    )
    (sums,) = probe.run(None, {"rows": np.ones((16, 256), np.float32)})
    return 127 if np.allclose(sums, 127 * 256) else 63
