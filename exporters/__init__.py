"""Conversion of Hugging Face models to ONNX. Private to parevo."""
