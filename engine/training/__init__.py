"""Fine-tuning; imports torch. Private to parevo."""
