"""Model in, frozen result out. An analysis never opens a file or prints."""
