"""The built-in verifier and other targets. Private to parevo."""
