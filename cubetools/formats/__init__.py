"""Each file format whole: its layout, reader and writer."""
