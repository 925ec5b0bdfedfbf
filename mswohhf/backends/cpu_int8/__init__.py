"""The int8 backend for CPUs: ONNX graphs, int8 torch layers, quantization and their caches."""
