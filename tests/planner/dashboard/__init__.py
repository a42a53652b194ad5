"""The dashboard, in a real browser. This is a package so that the browser can live as long as its tests do."""
