"""Each thing that a client can ask for, declared once. Tools, routes, permissions and the reference follow."""
