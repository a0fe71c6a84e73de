"""CUBE4 profiles: `.cubex` files."""
