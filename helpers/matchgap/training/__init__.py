"""Scripts that make the weights in data/models/. No analysis imports them."""
