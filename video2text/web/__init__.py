"""The local web page and its JSON API (docs/web.md)."""
