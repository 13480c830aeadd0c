"""Captioning of clips, segments and streams."""
