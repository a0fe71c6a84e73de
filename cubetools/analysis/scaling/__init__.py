"""Strong and weak scaling, its laws, and where efficiency is lost."""
