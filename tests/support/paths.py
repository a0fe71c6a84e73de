from pathlib import Path

PROJECT = Path(__file__).parents[2]
FIXTURES = PROJECT / "fixtures"
SHARED = PROJECT.parent / "shared" / "data"
