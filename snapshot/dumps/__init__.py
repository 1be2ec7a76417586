"""Reading saved text and archives."""
