"""CubePL, the language of derived metrics. Imported only where a formula is met."""
