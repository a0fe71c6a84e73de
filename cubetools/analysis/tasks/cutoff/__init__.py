"""At which depth a recursion should stop creating tasks."""
