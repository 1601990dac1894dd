"""TensorFlow's rules."""
