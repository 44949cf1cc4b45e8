"""Paraphrase generators. Private to parevo."""
