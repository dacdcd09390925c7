"""The shared HTTP server: its guards, its routes and its process."""
