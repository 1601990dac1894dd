"""What `fastpool.onnx` knows of each operator."""
