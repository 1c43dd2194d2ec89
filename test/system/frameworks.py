"""JAX finds its job."""
