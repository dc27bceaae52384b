"""The public functions. `governance` exports them."""
