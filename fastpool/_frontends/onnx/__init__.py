"""ONNX's rules: what each operator takes, how it runs and how it infers its shape."""
